# frozen_string_literal: true

require_relative "stream_context/choices"
require_relative "stream_context/workspace"

module SGC
  module CU
    # A device's primary context, one stream, and what work on that stream usually needs.
    # Each part is made on first use.
    #
    # @example In a threaded server
    #   CUStreamContext.local(0).with { CUDeviceArray.zeros(:float, 1024).first }
    class CUStreamContext
      include Internal::Handle
      include Internal::SoleOwner
      extend Internal::NoConstructor

      made_by "CUStreamContext.create or CUStreamContext.standard"

      Native = Internal::Native
      STANDARD = {} # rubocop:disable Style/MutableConstant
      MUTEX = Mutex.new
      PAGE_LOCKED_INTS = 1024
      private_constant :Native, :STANDARD, :MUTEX, :PAGE_LOCKED_INTS

      class << self
        # @param device [CUDevice, Integer, nil] by default that of the current context, or else device 0
        # @return [CUStreamContext] the device's permanent one, on its default stream
        def standard(device = nil)
          device = Internal.device(device)
          context = device.primary_context
          STANDARD[context] ||= new(context, borrowed: context.with { CUStream.default })
        end

        # With a block, it is current for the block and destroyed afterwards.
        #
        # @param device [CUDevice, Integer, nil]
        # @param context [CUContext, nil] one to use instead of the device's primary context, such as a partition
        # @param stream [CUStream, nil] one of that context to borrow; it is never destroyed
        # @param priority [Integer, nil] of its own streams, within {CUStream.priority_range}
        # @param allocator [CUMemoryPool, :plain, nil]
        # @param seed [Integer, nil] of {#random}
        # @yieldparam stream_context [CUStreamContext]
        # @return [CUStreamContext, Object] the stream context, or the block's value
        def create(device = nil, context: nil, stream: nil, priority: nil, allocator: nil, seed: nil, &block)
          context = Choices.context(device, context)
          Choices.check_stream(context, stream, priority)
          made = new(context, borrowed: stream, priority:, seed: seed && Internal.check_type(seed, Integer, "seed:"))
          made.allocator = allocator
          return made unless block

          # A child forked inside the block leaves it through here, and has nothing to release.
          Internal.bracket(-> { made }, ->(owned) { owned.destroy unless Native.forked? }) { made.with(&block) }
        end

        # @param device [CUDevice, Integer, nil]
        # @param index [Integer] tells several of one Thread and device apart
        # @return [CUStreamContext] this Thread's own, which is destroyed after the Thread ends
        def local(device = nil, index: 0)
          context = Internal.device(device).primary_context
          Internal::ThreadLocals.fetch([context, Native.unsigned(index, "index:", 32)]) { new(context, index:) }
        end

        # @return [Array<CUStreamContext>] those that {.local} has made for this Thread
        def locals = Internal::ThreadLocals.all

        # @return [CUStreamContext, nil] the one that {#select} or {#with} has made current
        def current = Native.stream_context

        # @return [Mutex] one lock for programs that share a device between threads
        def mutex = MUTEX
      end

      # @return [CUContext] the device's primary context, unless another was given
      attr_reader :context

      # @return [CUDevice]
      attr_reader :device

      # @return [Integer] the one given to {.local}; otherwise 0
      attr_reader :index

      def initialize(context, borrowed: nil, priority: nil, seed: nil, index: 0)
        @context = context
        @device = context.device
        @index = index
        @seed = seed
        @borrowed = borrowed
        @priority = priority
        @parts = {}
        # The extension reads this one by name.
        @allocator = nil
      end

      # Makes its context, stream and allocator this Thread's defaults.
      #
      # @return [self]
      def select = tap { Native.select_stream_context(self, context, stream) }

      # Makes its context, stream and allocator the defaults for the block, in this Fiber.
      #
      # @yieldparam stream_context [CUStreamContext]
      # @return [Object] the block's value
      def with(&) = Native.with_stream_context(self, context, stream, &)

      # @return [CUStream] non-blocking, unless it is borrowed
      def stream = part(:stream) { @borrowed || CUStream.create(:NON_BLOCKING, priority: @priority) }

      # @return [CUStream] a second one, for work beside the first
      def aux_stream = part(:aux_stream) { CUStream.create(:NON_BLOCKING, priority: @priority) }

      # @return [CUEvent] with timing off
      def event = part(:event) { CUEvent.create(:DISABLE_TIMING) }

      # @return [Buffer] 1,024 pinned ints, for small results
      def page_locked = part(:page_locked) { Buffer.new(:int, PAGE_LOCKED_INTS, pinned: true) }

      # @return [Workspace]
      def workspace = part(:workspace) { Workspace.__send__(:new, self) }

      # @return [Random] which seeds {CUDeviceArray.random} while this is current
      def random = part(:random) { Random.new(*@seed) }

      # @return [CUTimer]
      def timer = part(:timer) { CUTimer.new(stream) }

      # @return [CUBlas]
      def blas = part(:blas) { CUBlas.new(stream) }

      # @return [CUSparse]
      def sparse = part(:sparse) { CUSparse.new(stream) }

      # @return [CUFFT]
      def fft = part(:fft) { CUFFT.new(stream) }

      # @return [CUMemoryPool, :plain]
      def allocator
        @allocator || (device.attribute(:MEMORY_POOLS_SUPPORTED).zero? ? :plain : CUMemoryPool.default(device))
      end

      # @param allocator [CUMemoryPool, :plain, nil] nil is the device's default
      def allocator=(allocator)
        Native.check_allocator(allocator) unless allocator.nil?
        if allocator.is_a?(CUMemoryPool) && allocator.device != device
          raise CUInvalidDeviceError, "the pool is on device #{allocator.device.ordinal}, not on #{device.ordinal}"
        end

        @allocator = allocator
      end

      # Waits for this stream alone.
      #
      # @param timeout [Numeric, nil] seconds
      # @return [self]
      def synchronize(timeout: nil) = tap { stream.synchronize(timeout:) }

      # Releases its streams, event and workspace. Queued work goes on. Its other parts go to the garbage collector,
      # because freeing them would wait for the whole device.
      #
      # @return [nil]
      # @raise [CUInvalidHandleError] for a standard one
      def destroy
        raise CUInvalidHandleError, "cannot destroy a standard stream context: it is permanent" if standard?
        return unless @parts

        device.select if CUStreamContext.current.equal?(self)
        owned = [:event, :aux_stream, *(:stream unless @borrowed)]
        release = ->(parts) { parts.values_at(*owned).compact.each(&:destroy) }
        Internal.bracket(-> { @parts.to_h.tap { @parts = nil } }, release) { |parts| parts[:workspace]&.clear }
        nil
      end

      # @return [Boolean]
      def destroyed? = @parts.nil? || (!context.primary? && context.destroyed?)

      private

      # Threads may race to make a part; they all get the first one, and the GC takes the rest.
      def part(name, &)
        live_parts[name] || context.with(&).then { |made| live_parts[name] ||= made }
      end

      def live_parts = @parts || raise(CUInvalidHandleError, "the stream context has been destroyed")

      def standard? = STANDARD[context].equal?(self)

      def details
        kind = standard? ? "standard" : "##{object_id}"
        [kind, "device=#{device.ordinal}", ("index=#{index}" if index.positive?), ("destroyed" if destroyed?)]
      end
    end
  end
end
