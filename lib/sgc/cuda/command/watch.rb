# frozen_string_literal: true

module SGC
  module Internal
    module Command
      # `sgc-cuda watch`, and the rows of a device's status. It makes no context.
      module Watch
        CLEAR = "\e[H\e[J"

        class << self
          def run(device: nil, interval: 1, count: nil)
            devices = Info.chosen(device)
            (1..count).each do |reading|
              sleep interval if reading > 1
              text = devices.map { ["Device #{_1.ordinal}: #{_1.name}", *lines(_1.status)].join("\n") }.join("\n\n")
              $stdout.write($stdout.tty? ? "#{CLEAR}#{text}\n" : "#{text}\n\n")
            end
            true
          end

          # What the card does not tell is left out.
          def lines(status, indent: 2)
            told = rows(status).reject { |_, text| text.nil? || text.empty? }
            told.map { |label, text| Text.hanging("#{" " * indent}#{label}".ljust(InfoText::LABEL_WIDTH + 2), text) }
          end

          private

          def rows(status)
            {
              "Busy" => words(status, utilization: "kernels %d%%", memory_utilization: "memory %d%%"),
              "Memory in use" => memory(*status.values_at(:used_mem, :total_mem)),
              "Temperature" => words(status, temperature: "%d C"),
              "Power" => words(status, power: "%.0f W", power_limit: "limit %.0f W"),
              "Clocks" => words(clocks(status), multiprocessor_clock: "multiprocessors %s", memory_clock: "memory %s"),
              "Throttled by" => status[:throttled_by]&.join(", ")&.tr("_", " "),
              "Processes" => status[:processes]&.map { process(**_1) }&.join(", ")
            }
          end

          def words(values, **forms) = forms.filter_map { |key, form| values[key]&.then { form % _1 } }.join(", ")

          def memory(used, total) = used && "#{Units.bytes(used)} of #{Units.bytes(total)}"

          def clocks(status)
            status.slice(:multiprocessor_clock, :memory_clock).compact.transform_values { Units.hertz(_1) }
          end

          def process(pid:, used_mem:) = used_mem ? "#{pid} (#{Units.bytes(used_mem)})" : pid.to_s
        end
      end
    end
  end
end
