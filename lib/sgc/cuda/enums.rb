# frozen_string_literal: true

require_relative "enums/device_attribute"
require_relative "enums/result"

module SGC
  module CU
    # Flags of {CUContext.create}. `BLOCKING_SYNC` is the old name of `SCHED_BLOCKING_SYNC`.
    #
    # Every enum has `symbols`, `[]` and `value`. Wherever a symbol is taken, so are its integer and its lower case.
    #
    # @example
    #   CUContextFlags.value(:SCHED_SPIN, :map_host) # => 9
    #   CUContextFlags[8] # => :MAP_HOST
    class CUContextFlags
      extend Internal::Enum

      members SCHED_AUTO: 0, SCHED_SPIN: 1, SCHED_YIELD: 2, SCHED_BLOCKING_SYNC: 4, BLOCKING_SYNC: 4, MAP_HOST: 8,
              LMEM_RESIZE_TO_MAX: 16, COREDUMP_ENABLE: 32, USER_COREDUMP_ENABLE: 64, SYNC_MEMOPS: 128

      # @return [Array<Symbol>] those that the driver knows
      def self.symbols = symbols_since(12_010, :COREDUMP_ENABLE)
    end

    # The limits of a context.
    class CULimit
      extend Internal::Enum

      numbered 0, %i[
        STACK_SIZE PRINTF_FIFO_SIZE MALLOC_HEAP_SIZE DEV_RUNTIME_SYNC_DEPTH DEV_RUNTIME_PENDING_LAUNCH_COUNT
        MAX_L2_FETCH_GRANULARITY PERSISTING_L2_CACHE_SIZE SHMEM_SIZE CIG_ENABLED CIG_SHMEM_FALLBACK_ENABLED
        PER_BLOCK_MEMORY_SIZE
      ]
    end

    # How a multiprocessor splits its memory between the L1 cache and shared memory.
    class CUFunctionCache
      extend Internal::Enum

      numbered 0, %i[PREFER_NONE PREFER_SHARED PREFER_L1 PREFER_EQUAL]
    end

    # The values of a device's `COMPUTE_MODE` attribute.
    class CUComputeMode
      extend Internal::Enum

      numbered 0, %i[DEFAULT EXCLUSIVE PROHIBITED EXCLUSIVE_PROCESS]
    end

    # Flags of {CUEvent.create}.
    class CUEventFlags
      extend Internal::Enum

      members DEFAULT: 0, BLOCKING_SYNC: 1, DISABLE_TIMING: 2, INTERPROCESS: 4
    end

    # Flags of {CUStream.create}.
    class CUStreamFlags
      extend Internal::Enum

      numbered 0, %i[DEFAULT NON_BLOCKING]
    end

    # What {CUFunction#attribute} can read.
    class CUFunctionAttribute
      extend Internal::Enum

      numbered 0, %i[
        MAX_THREADS_PER_BLOCK SHARED_SIZE_BYTES CONST_SIZE_BYTES LOCAL_SIZE_BYTES NUM_REGS PTX_VERSION BINARY_VERSION
        CACHE_MODE_CA MAX_DYNAMIC_SHARED_SIZE_BYTES PREFERRED_SHARED_MEMORY_CARVEOUT CLUSTER_SIZE_MUST_BE_SET
        REQUIRED_CLUSTER_WIDTH REQUIRED_CLUSTER_HEIGHT REQUIRED_CLUSTER_DEPTH NON_PORTABLE_CLUSTER_SIZE_ALLOWED
        CLUSTER_SCHEDULING_POLICY_PREFERENCE DEVICE_NODE_UPDATE_SUPPORTED SHARED_MEMORY_MODE
      ]

      # @return [Array<Symbol>] those that the driver knows
      def self.symbols = symbols_since(13_050, :DEVICE_NODE_UPDATE_SUPPORTED)
    end

    # The values of a pointer's `MEMORY_TYPE` attribute.
    class CUMemoryType
      extend Internal::Enum

      numbered 1, %i[HOST DEVICE ARRAY UNIFIED]
    end

    # What {CUDevicePtr#attribute} can read.
    class CUPointerAttribute
      extend Internal::Enum

      numbered 1, %i[
        CONTEXT MEMORY_TYPE DEVICE_POINTER HOST_POINTER P2P_TOKENS SYNC_MEMOPS BUFFER_ID IS_MANAGED DEVICE_ORDINAL
        IS_LEGACY_CUDA_IPC_CAPABLE RANGE_START_ADDR RANGE_SIZE MAPPED ALLOWED_HANDLE_TYPES IS_GPU_DIRECT_RDMA_CAPABLE
        ACCESS_FLAGS MEMPOOL_HANDLE MAPPING_SIZE MAPPING_BASE_ADDR MEMORY_BLOCK_ID
      ]
    end
  end
end
