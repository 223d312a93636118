# frozen_string_literal: true

module SGC
  module Internal
    # One call of `CUFFT`: its checks, and the steps around cuFFT's own.
    class Transform
      COMPLEX = { float: :complex64, double: :complex128, complex64: :complex64, complex128: :complex128 }.freeze
      PARTS = FieldType::COMPLEX_PARTS

      attr_reader :result_shape

      def initialize(x, into, dimensions, inverse)
        @x = Internal.tensor(x, "x")
        @into = into && Internal.tensor(into, "into:")
        @inverse = inverse
        @complex = complex_type
        @dimensions = checked_dimensions(dimensions || @x.shape.size)
        @real = inverse ? @into&.type == PARTS[@complex] : @x.type != @complex
        @result_shape = to_real? ? @into.shape : spectrum_shape(@x.shape)
        check_into if @into
      end

      # Yields the arguments of the extension's call, and gives the result as an array.
      def run
        input = usable_input
        output = @into ? @into.flatten : array(@complex, result_shape.inject(:*))
        return output if output.empty?

        yield input, output, sizes, batch, @complex == :complex128, @real, @inverse
        output.tap { scale(output, 1.0 / sizes.inject(:*)) if @inverse }
      ensure
        @copy&.free unless Native.capturing?
      end

      private

      def to_real? = @inverse && @real

      # The shape of the side that is no spectrum.
      def signal = @inverse ? result_shape : @x.shape

      def sizes = signal.last(@dimensions)

      def batch = signal[...-@dimensions].inject(1, :*)

      def complex_type
        complex = COMPLEX[@x.type]
        return complex if complex && (!@inverse || complex == @x.type)

        raise TypeError, "x must be of #{(@inverse ? PARTS : COMPLEX).keys.join(" or ")}, not of #{@x.type}"
      end

      def checked_dimensions(count)
        unless (1..[@x.shape.size, 3].min).cover?(Internal.check_type(count, Integer, "dimensions:"))
          raise ArgumentError, "cannot transform #{count} dimensions of #{@x.shape}; give dimensions: from 1 to 3"
        end
        raise ArgumentError, "cannot transform a dimension of size 0" if @x.shape.last(count).include?(0)

        count
      end

      def spectrum_shape(shape) = @real ? [*shape[...-1], (shape.last / 2) + 1] : shape

      def check_into
        check_shapes
        unless (@into.address % alignment).zero?
          raise ArgumentError, "into: must start at a multiple of #{alignment} bytes"
        end
        return if @into.type == @complex || to_real?

        types = [@complex, *(PARTS[@complex] if @inverse)]
        raise TypeError, "into: must be of #{types.join(" or ")}, not of #{@into.type}"
      end

      def check_shapes
        return if to_real? ? @into.shape.any? && spectrum_shape(@into.shape) == @x.shape : @into.shape == result_shape

        raise ArgumentError, "into: has a shape of #{@into.shape}, which does not go with the #{@x.shape} of x"
      end

      # cuFFT takes even real numbers in pairs.
      def alignment = Native.element_size(@complex)

      # cuFFT needs packed and aligned input, spoils that of a real inverse, and allows no overlap but the whole.
      def usable_input
        is_usable = @x.contiguous? && (@x.address % alignment).zero? && !to_real? && !overlaps_partly?
        return @x.flatten if is_usable

        (@copy = array(@x.type, @x.size)).tap { Native.copy_tensor(_1.reshape(@x.shape), @x) }
      end

      def overlaps_partly?
        return false if !@into || (@into.address == @x.address && !@real)

        @into.address < @x.address + @x.nbytes && @x.address < @into.address + @into.nbytes
      end

      def array(type, size) = Blocks.outside_capture { CU::CUDeviceArray.new(type, size) }

      def scale(output, factor)
        part = PARTS[@complex]
        numbers = CU::CUDeviceArray.view(output, part, output.nbytes / Native.element_size(part))
        numbers.gpu.map { |number| number * factor }.into(numbers, wait: false)
      end
    end
  end
end
