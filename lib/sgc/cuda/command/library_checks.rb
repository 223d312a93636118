# frozen_string_literal: true

module SGC
  module Internal
    module Command
      # The doctor's checks of optional libraries. Each returns what it found, or raises.
      module LibraryChecks
        class << self
          def cublas = tried(:cublas, 23) { CU::CUBlas.new.dot(floats(2, 3), floats(4, 5)) }

          def cusparse
            tried(:cusparse, [10, 12]) do
              sparse = CU::CUSparse.new
              sparse.spmv(sparse.csr(2, 2, [0, 1, 2], [1, 0], floats(2, 3)), floats(4, 5), floats(0, 0)).to_a
            end
          end

          def cufft = tried(:cufft, [5, -1]) { CU::CUFFT.new.forward(floats(2, 3)).to_a }

          def cupti = tried(:cupti, [:fill]) { CU.profile { CU::CUDeviceArray.zeros(:int, 256) }.events.map(&:kind) }

          def nvml = tried(:nvml, true) { CU::CUDevice.get(0).status.compact.any? }

          def nccl = installed_or_simulated(:nccl)

          %i[nvjitlink nvtx runtime magma].each { |key| define_method(key) { installed(key) } }

          private

          def installed(key)
            found = Checks.libraries[key] or raise Checks::Skipped, "not installed"
            found.values_at(:version, :path).compact.join(", at ")
          end

          def installed_or_simulated(key) = CU.simulated? ? "simulated" : installed(key)

          def floats(*values) = CU::CUDeviceArray.from(:float, values)

          # With a context, the block makes one call of the library.
          def tried(key, expected)
            found = installed_or_simulated(key)
            return found unless Checks.context?
            raise Failure, "it gave a wrong result" unless yield == expected

            "#{found}, and gave the right result"
          end
        end
      end
    end
  end
end
