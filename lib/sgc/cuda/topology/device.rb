# frozen_string_literal: true

require_relative "compute_resource"
require_relative "document"
require_relative "memory_space"

module SGC
  module CU
    class CUTopology
      # One device of a topology: a GPU, another accelerator, or a part of the host.
      #
      # @example Describe a device by hand
      #   device = CUTopology::Device.new(id: 0, extra: { "Rack" => "B4" })
      #   device.add_compute_resource(CUTopology::ComputeResource.new)
      #   device.add_memory_space(CUTopology::MemorySpace.new(size: 8 * 1024**3))
      class Device
        include Internal::Topology::Record

        # The type of a CUDA device.
        CUDA = "CUDA Device"

        class << self
          # @param text [String] the JSON of one device
          # @return [Device]
          # @raise [ArgumentError] if the text is no device; the message gives the path to the fault
          def from_json(text) = restore(Internal::Topology::Document.parse(text))

          private

          def enclosing_levels = 2

          def discover(device)
            new(id: device.ordinal, compute_resources: [ComputeResource.new],
                memory_spaces: [MemorySpace.new(size: device.total_mem)], extra: details(device))
              .tap { |described| described.__send__(:hardware=, device) }
          end

          # Peers go by UUID, because ordinals clash once the topologies of two machines are merged.
          def details(device)
            major, minor = device.compute_capability.values_at(:major, :minor)
            { "Name" => device.name, "UUID" => device.uuid,
              "Compute Capability" => { "Major" => major, "Minor" => minor },
              "Multiprocessors" => device.multiprocessor_count, "Peers" => Internal.peers(device).map(&:uuid) }
          end
        end

        # @return [Array<ComputeResource>] frozen
        attr_reader :compute_resources

        # @return [Array<MemorySpace>] frozen
        attr_reader :memory_spaces

        # @param id [Integer, nil] a CUDA device needs one before it joins a topology
        # @param type [String]
        # @param compute_resources [Array<ComputeResource>]
        # @param memory_spaces [Array<MemorySpace>]
        # @param extra [Hash] further keys for the JSON
        # @raise [ArgumentError] if a value has no place in the format
        def initialize(id: nil, type: CUDA, compute_resources: [], memory_spaces: [], extra: {})
          known = { "Type" => type, "Device Identifier" => id, "Compute Resources" => [], "Memory Spaces" => [] }
          read(build(known, extra, optional: ["Device Identifier"]))
          @lacks_id = id.nil? && self.type == CUDA
          @compute_resources = list_of(ComputeResource, compute_resources, "compute_resources")
          @memory_spaces = list_of(MemorySpace, memory_spaces, "memory_spaces")
        end

        # @return [Integer, nil] for a CUDA device, its ordinal in the process that discovered it, if the JSON says
        def id = self["Device Identifier"]

        # @return [String]
        def type = self["Type"]

        # @return [String, nil]
        def name = detail("Name", String)

        # @return [String, nil]
        def uuid = detail("UUID", String)

        # @return [Hash{Symbol => Integer}, nil] such as `{ major: 9, minor: 0 }`
        def compute_capability
          major, minor = detail("Compute Capability", Hash)&.values_at("Major", "Minor")
          { major:, minor: } if [major, minor].all?(Integer)
        end

        # @return [Integer, nil]
        def multiprocessor_count = detail("Multiprocessors", Integer)

        # @return [Array<String>, nil] the UUIDs of the other devices whose memory this one can access
        def peers = detail("Peers", Array)&.then { |uuids| uuids if uuids.all?(String) }

        # @param resource [ComputeResource]
        # @return [self]
        def add_compute_resource(resource)
          @compute_resources = [*compute_resources, one_of(ComputeResource, resource)].freeze
          self
        end

        # @param space [MemorySpace]
        # @return [self]
        def add_memory_space(space)
          @memory_spaces = [*memory_spaces, one_of(MemorySpace, space)].freeze
          self
        end

        # @return [Boolean] whether it came from {CUTopology.discover}, and so stands for a device of this process
        def discovered? = !hardware.nil?

        # @return [CUContext, nil] the device's primary context, or nil unless it is {#discovered?}
        def context = hardware&.primary_context

        # Makes the device's primary context current.
        #
        # @return [CUContext]
        # @raise [CUInvalidDeviceError] unless it is {#discovered?}
        def select
          return hardware.select if discovered?

          raise CUInvalidDeviceError, "this device is only a description; select one from CUTopology.discover"
        end

        # @return [String]
        def inspect = "#<#{[Internal.short_name(self.class), type.inspect, id, name&.inspect].compact.join(" ")}>"

        private

        attr_accessor :hardware

        # Never so for a device that was read, since HiCR drops the identifier when it writes a topology again.
        def lacks_id? = @lacks_id

        def read(source)
          source.string("Type")
          source.whole_number("Device Identifier", optional: true)
          @compute_resources = source.list("Compute Resources", ComputeResource)
          @memory_spaces = source.list("Memory Spaces", MemorySpace)
          @fields = source.to_h
        end

        def lists = { "Compute Resources" => compute_resources, "Memory Spaces" => memory_spaces }

        # Another writer may use the same key for something else, which is no error.
        def detail(key, kind) = self[key].then { |value| value if value.is_a?(kind) }
      end
    end
  end
end
