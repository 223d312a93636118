# frozen_string_literal: true

module SGC
  module CU
    # cuSPARSE, loaded on first use and bound to a stream. It takes device arrays of `:float` or `:double`, and checks
    # every size and type first.
    #
    # @example
    #   sparse = CUStreamContext.standard.sparse
    #   sparse.spmv(sparse.csr(2, 2, [0, 1, 2], [1, 0], values), x, y)
    class CUSparse
      include Internal::Handle

      # A sparse matrix in compressed rows. It keeps its arrays alive; their indices must not change.
      class Matrix
        include Internal::Handle
        extend Internal::NoConstructor

        made_by "CUSparse#csr"

        # @!method rows
        #   @return [Integer]
        # @!method columns
        #   @return [Integer]
        # @!method nnz
        #   @return [Integer] the number of stored values

        # YARD drops directives that stand right above `private`.
        private

        def details = "#{rows}x#{columns}, #{nnz} values"
      end

      # @param stream [CUStream, nil]
      # @return [CUSparse]
      def self.new(stream = nil) = native_new(stream || CUStream.current)

      # @!method version
      #   @return [String] the library's own
      # @!method address
      #   @return [Integer] the raw handle, for FFI code; valid while this object is
      # @!method stream
      #   @return [CUStream]

      # @param rows [Integer]
      # @param columns [Integer]
      # @param row_offsets [CUDeviceArray, Array<Integer>] `rows + 1` of them, of `:int` or `:long`
      # @param column_indices [CUDeviceArray, Array<Integer>] one for each value, of the same type
      # @param values [CUDeviceArray]
      # @return [Matrix]
      # @raise [ArgumentError] naming the first bad index
      def csr(rows, columns, row_offsets, column_indices, values)
        indices = [row_offsets, column_indices]
        type = indices.find { |it| it in CUDeviceArray | CUTensor }&.type || :int
        indices = stream.with { indices.map { |it| it.is_a?(Array) ? CUDeviceArray.from(type, it) : it } }
        native_csr(rows, columns, *indices, values)
      end

      # `y = alpha * matrix * x + beta * y`
      #
      # @return [CUDeviceArray] `y`
      def spmv(matrix, x, y, alpha: 1, beta: 0) = native_spmv(matrix, x, y, alpha, beta)

      private

      def details = "on #{stream.inspect}"
    end
  end
end
