# frozen_string_literal: true

module RandomOperations
  # Each method makes one object and returns its Entry, or nil if the gem refused as it should.
  module Making
    IMAGE = File.read(File.expand_path("../../fixtures/kernels.ptx", __dir__))
    # Mostly tiny, and now and then too long for the driver's own copy buffer.
    LENGTHS = [*Array.new(999) { |index| 1 + (index % 24) }, 20_000].freeze

    private

    def make_context
      context = CUContext.create(@run.primaries.sample(random: @random).object.device)
      life = Life.new(CUContextIsDestroyedError)
      agree(CUContext.pop_current, context, "the new context")
      Entry.new(context, life, life)
    end

    # What is made in a partition belongs to the primary context, except for streams and graphs.
    def make_partition
      Entry.new(primary.object.device.partition(8).first, Life.new(CUContextIsDestroyedError), primary.home)
    end

    def make_pool = Entry.new(CUMemoryPool.create(0), Life.new(CUInvalidHandleError))

    def make_stream_context = Entry.new(CUStreamContext.create(0), Life.new(CUInvalidHandleError), primary.home)

    def make_module = in_current_context(CUInvalidHandleError) { CUModule.load_data(IMAGE) }

    def make_stream
      share = @stack.last&.share
      in_current_context(CUInvalidHandleError, share:) do
        CUStream.create(one_in?(4) && !share ? :DEFAULT : :NON_BLOCKING)
      end
    end

    def make_event = in_current_context(CUInvalidHandleError) { CUEvent.create }

    def make_function
      owner = pick(:module)
      attempt(owner.life) { Entry.new(owner.object.function("store(int*, int)"), owner.life, owner.home) }
    end

    def make_buffer
      values = numbers
      holding(values, Entry.new(Buffer.from(:int, values), Life.new(CUInvalidValueError)))
    end

    def make_pinned = make_memory { |values| Buffer.from(:int, values, pinned: true) }

    def make_plain
      make_memory { |values| one_in?(4) ? opened(values) : CUDeviceArray.from(:int, values, allocator: :plain) }
    end

    def make_array
      return make_memory { |values| CUDeviceArray.from(:int, values) } unless at_home?(primary) && one_in?(8)

      pool = pick(:pool)
      make_memory(pool.life) { |values| CUDeviceArray.from(:int, values, allocator: pool.object) }
    end

    def make_pointer
      make_memory do |values|
        CUDevice.malloc(4 * values.size).tap { |it| CUMemory.memcpy_htod(it, values.pack("l*"), 4 * values.size) }
      end
    end

    def make_view = some_part(one_of(MemoryOperations::TYPED) || pick(:array))

    def make_offset
      whole = pick(:pointer)
      start = @random.rand(whole.length)
      pointer = whole.life.alive? && attempt(whole.life) { whole.object.offset(4 * start) }
      whole.part(pointer, start, whole.length - start) if pointer
    end

    # A graph fills one array, and may then run a kernel on it, in one of several shapes.
    def make_graph
      array = pick(:array)
      return unless at_home?(array)

      function = pick(:function).then { |it| it if at_home?(it) }
      value = number
      effect = effect_of(array, value, function)
      graph = in_current_context(CUInvalidHandleError, *effect.uses, share: @stack.last.share) do
        capture_in_some_shape(array.object) { |target| fill_and_store(target, value, function&.object) }
      end
      graph&.effect = effect
      graph
    end

    # An array that this process has shared with itself, and that alone keeps the memory.
    def opened(values)
      original = CUDeviceArray.from(:int, values, memory: :shareable)
      CUDeviceArray.open(original.share)
    ensure
      original&.free
    end

    def numbers(length = LENGTHS.sample(random: @random)) = number.then { |first| Array(first...first + length) }

    def at_home?(entry) = @stack.last&.home.equal?(entry.home)

    def make_memory(*lives)
      values = numbers
      in_current_context(CUInvalidValueError, *lives) { yield values }&.then { |entry| holding(values, entry) }
    end

    def holding(values, entry)
      entry.contents = Contents.new(values)
      entry.span = 0...values.size
      entry
    end

    def in_current_context(error, *lives, share: nil, &making)
      home = @stack.last&.home or return refused(CUInvalidContextError, &making)

      attempt(home, *lives) { Entry.new(yield, Life.new(error, share || home), home).tap { _1.share = share } }
    end

    def some_part(whole, length = @random.rand(1..whole.length))
      start = @random.rand(0..whole.length - length)
      attempt(whole.life) { whole.part(whole.object[start, length], start, length) }
    end
  end
end
