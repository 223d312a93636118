# frozen_string_literal: true

module SGC
  module Internal
    # The kernel around a block of `CUKernel`, and the shape that `times` launches it with.
    class KernelSource
      THREADS = 256
      AXES = %w[x y z].freeze
      LARGEST_GRID = [(2**31) - 1, 65_535, 65_535].freeze
      DEEPEST_BLOCK = 64
      ONES = [1, 1].freeze

      Loaded = Struct.new(:program, :function) do
        # The last index runs along x, and a block is as wide as that allows.
        def over(sizes, arguments)
          return if sizes.include?(0)

          x, y, z = (ONES + sizes).reverse!
          wide = threads_along(x, THREADS)
          high = threads_along(y, THREADS / wide)
          deep = threads_along(z, [THREADS / wide / high, DEEPEST_BLOCK].min)
          function.launch_kernel(blocks_along(0, x, wide), blocks_along(1, y, high), blocks_along(2, z, deep),
                                 wide, high, deep, 0, nil, arguments)
        end

        private

        def threads_along(size, most) = size >= most ? most : 1 << (size - 1).bit_length

        # The kernel loops where the grid is too small.
        def blocks_along(axis, size, threads) = [(size + threads - 1) / threads, LARGEST_GRID[axis]].min
      end

      def initialize(translation, argument_types, options)
        @program = Blocks::Program.new([translation], options)
        @rank = argument_types.count(:index)
      end

      def text = @program.source(*parts)

      def load = Loaded.new(@program, @program.function("block", *parts))

      private

      def parts = @rank.zero? ? [%w[threads.cuh], for_threads] : [[], for_indices]

      def for_indices
        sizes, indices = %w[size index].map { |name| Array.new(@rank) { "#{name}#{_1}" } }
        position = indices.zip(sizes).drop(1).inject("index0") { |sum, (index, size)| "(#{sum}) * #{size} + #{index}" }
        <<~CUDA
          __global__ void __launch_bounds__(#{THREADS})
          ruby_block(#{sizes.map { "long long #{_1}, " }.join}#{@program.parameters}) {
            #{@program.prologue}
            #{indices.zip(sizes, AXES.first(@rank).reverse).map { each_index(*_1) }.join("\n  ")} {
              sgc::Element e = run.element(#{position});
              block0(e, #{indices.join(", ")});
              run.report(#{["e", *sizes.drop(1)].join(", ")});
            }
          }
        CUDA
      end

      def each_index(index, size, axis)
        "for (long long #{index} = 1LL * blockIdx.#{axis} * blockDim.#{axis} + threadIdx.#{axis}; " \
          "#{index} < #{size}; #{index} += 1LL * gridDim.#{axis} * blockDim.#{axis})"
      end

      # Any block size must do, up to the largest, so the kernel may not take more registers than that leaves.
      def for_threads
        call = ["block0(e, sgc::Thread{});"]
        call = ["sgc::begin_meetings();", *call, "sgc::leave_meetings(e);"] if @program.uses?("meet_")
        <<~CUDA
          __global__ void __launch_bounds__(1024) ruby_block(#{@program.parameters}) {
            #{@program.prologue}
            sgc::Element e = run.element(sgc::thread_index());
            #{call.join("\n  ")}
            if (!e.is_abandoned) run.report(e);
          }
        CUDA
      end
    end
  end
end
