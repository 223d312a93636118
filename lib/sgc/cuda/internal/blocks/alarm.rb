# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # Where kernels report the first element that raised. `device/element.cuh` writes it.
      class Alarm
        WORDS = 8
        PROGRAM_BITS = 30
        INDEX_MASK = (1 << 48) - 1

        class << self
          # Pinned memory is slow to allocate, so alarms are made many at a time.
          def several(count)
            records = CU::CUDeviceArray.view(CU::CUDevice.malloc(count * WORDS * 8), :uint64, count * WORDS).fill(0)
            flags = CU::Buffer.from(:uint32, Array.new(count, 0), pinned: true)
            Array.new(count) { new(records[_1 * WORDS, WORDS], flags[_1, 1]) }
          end

          # Raises what the record holds, and clears it.
          def answer(record, flag)
            ticket, first, *quarters, middle_size, last_size = record.to_a
            flag[0] = 0
            record.fill(0)
            return if ticket.zero?

            site = Program.site(ticket % (1 << PROGRAM_BITS), first & 0xffff)
            detail = quarters.pack("S<4").unpack1("q<")
            raise site.error(detail, place(~(first >> 16) & INDEX_MASK, middle_size, last_size))
          end

          private

          def place(index, *sizes)
            later = sizes.select(&:positive?).reverse.map { |size| (index, = index.divmod(size)).last }
            later.empty? ? index : [index, *later.reverse]
          end
        end

        # What a kernel takes before the captured values.
        attr_reader :arguments

        def initialize(record, flag)
          @arguments = [record, flag, 0, 0]
          @report = Native::Report.of(record, flag)
          @runs = 0
        end

        def await(program, seed)
          result = yield(prepare(program, seed))
          Native.wait_for_stream
          Alarm.answer(*@arguments.first(2)) if @report.rung?
          result
        end

        # Several threads may share it, so each gets a copy to launch with.
        def watch(program, seed)
          yield prepare(program, seed).dup
        ensure
          @report.watch
        end

        private

        def prepare(program, seed)
          @runs = (@runs + 1) % (1 << 31)
          @arguments = [@arguments[0], @arguments[1], (@runs << PROGRAM_BITS) | program.number, seed]
          self
        end
      end
    end
  end
end
