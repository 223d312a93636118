# frozen_string_literal: true

module SGC
  module CU
    # cuFFT, loaded on first use and bound to a stream. Its results are scaled as NumPy's are. It keeps the plans of the
    # last 16 shapes.
    #
    # @example
    #   spectrum = CUStreamContext.standard.fft.forward(signal)
    class CUFFT
      include Internal::Handle

      # @param stream [CUStream, nil]
      # @return [CUFFT]
      def self.new(stream = nil) = native_new(stream || CUStream.current)

      # @!method version
      #   @return [String] the library's own
      # @!method stream
      #   @return [CUStream]

      # Real input gives only the first `n / 2 + 1` frequencies of its last dimension.
      #
      # @param x [CUTensor, CUDeviceArray] of `:float`, `:double`, `:complex64` or `:complex128`
      # @param into [CUTensor, CUDeviceArray, nil] contiguous. It may be a complex `x` itself.
      # @param dimensions [Integer, nil] how many of the last dimensions to transform; the others make a batch
      # @return [CUTensor, CUDeviceArray] `into`, or else a new one of the class of `x`
      def forward(x, into: nil, dimensions: nil) = transform(x, into, dimensions, false)

      # With a real `into:`, it undoes the transform of real input.
      #
      # @param (see #forward)
      # @return (see #forward)
      def inverse(x, into: nil, dimensions: nil) = transform(x, into, dimensions, true)

      private

      # In a capture, the work goes to the capturing stream.
      def transform(x, into, dimensions, inverse)
        plan = Internal::Transform.new(x, into, dimensions, inverse)
        run = -> { plan.run { |*arguments| native_transform(*arguments) } }
        result = Internal::Native.capturing? ? run.call : stream.with { run.call }
        native_conclude(result) if inverse && !result.empty?
        into || (x.is_a?(CUTensor) ? CUTensor.__send__(:over, result, plan.result_shape) : result)
      end

      def details = stream.inspect
    end
  end
end
