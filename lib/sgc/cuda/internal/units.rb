# frozen_string_literal: true

module SGC
  module Internal
    # Quantities for people.
    module Units
      class << self
        def bytes(count) = scaled(count, 1024, %w[B KiB MiB GiB TiB PiB])

        def bytes_per_second(rate) = scaled(rate, 1000, %w[B/s kB/s MB/s GB/s TB/s])

        def seconds(time) = scaled(time * 1e9, 1000, %w[ns us ms s])

        def hertz(rate) = scaled(rate, 1000, %w[Hz kHz MHz GHz])

        def flops(rate) = scaled(rate, 1000, %w[FLOP/s kFLOP/s MFLOP/s GFLOP/s TFLOP/s PFLOP/s])

        private

        def scaled(quantity, step, units)
          power = (1...units.size).count { |it| quantity >= step**it }
          value = quantity.fdiv(step**power)
          "#{format(value < 100 ? "%.3g" : "%.0f", value)} #{units[power]}"
        end
      end
    end
  end
end
