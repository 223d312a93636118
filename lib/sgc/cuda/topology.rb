# frozen_string_literal: true

require_relative "topology/device"
require_relative "topology/document"

module SGC
  module CU
    # A description of hardware in plain values, for schedulers and reports. It reads and writes HiCR's JSON, and
    # keeps whatever it does not understand. Only {.discover} needs a driver.
    #
    # @example Describe this machine, and add it to a cluster's file
    #   cluster = CUTopology.from_json(File.read("cluster.json"))
    #   File.write("cluster.json", JSON.pretty_generate(cluster.merge(CUTopology.discover)))
    class CUTopology
      include Internal::Topology::Record

      # The version of the JSON format that this gem writes, and the newest that it reads.
      FORMAT_VERSION = 1

      # Describes this machine's CUDA devices. It creates no context.
      #
      # @return [CUTopology]
      def self.discover = new(devices: CUDevice.all.map { |device| Device.__send__(:discover, device) })

      # @param text [String] JSON of at most 16 MiB and 32 levels
      # @return [CUTopology]
      # @raise [ArgumentError] if the text is no topology; the message gives the path to the fault
      def self.from_json(text) = restore(Internal::Topology::Document.parse(text))

      # @return [Array<Device>] frozen
      attr_reader :devices

      # @param devices [Array<Device>] copied; a CUDA device from {Device#initialize} needs an id
      # @param metadata [Object] anything that JSON can hold
      # @param extra [Hash] further keys for the JSON
      # @raise [ArgumentError] if a value has no place in the format
      def initialize(devices: [], metadata: nil, extra: {})
        read(build({ "Format Version" => FORMAT_VERSION, "Devices" => [], "Metadata" => metadata }, extra))
        self.devices = list_of(Device, devices, "devices").map(&:dup)
      end

      # @return [Object, nil] the frozen value of the `Metadata` key
      def metadata = self["Metadata"]

      # A new topology with this one's devices and then the other's. Where both have metadata, two Hashes are merged;
      # in any other clash, of metadata or of a further key, the other's value wins.
      #
      # @param other [CUTopology]
      # @return [CUTopology]
      def merge(other)
        raise TypeError, "expected a CUTopology to merge, got #{other.class}" unless other.is_a?(CUTopology)

        merged = fields.merge(other.fields) do |key, ours, theirs|
          key == "Metadata" ? merge_metadata(ours, theirs) : theirs
        end
        dup.tap { |copy| copy.replace(merged, devices + other.devices) }
      end

      # @return [String]
      def inspect = "#<#{Internal.short_name(self.class)} #{Internal.list(devices.map { _1.name || _1.type }, 3)}>"

      protected

      def replace(fields, devices)
        @fields = fields.freeze
        self.devices = devices.map(&:dup)
      end

      private

      def read(source)
        # First, since a newer format may lay out everything else differently.
        version = source.whole_number("Format Version", optional: true)
        unless version.nil? || version.between?(1, FORMAT_VERSION)
          source.refuse("Format Version", "is #{version}, but this sgc-cuda reads only version #{FORMAT_VERSION}")
        end
        self.devices = source.list("Devices", Device)
        @fields = source.to_h
      end

      def devices=(devices)
        index = devices.index { |device| device.__send__(:lacks_id?) }
        path = ["Devices", index, "Device Identifier"]
        Internal::Topology::Values.refuse(path, "is missing, and a new CUDA device needs one") if index
        @devices = devices.freeze
      end

      def lists = { "Devices" => devices }

      def merge_metadata(ours, theirs)
        return ours.merge(theirs).freeze if ours.is_a?(Hash) && theirs.is_a?(Hash)

        theirs.nil? ? ours : theirs
      end
    end
  end
end
