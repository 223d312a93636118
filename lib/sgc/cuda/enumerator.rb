# frozen_string_literal: true

require_relative "enumerator/enumeration"
require_relative "enumerator/ruby_results"
require_relative "enumerator/device_results"

module SGC
  module CU
    # Enumerable's methods, with blocks that run on the GPU. Steps only add to a chain. Asking for a result runs it,
    # with neighbouring steps fused into one kernel, on the current stream.
    #
    # @example
    #   prices.gpu.select { |price| price > limit }.map { |price| price * 1.2 }.sum
    class CUEnumerator
      include Internal::Enumeration::RubyResults
      include Internal::Enumeration::DeviceResults
      include Internal::Handle
      include Internal::SoleOwner
      extend Internal::NoConstructor

      made_by "CUDeviceArray#gpu, CUTensor#gpu or CUEnumerator.range"

      Enumeration = Internal::Enumeration
      private_constant :Enumeration

      # Counts through a Range, which takes no memory. It runs in whichever context is then current.
      #
      # @example
      #   CUEnumerator.range(0...1_000_000).count { (rand**2) + (rand**2) < 1 }
      # @param range [Range<Integer>]
      # @param precision [:double, :single] of the blocks' Floats
      # @param seed [Integer, nil] for `rand` in the blocks
      # @return [CUEnumerator]
      def self.range(range, precision: :double, seed: nil) = new(Enumeration::Origin.range(range, precision, seed))

      def self.over(array, precision, seed)
        return new(Enumeration::Origin.new(array, nil, precision, seed)) if Internal::Native.plain?(array)
        return unpacking(array, precision, seed) if array.type.is_a?(Symbol)

        raise TypeError, "an array of structs has no gpu; use CUEnumerator.range(0...a.size).map { a[_1].field }"
      end

      # A block reads complex numbers and 8-bit floats, which the algorithms do not know.
      def self.unpacking(array, precision, seed)
        new(Enumeration::Origin.new(nil, 0...array.size, precision, seed, array)).map { |index| array[index] }
      end
      private_class_method :over, :unpacking

      # @!visibility private
      def initialize(origin, parent = nil, step = nil, detail = nil, &waiting)
        @origin = origin
        @parent = parent
        @step = step
        @detail = detail
        @waiting = waiting
      end

      # @yieldreturn [Numeric, Boolean, Array] the new value; an Array literal holds several
      # @return [CUEnumerator]
      def map(&block) = block ? step(:map, block) : waiting(:map)
      alias collect map

      # @return [CUEnumerator] of the values for which the block is true
      def select(&block) = block ? step(:select, block) : waiting(:select)
      alias filter select

      # @return [CUEnumerator] of the values for which the block is false
      def reject(&block) = block ? step(:reject, block) : waiting(:reject)

      # @param arrays [Array<CUDeviceArray, CUTensor>] each with as many elements as there are values
      # @return [CUEnumerator] of Arrays: a value, and then an element of each
      def zip(*arrays)
        raise ArgumentError, "zip takes no block; write zip(...).each { } or zip(...).map { }" if block_given?
        raise ArgumentError, "zip needs at least one array" if arrays.empty?

        step(:zip, arrays.map! { |array| Enumeration::Destination.array(array, "what is zipped") })
      end

      # After a method that was given no block, as in `map.with_index { |value, index| }`, it runs that method with the
      # index as a second argument.
      #
      # @param offset [Integer] the first index
      # @return [CUEnumerator, Object] what that method gives; with no block, pairs of a value and its index
      def with_index(offset = 0, &block)
        indexed = step(:offset, Enumeration.integer(offset || 0, "the offset"))
        return indexed.step(:pair, nil) unless block

        @waiting ? @waiting.call(indexed, block) : indexed.each(&block) && self
      end

      # @return (see #with_index)
      def each_with_index(&) = with_index(&)

      # @return [CUEnumerator] in rising order
      # @raise [ArgumentError] when it runs, for a NaN
      def sort
        refuse_comparison(:sort) if block_given?
        step(:sort, false)
      end

      # Values with equal keys keep their order.
      #
      # @yieldreturn [Numeric, Array<Numeric>] the key
      # @return [CUEnumerator]
      def sort_by(&block) = block ? step(:key, block).step(:sort_by_key, false) : waiting(:sort_by)

      # @yieldreturn [Numeric, Boolean, Array] what to compare in place of the value
      # @return [CUEnumerator] of the first of each set of equal values
      def uniq(&block) = block ? step(:key, block).step(:uniq, true) : step(:uniq, false)

      # @return [CUEnumerator] of each value added to all those before it
      def running_sum(&block) = (block ? map(&block) : self).step(:running_sum, nil)

      # @example A running maximum
      #   levels.gpu.scan { |a, b| [a, b].max }
      # @param initial [Numeric, Boolean, Array] what comes before the first value
      # @yield [earlier, later] it must be associative, and need not commute
      # @return [CUEnumerator] of what {#reduce} would give up to each value
      def scan(initial = Enumeration::NOTHING, &block)
        step(:scan, [initial, block || raise(ArgumentError, "scan needs a block")])
      end

      # Runs nothing.
      #
      # @return [String] the CUDA C++ of the kernels that {#to_array} would launch for the blocks
      def to_cuda
        run { |pass| Enumeration::Output.kernels(pass, pass.plan.default_elements).map(&:source).join("\n") }
      end

      protected

      def step(kind, detail, &) = CUEnumerator.__send__(:new, @origin, self, kind, detail, &)

      def pass(job)
        return @origin.pass(job) unless @parent

        @step ? @parent.pass(job).__send__(@step, @detail) : @parent.pass(job)
      end

      def run(wait: true)
        context = @origin.other_context
        return context.with { Enumeration::Job.run(wait, @origin.seed) { |job| yield pass(job) } } if context

        Enumeration::Job.run(wait, @origin.seed) { |job| yield pass(job) }
      end

      def steps = [*@parent&.steps, *@step]

      private

      def method_missing(name, *) # rubocop:disable Style/MissingRespondToMissing
        return super if !Array.method_defined?(name) || respond_to?(name, true) || name == :to_ary

        advice = "call to_a first to run it on the CPU, or see docs/enumerable.md for what runs on the GPU"
        raise NoMethodError.new("undefined method '#{name}' for #{inspect}; #{advice}", name, receiver: self)
      end

      def waiting(name, *arguments, **options)
        step(nil, nil) { |indexed, block| indexed.public_send(name, *arguments, **options, &block) }
      end

      def refuse_comparison(name)
        raise ArgumentError, "#{name} takes no block that compares; write #{name}_by { |value| key }"
      end

      def details
        names = { offset: :with_index, sort_by_key: :sort_by }
        [@origin, *(steps - %i[key pair]).map { |step| names.fetch(step, step) }].join(".")
      end
    end
  end
end
