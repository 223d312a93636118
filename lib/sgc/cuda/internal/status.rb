# frozen_string_literal: true

module SGC
  module Internal
    # Turns NVML's readings into `CUDevice#status`.
    module Status
      # By their bits in nvml.h. The lowest bit only says that the card is idle.
      REASONS = {
        application_clocks: 1, power_cap: 2, hardware_slowdown: 3, sync_boost: 4, temperature: 5,
        hardware_temperature: 6, power_brake: 7, display_clocks: 8
      }.freeze

      class << self
        def of(readings)
          rates, memory, temperature, milliwatts, megahertz, reasons, processes = readings
          {
            **named(%i[utilization memory_utilization], rates), **named(%i[used_mem free_mem total_mem], memory),
            temperature:, **named(%i[power power_limit], scaled(milliwatts) { _1 / 1000.0 }),
            **named(%i[multiprocessor_clock memory_clock], scaled(megahertz) { _1 * 1_000_000 }),
            throttled_by: reasons && REASONS.select { |_, bit| reasons[bit] == 1 }.keys,
            processes: processes&.map { named(%i[pid used_mem], _1) }
          }
        end

        private

        def named(names, values) = names.zip(values || []).to_h

        def scaled(values) = values.map { |value| value && yield(value) }
      end
    end
  end
end
