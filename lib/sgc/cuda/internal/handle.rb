# frozen_string_literal: true

module SGC
  # What the gem keeps to itself.
  module Internal
    # Equality and a description for an object that stands for something in the driver.
    #
    # A class may define `identity`, for objects of which several can stand for one thing, and defines `details`.
    module Handle
      def ==(other) = Handle === other && other.instance_of?(self.class) && other.same_as?(identity) # rubocop:disable Style/CaseEquality
      alias eql? ==

      def hash = [self.class, identity].hash

      def inspect = "#<#{[Internal.short_name(self.class), *safe_details].compact.join(" ")}>"
      alias to_s inspect

      protected

      def same_as?(other_identity) = identity == other_identity

      private

      def identity = __id__

      def safe_details
        details
      rescue StandardError => e
        "(#{Internal.short_name(e.class)})"
      end
    end

    # Denies a class written in Ruby the copies and empty shells that the native classes cannot have either.
    module SoleOwner
      def self.included(klass) = klass.private_class_method(:allocate)

      private

      def initialize_copy(_other) = raise(TypeError, "cannot copy a #{Internal.short_name(self.class)}")

      def marshal_dump = raise(TypeError, "cannot dump a #{Internal.short_name(self.class)}")
    end

    # Answers `new` with the way to get an instance.
    module NoConstructor
      private

      def made_by(way)
        private_class_method :new
        @made_by = way
      end

      def method_missing(name, ...) # rubocop:disable Style/MissingRespondToMissing
        return super unless name == :new && @made_by

        raise NoMethodError.new("#{Internal.short_name(self)} has no new; use #{@made_by}", name, receiver: self)
      end
    end

    ONLY_WHILE_WAITING = { Object => :on_blocking }.freeze

    SEEDS = (0...(2**64))

    class << self
      def short_name(klass) = (klass.name || klass.inspect).sub(/\ASGC::(CU::Error|CU|Memory)::/, "")

      # A path or a name, in whatever bytes, as text to show.
      def legible(bytes) = bytes.dup.force_encoding(Encoding::UTF_8).scrub

      def list(names, most = 4) = "[#{[*names.first(most), *("..." if names.size > most)].join(", ")}]"

      # Yields between `start` and `finish`. The block and `finish` get what `start` returned. An interrupt can neither
      # part the two nor cut one short, unless it waits.
      def bracket(start, finish)
        started = nil
        Thread.handle_interrupt(ONLY_WHILE_WAITING) { started = [start.call] }
        yield started.first
      ensure
        Thread.handle_interrupt(ONLY_WHILE_WAITING) { finish.call(started.first) if started }
      end

      # Makes the context current for the block, unless it or a partition of it is.
      def inside(context, &) = Native.works_in?(context) ? yield : context.with(&)

      def check_type(value, klass, what)
        return value if klass === value # rubocop:disable Style/CaseEquality

        raise TypeError, "#{what} must be #{[Integer, Array].include?(klass) ? "an" : "a"} #{short_name(klass)}, " \
                         "not #{Native.describe(value)}"
      end

      def check_size(nbytes, limit, what, error)
        raise error, "#{what} has #{nbytes} bytes; the limit is #{Units.bytes(limit)}" if nbytes > limit
      end

      # A BasicObject has no respond_to? of its own.
      def answers?(object, name) = Kernel.instance_method(:respond_to?).bind_call(object, name)

      def peers(device) = (CU::CUDevice.all - [device]).select { |peer| CU::CUDevice.can_access_peer?(device, peer) }

      def seed_from(seed)
        seed ||= (Native.stream_context&.random || Random).rand(SEEDS)
        SEEDS.cover?(check_type(seed, Integer, "the seed")) ? seed : Random.new(seed).rand(SEEDS)
      end

      def tensor(given, what)
        return given.reshape(given.size) if given in CU::CUDeviceArray
        return given if given in CU::CUTensor

        raise TypeError, "#{what} must be a CUTensor or a CUDeviceArray, not #{Native.describe(given)}"
      end

      def limit_code(name) = Enum.code(CU::CULimit, name)

      def check_no_flags(flags, call)
        return if Native.unsigned(flags, "flags", 32).zero?

        raise CU::CUInvalidValueError, "the flags of #{call} must be 0, not #{flags}"
      end

      # A device or an ordinal, or nil for the current context's device, or else device 0.
      def device(given)
        case given
        when CU::CUDevice then given
        when Integer then CU::CUDevice.get(given)
        when nil then CU::CUContext.current&.device || CU::CUDevice.get(0)
        else raise TypeError, "expected a CUDevice or its ordinal, not #{Native.describe(given)}"
        end
      end
    end
  end
end
