# frozen_string_literal: true

module SGC
  module CU
    # A kernel. A launch converts its arguments to the kernel's own parameter types, and raises on a mismatch.
    #
    # @example
    #   saxpy.call(2, x, y, x.size, threads: x.size)
    #   saxpy.launch_kernel(4, 1, 1, 256, 1, 1, 0, nil, [2, x, y, x.size])
    class CUFunction
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUModule#function"

      Native = Internal::Native
      private_constant :Native

      # A kernel with a shape. Its launches check their arguments as {CUFunction#call} does.
      #
      # @example
      #   step = saxpy.bind(threads: x.size)
      #   100.times { step.call(2, x, y, x.size) }
      class Bound
        include Internal::Handle
        extend Internal::NoConstructor

        made_by "CUFunction#bind"

        # @!method call(*arguments)
        #   Queues a launch, on the stream that was bound, or else on the one that is current now.
        #   @return [self]
        # @!method function
        #   @return [CUFunction]
        # @!method grid
        #   @return [Array(Integer, Integer, Integer)] zeros for no threads
        # @!method block
        #   @return [Array(Integer, Integer, Integer)]

        # YARD drops directives that stand right above `private`.
        private

        def details = [function.signature, "grid=#{grid.join("x")}", "block=#{block.join("x")}"]
      end

      # @!method call(*arguments, grid:, block:, threads:, shared: 0, stream: nil, cluster: nil, cooperative: false)
      #   Queues a launch. Give `threads:`, or `grid:` and `block:`.
      #   @param grid [Integer, Array<Integer>] blocks, in up to three dimensions
      #   @param block [Integer, Array<Integer>] with `threads:`, by default the size with the best occupancy
      #   @param threads [Integer, Array<Integer>] rounded up to whole blocks, so the kernel checks its bounds
      #   @param shared [Integer] bytes of dynamic shared memory
      #   @param stream [CUStream, nil]
      #   @param cluster [Integer, Array<Integer>, nil] blocks in a cluster
      #   @param cooperative [Boolean] whether the whole grid may synchronise
      #   @return [self]
      # @!method bind(grid:, block:, threads:, shared: 0, stream: nil, cluster: nil, cooperative: false)
      #   Checks a shape once, for launches that then have no keywords to sort out. It takes those of {#call}.
      #   @return [Bound]
      # @!method launch_kernel(grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, params)
      #   Queues a launch.
      #   @param params [Array] the kernel's arguments
      #   @return [self]
      # @!method name
      #   @return [String] as in the source
      # @!method signature
      #   @return [String] the name, and what is known of the parameters

      # @param name [Symbol, Integer] a {CUFunctionAttribute}
      # @return [Integer]
      def attribute(name) = native_attribute(Internal::Enum.code(CUFunctionAttribute, name))

      # @param config [Symbol, Integer] a {CUFunctionCache}
      def cache_config=(config)
        native_set_cache_config(Internal::Enum.code(CUFunctionCache, config))
      end

      # @return [Integer] the virtual architecture that it was compiled for, on the scale of {CUDevice#arch_version}
      def ptx_version = attribute(:PTX_VERSION) * 10

      # @param block [Integer, Array<Integer>]
      # @param shared [Integer] bytes of dynamic shared memory
      # @return [Hash] `:blocks_per_multiprocessor`, and the `:fraction` of a multiprocessor's warps that they fill
      def occupancy(block:, shared: 0)
        %i[blocks_per_multiprocessor fraction].zip(native_occupancy(block, shared)).to_h
      end

      # @param shared [Integer] bytes of dynamic shared memory
      # @return [Integer] the threads in a block that give the best occupancy
      def best_block_size(shared: 0) = native_best_block_size(shared)

      # @!group Old-style launches

      # @param values [Array<Integer, Float, CUDevicePtr>] the arguments of the launches that follow
      def param=(*values)
        old_launch.values = (values in [Array => list]) ? list : values
      end

      # @param offset [Integer] among the argument bytes
      # @param value [Integer] of 32 bits
      # @return [self]
      def param_seti(offset, value) = tap { old_launch.store(offset, Internal::OldLaunch.int(value)) }

      # @param offset [Integer] among the argument bytes
      # @param value [Numeric]
      # @return [self]
      def param_setf(offset, value) = tap { old_launch.store(offset, Internal::OldLaunch.float(value)) }

      # @param offset [Integer] among the argument bytes
      # @param pointer [CUDevicePtr, CUDeviceArray, Buffer, MemoryPointer]
      # @param nbytes [Integer] how many bytes of its address to store
      # @return [self]
      def param_setv(offset, pointer, nbytes) = tap { old_launch.store_address(offset, pointer, nbytes) }

      # @param nbytes [Integer] the size of all the arguments
      # @return [self]
      def param_set_size(nbytes) = tap { old_launch.size = nbytes }

      # @param shape [Integer, Array<Integer>] one to three dimensions
      def block_shape=(*shape)
        shape = shape.flatten
        raise ArgumentError, "a block has 1 to 3 dimensions, not #{shape.size}" unless shape.size in 1..3

        old_launch.block = shape.map { |size| Native.unsigned(size, "a block's size", 32) }
      end

      # @param nbytes [Integer] of dynamic shared memory
      def shared_size=(nbytes)
        old_launch.shared = Native.unsigned(nbytes, "shared_size", 32)
      end

      # Launches one block.
      #
      # @return [self]
      def launch = launch_grid(1)

      # @param x [Integer]
      # @param y [Integer]
      # @return [self]
      def launch_grid(x, y = 1) = launch_grid_async(x, y, nil)

      # @param (see #launch_grid)
      # @param stream [CUStream, nil]
      # @return [self]
      def launch_grid_async(x, y = 1, stream) # rubocop:disable Style/OptionalArguments
        old = old_launch
        return native_launch([x, y], old.block, old.shared, stream, *old.bytes_and_places) unless old.matching_values

        launch_kernel(x, y, 1, *[*old.block, 1, 1].first(3), old.shared, stream, old.matching_values)
      end

      # @!endgroup

      private

      def old_launch = @old_launch ||= Internal::OldLaunch.new(native_parameter_count)

      def identity = native_identity

      def details = [signature, ("unloaded" if native_unloaded?)]
    end
  end
end
