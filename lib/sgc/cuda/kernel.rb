# frozen_string_literal: true

require_relative "kernel/source"

module SGC
  module CU
    # Runs a Ruby block on the GPU, once for each thread. docs/blocks.md gives the language.
    #
    # A call runs on the current stream, and waits so that it can raise what the block raises. With `wait: false`, and
    # inside a graph capture, it only queues, and the stream's next wait raises.
    module CUKernel
      Blocks = Internal::Blocks
      INDICES = (0..3).map { |count| Array.new(count, :index).freeze }.freeze
      THREAD = %i[thread].freeze
      # The error record keeps an index in 48 bits.
      MOST_THREADS = 1 << 48
      private_constant :Blocks, :INDICES, :THREAD, :MOST_THREADS

      class << self
        # One thread for each index. Neighbouring threads differ in the last.
        #
        # @example
        #   CUKernel.times(*image.shape) { |row, column| image[row, column] = row ^ column }
        # @param sizes [Array<Integer>] one to three
        # @param precision [Symbol] `:single` computes with floats instead of doubles
        # @param seed [Integer, nil] for `rand`
        # @param check [Boolean] false drops the checks of indices and overflow
        # @yieldparam indices [Array<Integer>]
        # @return [nil]
        # @raise [CUUnsupportedCodeError] before any launch, if the block cannot run on a GPU
        def times(*sizes, precision: :double, seed: nil, wait: true, check: true, &block)
          check_sizes(sizes)
          options = Blocks::Options.of(precision, check)
          run(block, INDICES[sizes.size], options, sizes.dup, wait, seed) { |kernel, all| kernel.over(sizes, all) }
        end

        # A grid of cooperating threads, which can share memory and wait for each other.
        #
        # @example
        #   CUKernel.launch(grid: 4, block: 32) { |thread| sums[thread.index] = thread.warp_sum(x[thread.index]) }
        # @param grid [Integer, Array<Integer>] blocks, along x, y and z
        # @param block [Integer, Array<Integer>] threads in each
        # @param (see times)
        # @yieldparam thread [Object] see docs/blocks.md
        # @return [nil]
        # @raise (see times)
        def launch(grid:, block:, precision: :double, seed: nil, wait: true, check: true, &body)
          options = Blocks::Options.of(precision, check)
          run(body, THREAD, options, [], wait, seed) { |kernel, all| kernel.function.call(*all, grid:, block:) }
        end

        # The CUDA C++ that {times} would run for so many indices, or {launch} for `:thread`.
        #
        # @param form [Integer, Symbol] 1, 2, 3 or `:thread`
        # @param (see times)
        # @return [String]
        def to_cuda(form = 1, precision: :double, check: true, &block)
          types = form == :thread ? THREAD : (INDICES[form] if [1, 2, 3].include?(form))
          raise ArgumentError, "the form is 1, 2, 3 or :thread, not #{form.inspect}" unless types

          options = Blocks::Options.of(precision, check)
          Internal::KernelSource.new(translate(block, types, options, []), types, options).text
        end

        private

        def check_sizes(sizes)
          raise ArgumentError, "give one to three sizes, not #{sizes.size}" unless sizes.size.between?(1, 3)

          sizes.each do |size|
            Internal.check_type(size, Integer, "a size")
            raise ArgumentError, "a size cannot be negative, as #{size} is" if size.negative?
          end
          raise RangeError, "#{sizes.join(" by ")} is more than 2**48 threads" if sizes.inject(:*) > MOST_THREADS
        end

        def translate(block, types, options, values)
          raise ArgumentError, "a kernel needs a block" unless block

          Blocks.translate(block, types, options, values, :effect)
        end

        # Yields the loaded kernel and all its arguments, to launch it.
        def run(block, types, options, arguments, wait, seed) # rubocop:disable Metrics/ParameterLists
          values = []
          translation = translate(block, types, options, values)
          station = Blocks::Station.current
          kernel = station.kept(translation) { Internal::KernelSource.new(translation, types, options).load }
          station.run(kernel.program, arguments, values, wait, seed) { yield kernel, arguments }
          nil
        end
      end
    end
  end
end
