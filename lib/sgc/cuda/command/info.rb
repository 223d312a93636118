# frozen_string_literal: true

require "json"

module SGC
  module Internal
    module Command
      # Gathers what `sgc-cuda info` shows. The JSON is these facts as they are.
      module Info
        class << self
          def report(all: false, json: false, device: nil)
            facts = { version: VERSION, driver:, devices: chosen(device).map { |it| describe(it, all) } }
            return InfoText.render(facts) unless json

            JSON.pretty_generate(facts.merge(devices: facts[:devices].map { |it| it.except(:summary) }))
          end

          def driver
            major, rest = CU.driver_version.divmod(1000)
            { cuda_version: "#{major}.#{rest / 10}", simulated: CU.simulated? }
          end

          def chosen(ordinal)
            devices = CU::CUDevice.all
            return devices unless ordinal
            return [devices[ordinal]] if ordinal < devices.size

            raise Failure, "there is no device #{ordinal}; choose from #{devices.map(&:ordinal).join(", ")}"
          end

          private

          def describe(device, all)
            facts = %i[ordinal name uuid pci_bus_id compute_capability multiprocessor_count peak_gflops peak_bandwidth
                       total_mem].to_h { |name| [name, device.public_send(name)] }
            facts.update(status: status(device), kernel_limits: kernel_limits(device), **context_facts(device),
                         peers: Internal.peers(device).map(&:ordinal))
            all ? facts.merge(attributes: attributes(device)) : facts
          end

          # Read before this command's own context shows in it.
          def status(device)
            device.status
          rescue CU::Error
            nil
          end

          def kernel_limits(device)
            device.properties.slice(:max_threads_per_block, :max_threads_dim, :max_grid_size, :simd_width,
                                    :regs_per_block, :shared_mem_per_block, :total_constant_memory)
                  .merge(shared_mem_per_block_optin: device.attribute(:MAX_SHARED_MEMORY_PER_BLOCK_OPTIN))
          end

          # A context of its own gives its memory back at once. A device that refuses one must not hide the others.
          def context_facts(device)
            CU::CUContext.create(device) do |context|
              { summary: device.summary, free_mem: device.mem_info[:free], limits: context.limits,
                cache_config: context.cache_config }
            end
          rescue CU::Error => e
            { context_error: e.message }
          end

          # An old alias has the number of another name.
          def attributes(device, enum = CU::CUDeviceAttribute)
            device.attributes.select { |name, _| enum[enum[name]] == name }.sort.to_h
          end
        end
      end
    end
  end
end
