# frozen_string_literal: true

module RandomOperations
  # Reads, writes and copies. None waits on purpose: the gem must order them across streams.
  module MemoryOperations
    TYPED = %i[array array array array view view plain pinned buffer].freeze
    RAW = %i[pointer offset].freeze

    private

    def read
      entry = one_of(TYPED)
      exclusively(entry) { compare(entry, attempt(entry.life) { entry.object.to_a }) }
    end

    def write
      entry = one_of(TYPED)
      values = numbers(entry.length)
      change(entry, values) { entry.object.write(one_in?(2) ? values : values.pack("l*")) }
    end

    def fill
      entry = one_of(TYPED)
      value = number
      change(entry, [value] * entry.length) { entry.object.fill(value) }
    end

    def copy
      ends = [one_of(TYPED), one_of(TYPED)]
      length = ends.map(&:length).min
      to, from = ends.map { |entry| some_part(entry, length) || (return nil) }
      stream = pick(:stream) if one_in?(2) && [to.object, from.object].any?(CUDeviceArray)
      exclusively(from) { copy_on(stream, to, from) }
    end

    def copy_on(stream, to, from)
      change(to, from.expected, from.life, *stream&.life) { to.object.write(from.object, stream: stream&.object) }
    end

    def read_pointer
      entry = one_of(RAW)
      host = Buffer.new(:int, entry.length)
      exclusively(entry) do
        compare(entry, attempt(entry.life) { CUMemory.memcpy_dtoh(host, entry.object, host.nbytes) || host.to_a })
      end
    end

    def write_pointer
      entry = one_of(RAW)
      values = numbers(entry.length)
      change(entry, values) { CUMemory.memcpy_htod(entry.object, values.pack("l*"), 4 * entry.length) }
    end

    def set_pointer
      entry = one_of(RAW)
      byte = @random.rand(128)
      change(entry, [byte * 0x01010101] * entry.length) { CUMemory.memset(entry.object, byte, 4 * entry.length) }
    end

    def read_pool
      pool = pick(:pool)
      attempt(pool.life) { pool.object.stats }
    end

    # Two threads that write the same bytes at once leave no single right answer. A release needs no turn.
    def exclusively(entry)
      lock = entry.contents.lock
      return yield if lock.owned?
      return :skipped unless lock.try_lock

      begin
        yield
      ensure
        lock.unlock
      end
    end

    def change(entry, values, *lives)
      exclusively(entry) do
        harmless = lives.any?(&:dead?)
        if attempt(entry.life, *lives) { yield || true }
          entry.expected = values
        elsif !harmless
          entry.forget
        end
      end
    end

    def compare(entry, actual)
      return unless actual

      expected = entry.expected
      @run.tally[:bytes] += 4 * (expected.size - expected.count(nil))
      return if actual == expected

      agree(actual, expected.zip(actual).map { |known, read| known || read }, "the elements of a #{entry.object.class}")
    end
  end
end
