# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # The methods of a CUEnumerator that leave their result in device memory.
      module DeviceResults
        # With no type, values that no step has changed keep theirs, and so do Floats that come from an array of floats.
        # Others become `:int64`, `:double`, `:complex128` or `:bool`.
        #
        # @param types [Array<Symbol>] one element type, or one for each part of a value
        # @return [CUDeviceArray, Array<CUDeviceArray>] an array for each part, if a value has several
        # @raise [RangeError] if the type cannot hold a value
        def to_array(*types)
          run do |pass|
            packed = Packing.type(pass.plan, types, @origin)
            next Packing.array(pass, packed) if packed

            arrays = Output.arrays(pass, Destination.elements(pass.plan, types))
            arrays.one? ? arrays.first : arrays
          end
        end

        # Writes over the elements of an array, which may be the input itself if each value stays at its index.
        #
        # @param arrays [Array<CUDeviceArray, CUTensor>] one for each part of a value, with an element for each value;
        #   after a selection, with at least that many
        # @param wait [Boolean] if false it only queues the work, and the stream's next wait raises a block's error
        # @return [CUDeviceArray, CUTensor, Array] what it was given; after a selection, views of what it has filled
        def into(*arrays, wait: true)
          targets = arrays.map { |array| Destination.array(array, "the target of into") }
          return pack(arrays[0], targets[0], wait) if targets.size == 1 && !Native.plain?(targets[0])

          run(wait:) do |pass|
            Destination.check(pass, targets)
            pass.count ? Output.write(pass, targets) : (arrays = Output.fill(pass, targets))
          end
          arrays.size == 1 ? arrays[0] : arrays
        end

        # Runs the block for each value, all at once and in no order.
        #
        # @param wait (see #into)
        # @return [CUEnumerator] self
        def each(wait: true, &block)
          return waiting(:each, wait:) unless block

          step(:effect, block).run(wait:) { |pass| Output.each(pass) }
          self
        end

        # Values outside the range, and NaNs, are not counted.
        #
        # @example
        #   pixels.gpu.histogram(256, 0..255)
        # @param bins [Integer] of equal width
        # @param range [Range] for Integers, a Range of Integers is divided by how many it holds
        # @return [CUDeviceArray] the counts, as `:int64`
        def histogram(bins, range)
          raise ArgumentError, "a histogram needs at least one bin" if Enumeration.count(bins, "bins").zero?

          run { |pass| KeyedSums.histogram(pass, bins, range) }
        end

        # Adds up `[key, value]` pairs. The sums are `:int64` or `:double`.
        #
        # @example
        #   stores.gpu.zip(amounts).sum_by_key(1000)
        # @param size [Integer, nil] if given, the keys are in `0...size`
        # @return [CUDeviceArray, Array<CUDeviceArray>] with a size, the sum for each key; otherwise the distinct keys
        #   in rising order, and their sums
        # @raise [IndexError] for a key outside the size
        def sum_by_key(size = nil, &block)
          return map(&block).sum_by_key(size) if block

          run { |pass| size ? KeyedSums.dense(pass, Enumeration.count(size, "the size")) : KeyedSums.sparse(pass) }
        end

        private

        def pack(given, target, wait)
          run(wait:) { |pass| pass.count ? Packing.into(pass, target) && given : Packing.fill(pass, target) }
        end
      end
    end
  end
end
