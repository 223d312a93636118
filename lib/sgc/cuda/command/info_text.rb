# frozen_string_literal: true

module SGC
  module Internal
    module Command
      # Lays out the facts of `sgc-cuda info` for people.
      module InfoText
        BYTES = /(_SIZE|_PITCH|_CONSTANT_MEMORY)\z|SHARED_MEMORY_PER_/
        # As in CUDevice#summary, whose rows these continue.
        LABEL_WIDTH = 17
        PEERS_ACROSS = 16

        class << self
          def render(facts)
            devices = facts[:devices]
            [heading(facts), *devices.flat_map { |device| sections(device) }, *peer_matrix(devices)]
              .map { |lines| Array(lines).join("\n") }.join("\n\n")
          end

          private

          def heading(facts)
            driver = facts[:driver]
            "sgc-cuda #{facts[:version]}, #{"simulated " if driver[:simulated]}driver for CUDA #{driver[:cuda_version]}"
          end

          def sections(device)
            [
              summary(device),
              (["  Status", *Watch.lines(device[:status], indent: 4)] if device[:status]),
              ["  Kernel limits", *kernel_limits(device[:kernel_limits])],
              (["  Context limits", *settings(device[:limits])] if device[:limits]),
              (["  Attributes", *settings(device[:attributes])] if device[:attributes])
            ].compact
          end

          def summary(device)
            rows = { "UUID" => device[:uuid], "PCI address" => device[:pci_bus_id],
                     "Cache config" => device[:cache_config], "No context" => device[:context_error] }.compact
            [device[:summary] || "Device #{device[:ordinal]}: #{device[:name]}",
             *rows.map { |label, text| Text.hanging("  #{label.ljust(LABEL_WIDTH)}", text.to_s) }]
          end

          def kernel_limits(limits)
            shared, opt_in, constant = limits.values_at(:shared_mem_per_block, :shared_mem_per_block_optin,
                                                        :total_constant_memory).map { |bytes| Units.bytes(bytes) }
            {
              "Block" => "#{limits[:max_threads_per_block]} threads, within #{limits[:max_threads_dim].join(" x ")}",
              "Grid" => "#{limits[:max_grid_size].join(" x ")} blocks",
              "Warp" => "#{limits[:simd_width]} threads",
              "Registers" => "#{limits[:regs_per_block]} a block",
              "Shared memory" => "#{shared} a block, or #{opt_in} if dynamic",
              "Constants" => constant
            }.map { |label, text| "    #{label.ljust(LABEL_WIDTH - 2)}#{text}" }
          end

          # The exact number is what a program sets and reads, so the friendlier form goes beside it.
          def settings(values) = Text.table(values.map { |name, value| [name, value, note(name, value)] }, indent: 4)

          def note(name, value)
            meaning = case name
                      when BYTES then Units.bytes(value) if value >= 1024
                      when /CLOCK_RATE\z/ then Units.hertz(value * 1000)
                      when :COMPUTE_MODE then CU::CUComputeMode[value]
                      end
            "(#{meaning})" if meaning
          end

          def peer_matrix(devices)
            return [["Peer access", "  None: there is only one device."]] if CU::CUDevice.count == 1

            (0...CU::CUDevice.count).each_slice(PEERS_ACROSS).map do |ordinals|
              ["Peer access, from the row's device to the column's", peer_row("", ordinals),
               *devices.map { |device| peer_row(device[:ordinal], ordinals.map { |to| reach(device, to) }) }]
            end
          end

          def peer_row(*cells) = cells.flatten.map { |cell| cell.to_s.rjust(4) }.join

          def reach(device, ordinal)
            return "-" if ordinal == device[:ordinal]

            device[:peers].include?(ordinal) ? "yes" : "no"
          end
        end
      end
    end
  end
end
