# frozen_string_literal: true

require "fileutils"
require "tempfile"

module SGC
  module Internal
    module Command
      # The checks of `sgc-cuda doctor`. Each returns what it found, or raises.
      module Checks
        # The check cannot be made here, which is no fault.
        class Skipped < StandardError; end

        COUNT = 256
        # Each thread stores the square of its index.
        SQUARES = <<~PTX
          .version 8.0
          .target sm_50
          .address_size 64
          .visible .entry squares(.param .u64 out) {
            .reg .b32 %index, %square;
            .reg .b64 %place;
            ld.param.u64 %place, [out];
            cvta.to.global.u64 %place, %place;
            mov.u32 %index, %tid.x;
            mul.lo.u32 %square, %index, %index;
            mad.wide.u32 %place, %index, 4, %place;
            st.global.u32 [%place], %square;
            ret;
          }
        PTX
        SQUARES_SOURCE = "__global__ void squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }"
        HEADER_SOURCE = "#include <cuda_fp16.h>\n__global__ void one(__half* out) { *out = __float2half(1.0f); }"

        class << self
          def driver
            version = Info.driver[:cuda_version]
            return "simulated, for CUDA #{version}" if CU.simulated?

            ["for CUDA #{version}", libraries.dig(:driver, :path)].compact.join(", at ")
          end

          def devices
            names = CU::CUDevice.all.map(&:name)
            raise Failure, "the driver sees no device" if names.empty?

            names.tally.map { |name, count| "#{count} x #{name}" }.join(", ")
          end

          def context
            device = CU::CUDevice.get(0).select.device
            "on device 0, with #{Units.bytes(device.mem_info[:free])} free"
          end

          def copy
            bytes = Random.bytes(1 << 20)
            raise Failure, "the bytes came back changed" if CU::CUDeviceArray.from(:uint8, bytes).to_binary != bytes

            "#{Units.bytes(bytes.size)} went to the device and came back intact"
          end

          def launch
            verify(CU::CUModule.load_data(SQUARES).function("squares"))
            "#{COUNT} threads gave the right results"
          end

          # With a context, it also proves that the driver accepts what this NVRTC makes.
          def nvrtc
            if context?
              kernel = CU::CUModule.compile(SQUARES_SOURCE, cache: false).function("squares")
              verify(kernel)
            else
              compile(SQUARES_SOURCE)
            end
            "#{libraries.dig(:nvrtc, :version)} compiled a kernel, from #{libraries.dig(:nvrtc, :path)}"
          end

          def headers
            directory = Native.header_directories.first or raise Failure, "no CUDA headers match this NVRTC"
            compile(HEADER_SOURCE)
            "cuda_fp16.h compiled, from #{directory}"
          end

          def cache
            directory = Native.cache_directory or
              raise Failure, "the cache is off: its path is not a folder that only you can write to"
            FileUtils.mkdir_p(directory, mode: 0o700)
            Tempfile.create("doctor", directory) { |file| file.syswrite("sgc-cuda") }
            "#{directory} is private and writable"
          end

          def context? = CU.available? && CU::CUContext.current

          def libraries = @libraries ||= CU.libraries

          private

          def compile(source) = CU::CUProgram.compile(source, arch: "compute_75", cache: false)

          def verify(kernel)
            out = CU::CUDeviceArray.fill(:int, COUNT, -1)
            kernel.call(out, grid: 1, block: COUNT)
            CU::CUContext.synchronize(timeout: 30)
            raise Failure, "the kernel gave wrong results" if out.to_a != Array.new(COUNT) { |index| index * index }
          end
        end
      end
    end
  end
end
