# frozen_string_literal: true

module SGC
  module CU
    # cuBLAS, loaded on first use and bound to a stream. It takes device arrays of `:float` or `:double`, and checks
    # every size and type first. Matrices are row-major. Inside a graph capture its calls are recorded.
    #
    # @example
    #   CUStreamContext.standard.blas.gemm(a, b, c, m: 2, n: 4, k: 3)
    class CUBlas
      include Internal::Handle

      # @param stream [CUStream, nil]
      # @return [CUBlas]
      def self.new(stream = nil) = native_new(stream || CUStream.current)

      # @!method version
      #   @return [String] the library's own
      # @!method address
      #   @return [Integer] the raw handle, for FFI code; valid while this object is
      # @!method stream
      #   @return [CUStream]
      # @!method axpy(alpha, x, y)
      #   `y += alpha * x`
      #   @return [CUDeviceArray] `y`
      # @!method scal(alpha, x)
      #   `x *= alpha`
      #   @return [CUDeviceArray] `x`
      # @!method dot(x, y)
      #   Waits for the result.
      #   @return [Float]
      # @!method nrm2(x)
      #   Waits for the result.
      #   @return [Float] the Euclidean length

      # `y = alpha * a * x + beta * y`, where `a` is stored with `m` rows and `n` columns, transposed or not.
      #
      # @return [CUDeviceArray] `y`
      def gemv(a, x, y, m:, n:, alpha: 1, beta: 0, transpose_a: false)
        native_gemv(a, x, y, m, n, alpha, beta, transpose_a)
      end

      # `c = alpha * a * b + beta * c`, where after any transposing `a` is `m` by `k` and `b` is `k` by `n`.
      # It also takes `:half` and `:bfloat16`, which it sums in single precision.
      #
      # @return [CUDeviceArray] `c`
      def gemm(a, b, c, m:, n:, k:, alpha: 1, beta: 0, transpose_a: false, transpose_b: false)
        native_gemm(a, b, c, m, n, k, alpha, beta, transpose_a, transpose_b)
      end

      private

      def details = "on #{stream.inspect}"
    end
  end
end
