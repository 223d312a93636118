# frozen_string_literal: true

module SGC
  module Internal
    module Command
      # Makes the checks in order, and prints each verdict as it comes.
      class Doctor
        Check = Struct.new(:label, :call, :required, :needs, :remedy, keyword_init: true)

        OPTIONAL_LIBRARIES = {
          "nvJitLink" => :nvjitlink, "cuBLAS" => :cublas, "cuSPARSE" => :cusparse, "cuFFT" => :cufft,
          "CUPTI" => :cupti, "NVTX" => :nvtx, "NVML" => :nvml, "NCCL" => :nccl, "CUDA runtime" => :runtime,
          "MAGMA" => :magma
        }.freeze

        CHECKS = [
          Check.new(label: "Driver", call: :driver, required: true,
                    remedy: "Install NVIDIA's driver for CUDA 12.0 or later, and see that nvidia-smi works."),
          Check.new(label: "Devices", call: :devices, required: true, needs: "Driver",
                    remedy: "See that nvidia-smi lists a GPU and that CUDA_VISIBLE_DEVICES does not hide it. " \
                            "Start a container with --gpus all."),
          Check.new(label: "Context", call: :context, required: true, needs: "Devices",
                    remedy: "See in nvidia-smi whether another process holds device 0 or its memory, or its compute " \
                            "mode forbids contexts. CUDA_VISIBLE_DEVICES chooses another device."),
          Check.new(label: "Copy", call: :copy, required: true, needs: "Context",
                    remedy: "Free some device memory, and look for ECC errors in `nvidia-smi -q`."),
          Check.new(label: "PTX launch", call: :launch, required: true, needs: "Copy",
                    remedy: "Unset CUDA_DISABLE_PTX_JIT, and see that the driver's libnvidia-ptxjitcompiler.so.1 is " \
                            "installed. Reinstalling the driver restores it."),
          Check.new(label: "NVRTC", call: :nvrtc,
                    remedy: "Set SGC_CUDA_NVRTC to an NVRTC of the driver's major version. Until then, CUDA C++ " \
                            "cannot be compiled, but PTX, cubins and fatbins load."),
          Check.new(label: "Headers", call: :headers, needs: "NVRTC",
                    remedy: "Install the CUDA toolkit of NVRTC's version, or `pip install nvidia-cuda-runtime " \
                            "nvidia-cuda-crt nvidia-cuda-cccl` beside it. Only kernels that #include them need them."),
          Check.new(label: "Cache", call: :cache,
                    remedy: "Set SGC_CUDA_CACHE_DIR to a folder that you own, with mode 700. Until then, each " \
                            "process compiles its kernels again."),
          *OPTIONAL_LIBRARIES.map do |label, call|
            Check.new(label:, call:, remedy: "Reinstall the library, if your programs use it.")
          end
        ].freeze

        def initialize
          @verdicts = {}
        end

        # Returns whether every required check is free of failure.
        def run
          CHECKS.each do |check|
            @verdicts[check.label], text = examine(check)
            puts Text.hanging("#{@verdicts[check.label].ljust(6)}#{check.label.ljust(14)}", text)
          end
          puts "", conclusion
          !@verdicts.value?("FAIL")
        end

        private

        def examine(check)
          return ["skip", "needs the #{check.needs} check to pass"] if check.needs && @verdicts[check.needs] != "ok"

          ["ok", (OPTIONAL_LIBRARIES.key?(check.label) ? LibraryChecks : Checks).public_send(check.call)]
        rescue Checks::Skipped => e
          ["skip", e.message]
        rescue StandardError => e
          # These errors end with a more exact remedy.
          remedy = "\nRemedy: #{check.remedy}" unless e in CU::CULibraryNotFoundError | CU::CUNoDeviceError
          [check.required ? "FAIL" : "warn", "#{e.message}#{remedy}"]
        end

        def conclusion
          return "CUDA does not work here: the #{@verdicts.key("FAIL")} check failed." if @verdicts.value?("FAIL")

          subject = CU.simulated? ? "The simulated driver" : "CUDA"
          @verdicts.value?("warn") ? "#{subject} works, apart from what the warnings name." : "#{subject} works."
        end
      end
    end
  end
end
