# frozen_string_literal: true

module RandomOperations
  # The gem did something that the model rules out.
  class Mismatch < StandardError; end

  # Whether one thing is released. It holds no object of the gem, so what a test drops is really garbage.
  class Life
    def initialize(error, parent = nil)
      @error = error
      @state = :alive
      @lineage = [self, *parent&.lineage]
    end

    # Other threads run during a release. Until it returns, their calls may succeed or raise.
    def release
      @state = :dying if @state == :alive
      yield
      @state = :dead
    end

    def dead? = @lineage.any? { |life| life.state == :dead }

    def alive? = @lineage.all? { |life| life.state == :alive }

    def explains?(raised) = @lineage.any? { |life| life.state != :alive && raised.instance_of?(life.error) }

    protected

    attr_reader :error, :state, :lineage
  end

  # The integers that an allocation holds, with nil for any that a refused call may have changed.
  class Contents
    attr_reader :values, :lock

    def initialize(values)
      @values = values
      @lock = Mutex.new
    end
  end

  # An object of the gem and what the model knows of it. `home` is the Life of its context.
  Entry = Struct.new(:object, :life, :home, :contents, :span, :effect, :share) do
    def expected = contents.values[span]

    def expected=(values)
      contents.values[span] = values
    end

    def length = span.size

    def forget = contents.values.fill(nil, span)

    def part(object, start,
             count)
      Entry.new(object, life, home, contents, span.begin + start...span.begin + start + count)
    end
  end

  # One place on a context stack. `queue` is the Life of the stream that a `with` block made current, and
  # `share` that of the context if it is a partition.
  Frame = Struct.new(:context, :home, :queue, :share)
end
