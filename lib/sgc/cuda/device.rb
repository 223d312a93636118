# frozen_string_literal: true

module SGC
  module CU
    # A GPU.
    #
    # @example
    #   device = CUDevice.get(0)
    #   puts device.summary
    #   device.attribute(:WARP_SIZE) # => 32
    class CUDevice
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUDevice.get"

      PROPERTIES = {
        clock_rate: :CLOCK_RATE, max_grid_size: %i[MAX_GRID_DIM_X MAX_GRID_DIM_Y MAX_GRID_DIM_Z],
        max_threads_dim: %i[MAX_BLOCK_DIM_X MAX_BLOCK_DIM_Y MAX_BLOCK_DIM_Z],
        max_threads_per_block: :MAX_THREADS_PER_BLOCK, mem_pitch: :MAX_PITCH, regs_per_block: :MAX_REGISTERS_PER_BLOCK,
        shared_mem_per_block: :MAX_SHARED_MEMORY_PER_BLOCK, simd_width: :WARP_SIZE, texture_align: :TEXTURE_ALIGNMENT,
        total_constant_memory: :TOTAL_CONSTANT_MEMORY
      }.freeze
      # The driver does not tell the single-precision cores of a multiprocessor. These have 64, and all others 128.
      NARROW_ARCHITECTURES = [600, 700, 720, 750, 800].freeze
      private_constant :PROPERTIES, :NARROW_ARCHITECTURES

      class << self
        # @!method count
        #   @return [Integer] the number of devices
        # @!method get(index)
        #   @param index [Integer]
        #   @return [CUDevice]
        #   @raise [CUInvalidDeviceError] if there is no such device

        # @return [Array<CUDevice>]
        def all = Array.new(count) { |index| get(index) }

        # @param device [CUDevice] by default that of the current context
        # @param peer [CUDevice]
        # @return [Boolean] whether `device` can be given access to the memory of `peer`
        def can_access_peer?(device = CUContext.device, peer) = native_can_access_peer?(device, peer) # rubocop:disable Style/OptionalArguments

        # @param nbytes [Integer]
        # @return [CUDevicePtr] unset memory in the current context
        def malloc(nbytes) = native_malloc(nbytes)
      end

      # @!method ordinal
      #   @return [Integer] its index
      # @!method name
      #   @return [String]
      # @!method pci_bus_id
      #   @return [String] such as `"0000:06:00.0"`
      # @!method total_mem
      #   @return [Integer] bytes
      # @!method primary_context
      #   @return [CUContext] the context that other CUDA libraries share; it lasts as long as the process

      # Makes the primary context current: the one-line start of a script.
      #
      # @return [CUContext]
      def select = CUContext.current = primary_context

      # Divides the multiprocessors between new contexts, whose kernels then never wait for each other's. They share the
      # primary context's memory, modules and limits. With a block, they are yielded and then destroyed.
      #
      # @example
      #   urgent, bulk = device.partition(16, :rest)
      #   urgent.with { kernel.call(request, threads: request.size) }
      # @param counts [Array<Integer, :rest>] which the driver rounds up, to eights on Hopper
      # @yieldparam contexts [Array<CUContext>] one argument for each
      # @return [Array<CUContext>, Object] the contexts, none of them current; or the block's value
      # @raise [CUInvalidResourceConfigurationError] if the device has too few
      def partition(*counts)
        counts = counts.map { _1 == :rest ? nil : Internal.check_type(_1, Integer, "a count other than :rest") }
        return native_partition(counts) unless block_given?

        # A child forked inside the block leaves it through here, and has nothing to release.
        release = ->(contexts) { contexts.each(&:destroy) unless Internal::Native.forked? }
        Internal.bracket(-> { native_partition(counts) }, release) { |contexts| yield(*contexts) }
      end

      # @param name [Symbol, Integer] a {CUDeviceAttribute}
      # @return [Integer]
      def attribute(name) = native_attribute(Internal::Enum.code(CUDeviceAttribute, name))

      # @return [Hash{Symbol => Integer}] every attribute that the driver knows
      def attributes = Internal::Settings.read(CUDeviceAttribute) { |code| attribute(code) }

      # @return [String] as nvidia-smi prints it
      def uuid = "GPU-#{native_uuid.pack("C*").unpack("H8H4H4H4H12").join("-")}"

      # @return [Hash{Symbol => Integer}] such as `{ major: 9, minor: 0 }`
      def compute_capability
        { major: attribute(:COMPUTE_CAPABILITY_MAJOR),
          minor: attribute(:COMPUTE_CAPABILITY_MINOR) }
      end

      # @return [Hash{Symbol => Integer, Array<Integer>}] the attributes of CUDA's old properties structure
      def properties
        PROPERTIES.transform_values { |names| names.is_a?(Array) ? names.map { attribute(_1) } : attribute(names) }
      end

      # @return [Integer]
      def multiprocessor_count = attribute(:MULTIPROCESSOR_COUNT)

      # @return [Integer] 900 for compute capability 9.0, 860 for 8.6
      def arch_version = (attribute(:COMPUTE_CAPABILITY_MAJOR) * 100) + (attribute(:COMPUTE_CAPABILITY_MINOR) * 10)

      # @return [Float] billions of single-precision operations a second, at two for each core and cycle
      def peak_gflops
        cores = multiprocessor_count * (NARROW_ARCHITECTURES.include?(arch_version) ? 64 : 128)
        2 * cores * attribute(:CLOCK_RATE) / 1e6
      end

      # @return [Float] bytes a second to and from device memory
      def peak_bandwidth = 2e3 * attribute(:MEMORY_CLOCK_RATE) * attribute(:GLOBAL_MEMORY_BUS_WIDTH) / 8

      # Uses the current context if it is on this device, and otherwise the primary one.
      #
      # @return [Hash{Symbol => Integer}] the `:free` and `:total` bytes
      def mem_info
        context = CUContext.current
        context = primary_context if context.nil? || context.destroyed? || context.device != self
        context.with { CUMemory.mem_info }
      end

      # What the card is doing now, from NVML. It makes no context. A value is nil if the card does not tell it.
      #
      # @example
      #   device.status.slice(:utilization, :temperature) # => { utilization: 97, temperature: 61 }
      # @return [Hash{Symbol => Object}] `:utilization` and `:memory_utilization` in percent; `:used_mem`, `:free_mem`
      #   and `:total_mem` in bytes; `:temperature` in °C; `:power` and `:power_limit` in watts; `:multiprocessor_clock`
      #   and `:memory_clock` in hertz; `:throttled_by`, a list of Symbols; and `:processes`, each with its `:pid` and
      #   `:used_mem`
      def status = Internal::Status.of(native_status(uuid.delete_prefix("GPU-")))

      # @return [String] a few lines for people
      def summary
        ["Device #{ordinal}: #{name}", *summary_rows.map { |label, text| "  #{label.ljust(17)}#{text}" }].join("\n")
      end

      private

      def summary_rows(units = Internal::Units)
        free, total = mem_info.values.map { |bytes| units.bytes(bytes) }
        {
          "Architecture" => "#{arch} (compute capability #{compute_capability.values.join(".")})",
          "Multiprocessors" => "#{multiprocessor_count} at #{units.hertz(attribute(:CLOCK_RATE) * 1000)}",
          "Peak compute" => "#{units.flops(peak_gflops * 1e9)} in single precision",
          "Memory" => "#{free} free of #{total}, ECC #{attribute(:ECC_ENABLED).zero? ? "off" : "on"}",
          "Peak bandwidth" => units.bytes_per_second(peak_bandwidth)
        }
      end

      def arch = "sm_#{arch_version / 10}"

      def identity = ordinal

      def details = [ordinal, name.inspect, arch, Internal::Units.bytes(total_mem)]
    end
  end
end
