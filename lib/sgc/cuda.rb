# frozen_string_literal: true

require_relative "cuda/version"
require_relative "cuda/extension"
require_relative "cuda/internal/handle"
require_relative "cuda/internal/enum"
require_relative "cuda/internal/elements"
require_relative "cuda/enums"
require_relative "cuda/error"
require_relative "cuda/internal/errors"
require_relative "cuda/device"
require_relative "cuda/context"
require_relative "cuda/stream"
require_relative "cuda/event"
require_relative "cuda/buffer"
require_relative "cuda/device_ptr"
require_relative "cuda/memory"
require_relative "cuda/memory_pool"
require_relative "cuda/device_array"
require_relative "cuda/module"
require_relative "cuda/function"
require_relative "cuda/scalar"
require_relative "cuda/program"
require_relative "cuda/graph"
require_relative "cuda/blas"
require_relative "cuda/sparse"
require_relative "cuda/fft"
require_relative "cuda/texture"
require_relative "cuda/tensor_map"

# The namespace of the sgc-cuda gem.
module SGC
  # What the gem keeps to itself.
  module Internal
    {
      Blocks: "blocks", Transform: "transform", FieldType: "field_type", StructLayout: "struct_layout",
      CompileRequest: "compile_request", ContextFlags: "context_flags", Files: "files",
      OldLaunch: "old_launch", Ranges: "ranges", Status: "status",
      Settings: "settings", Source: "source", ThreadLocals: "thread_locals", Token: "token", Units: "units"
    }.each { |name, file| autoload name, "#{__dir__}/cuda/internal/#{file}" }
  end
  private_constant :Internal

  # The CUDA driver. Including it brings in its classes and `driver_version`.
  #
  # @example
  #   include SGC::CU
  #   CUDevice.get(0).select
  module CU
    # Host memory; see {SGC::Memory::Buffer}.
    Buffer = Memory::Buffer
    # A place in a buffer; see {SGC::Memory::MemoryPointer}.
    MemoryPointer = Memory::MemoryPointer

    autoload :CUCommunicator, "#{__dir__}/cuda/communicator"
    autoload :CUDeviceGroup, "#{__dir__}/cuda/device_group"
    autoload :CUEnumerator, "#{__dir__}/cuda/enumerator"
    autoload :CUKernel, "#{__dir__}/cuda/kernel"
    autoload :CUProfile, "#{__dir__}/cuda/profile"
    autoload :CUStreamContext, "#{__dir__}/cuda/stream_context"
    autoload :CUTensor, "#{__dir__}/cuda/tensor"
    autoload :CUStruct, "#{__dir__}/cuda/struct"
    autoload :CUTimer, "#{__dir__}/cuda/timer"
    autoload :CUTopology, "#{__dir__}/cuda/topology"

    # Initialises the driver ahead of its first use.
    class CUInit
      private_class_method :new, :allocate

      # @param flags [Integer] must be 0
      # @return [nil]
      def self.init(flags = 0)
        Internal.check_no_flags(flags, "CUInit.init")
        Internal::Native.init
      end
    end

    # @return [Integer] the newest CUDA version that the driver supports, such as 13000 for 13.0
    def driver_version = Internal::Native.driver_version
    module_function :driver_version

    class << self
      # @!method available?
      #   Never raises and does not initialise the driver, so a server may ask before it forks.
      #   @return [Boolean] whether there is a device to use
      # @!method simulated?
      #   @return [Boolean] whether `SGC_CUDA_DRIVER=simulated` is in effect
      # @!method healthy?
      #   @return [Boolean] false after a kernel fault or a late fork; then only a new process can use the GPU

      # @example
      #   SGC::CU.libraries[:nvrtc] # => { version: "13.0", path: "/usr/local/cuda/lib64/libnvrtc.so.13" }
      # @return [Hash{Symbol => Hash, nil}] the `:version` and `:path` of `:driver`, `:runtime`, `:nvrtc`, `:nvjitlink`,
      #   `:cublas`, `:cusparse`, `:cufft`, `:cupti`, `:nvtx`, `:nvml`, `:nccl` and `:magma`, or nil if it is missing
      def libraries
        native_libraries.to_h { |name, version, path| [name.to_sym, version && { version:, path: }] }
      end

      # Records what the devices do during the block, in every thread, and then waits for their work.
      #
      # @example
      #   puts SGC::CU.profile { x.gpu.sum }
      # @param limit [Integer, nil] how many events to keep, by default 100,000; later ones count only in the totals
      # @return [CUProfile]
      # @raise [CUProfilerAlreadyStartedError] inside another profile
      def profile(limit: nil, &block) = CUProfile.__send__(:record, limit, &block)

      # Names the block's time, in a profile and in Nsight Systems.
      #
      # @param name [String, Symbol]
      # @return [Object] the block's value
      def range(name, &) = Internal::Ranges.mark(name, &)
    end
  end
end
