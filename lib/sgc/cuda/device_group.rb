# frozen_string_literal: true

module SGC
  module CU
    # Several devices under logical indices.
    #
    # @example
    #   group = CUDeviceGroup.all
    #   group.with(group.fastest) { CUDeviceArray.zeros(:float, 1024) }
    class CUDeviceGroup
      include Enumerable
      include Internal::Handle
      include Internal::SoleOwner

      # @return [CUDeviceGroup] one shared group of every device
      def self.all = @all || new(*CUDevice.all).then { |made| @all ||= made }

      # Enables peer access between all capable pairs, for good. No thread's current context changes.
      #
      # @param devices [Array<CUDevice, Integer>]
      # @raise [ArgumentError] for none, or a repeated one
      # @raise [CUInvalidDeviceError] for a missing one
      def initialize(*devices)
        @devices = distinct(devices.flatten).freeze
        @peers = @devices.map { |from| @devices.map { |to| from == to || connect(from, to) }.freeze }.freeze
      end

      # @return [Integer]
      def size = @devices.size

      # @param index [Integer]
      # @return [CUDevice]
      # @raise [IndexError] outside `0...size`
      def [](index) = @devices[checked(index)]

      # @yieldparam device [CUDevice]
      # @return [self, Enumerator]
      def each(&block) = block ? tap { @devices.each(&block) } : enum_for(:each) { size }

      # Selects the device's standard stream context for this thread.
      #
      # @param index [Integer]
      # @return [Integer] the index
      def activate(index) = index.tap { standard(index).select }

      # The same for a block.
      #
      # @param index [Integer]
      # @yieldparam stream_context [CUStreamContext]
      # @return [Object] the block's value
      def with(index, &) = standard(index).with(&)

      # @return [Integer, nil] nil when the current device is not in the group
      def active_index
        context = CUContext.current
        @devices.index(context.device) if context && !context.destroyed?
      end

      # @return [CUDevice, nil]
      def active_device = active_index&.then { |index| self[index] }

      # Stays put if the active device can reach that one, and otherwise activates it.
      #
      # @param index [Integer]
      # @return [Integer] the active index
      def activate_for_copy(index)
        active = active_index
        active && peer?(active, index) ? active : activate(index)
      end

      # @return [Boolean] whether the device at `a` can reach the one at `b`. A device reaches itself.
      def peer?(a, b) = @peers[checked(a)][checked(b)]

      # @return [Array<Array<Boolean>>] {#peer?} for every pair
      def peer_matrix = @peers

      # @return [Integer] the index with the most {CUDevice#peak_gflops}; the lowest wins a tie
      # @raise [CUNoDeviceError] if the compute mode of every device is `PROHIBITED`
      def fastest
        usable = (0...size).reject { |index| prohibited?(self[index]) }
        usable.max_by { |index| [self[index].peak_gflops, -index] } ||
          raise(CUNoDeviceError, "the compute mode of every device in the group is PROHIBITED")
      end

      # @param index [Integer] by default the active one
      # @return [CUBlas] of the device's standard stream context
      def blas(index = required_index) = standard(index).blas

      # @param index [Integer] by default the active one
      # @return [CUSparse] of the device's standard stream context
      def sparse(index = required_index) = standard(index).sparse

      # New ones at each call. A thread that calls for more than one needs {CUCommunicator.group}.
      #
      # @param timeout (see CUCommunicator.join)
      # @return [Array<CUCommunicator>] one for each device, whose rank is its index
      def communicators(timeout: 60) = CUCommunicator.__send__(:for_devices, @devices, timeout)

      # @return [String] one line for each device, with its memory in use
      def summary
        each_with_index.map do |device, index|
          "#{index}: #{device.name} (device #{device.ordinal}), #{usage(device)}"
        end.join("\n")
      end

      private

      def distinct(given)
        raise ArgumentError, "a group needs at least one device" if given.empty?
        raise TypeError, "expected a CUDevice or its ordinal, not nil" if given.include?(nil)

        devices = given.map { |device| Internal.device(device) }
        repeated = devices.find { |device| devices.count(device) > 1 }
        repeated ? raise(ArgumentError, "device #{repeated.ordinal} is repeated in the group") : devices
      end

      def usage(device)
        return "prohibited" if prohibited?(device)

        free, total = device.mem_info.values
        "#{Internal::Units.bytes(total - free)} of #{Internal::Units.bytes(total)} in use"
      end

      def prohibited?(device) = CUComputeMode[device.attribute(:COMPUTE_MODE)] == :PROHIBITED

      def connect(from, to)
        return false if prohibited?(from) || prohibited?(to) || !CUDevice.can_access_peer?(from, to)

        from.primary_context.enable_peer_access(to.primary_context)
        true
      rescue CUPeerAccessAlreadyEnabledError
        true
      rescue CUPeerAccessUnsupportedError, CUTooManyPeersError
        false
      end

      def standard(index) = CUStreamContext.standard(self[index])

      def checked(index)
        return index if Internal.check_type(index, Integer, "the index").between?(0, size - 1)

        raise IndexError, "index #{index} is outside the group's 0...#{size}"
      end

      def required_index
        active_index || raise(CUInvalidContextError, "no device of the group is active: call activate or give an index")
      end

      def identity = @devices

      def details = "devices=#{@devices.map(&:ordinal)}"
    end
  end
end
