# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # Where kernels report the first element that raised. `device/element.cuh` writes it.
      class Alarm
        WORDS = 8
        # A ticket holds the numbers of the run and of the program.
        MOST_RUNS = 1 << 31
        MOST_PROGRAMS = 1 << 30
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
            ticket, first, *quarters, middle_size, last_size = take(record, flag)
            return if ticket.zero?

            site = Program.site(ticket % MOST_PROGRAMS, first & 0xffff)
            detail = quarters.pack("S<4").unpack1("q<")
            raise site.error(detail, place(~(first >> 16) & INDEX_MASK, middle_size, last_size))
          end

          private

          # The caller's stream may be busy with other work, or have an error of its own to raise.
          def take(record, flag)
            aside = Internal.inside(record.context) { CU::CUStream.create(:NON_BLOCKING) }
            aside.with { record.to_a.tap { Thread.handle_interrupt(Object => :never) { clear(record, flag) } } }
          ensure
            aside&.destroy
          end

          def clear(record, flag)
            flag[0] = 0
            record.fill(0)
          end

          def place(index, *sizes)
            later = sizes.select(&:positive?).reverse.map { |size| (index, = index.divmod(size)).last }
            later.empty? ? index : [index, *later.reverse]
          end
        end

        def initialize(record, flag)
          @record = record
          @flag = flag
          @report = Native::Report.of(record, flag)
          @runs = 0
        end

        # Appends what a kernel takes before its captured values.
        def arm(arguments, program, seed)
          @runs = (@runs + 1) % MOST_RUNS
          ticket = (@runs * MOST_PROGRAMS) + program.number
          arguments.push(@record, @flag, ticket, program.random? ? Internal.seed_from(seed) : 0)
        end

        def await
          yield
          Native.wait_for_stream
          Alarm.answer(@record, @flag) if @report.rung?
        end

        def watch
          yield
        ensure
          @report.watch
        end
      end
    end
  end
end
