# frozen_string_literal: true

module SGC
  module CU
    # The driver's stream-ordered allocator, from which device arrays come.
    #
    # @example
    #   pool = CUMemoryPool.create(0, keep: 64 << 20)
    #   CUDeviceArray.new(:float, 1000, allocator: pool)
    #   pool.stats[:used] # => 4000
    class CUMemoryPool
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUMemoryPool.create"

      class << self
        # @param device [CUDevice, Integer, nil] by default the current one
        # @return [CUMemoryPool] the pool that arrays use unless told otherwise; it keeps all that it has reserved
        def default(device = nil) = native_default(Internal.device(device))

        # With a block, the pool is destroyed afterwards.
        #
        # @param device [CUDevice, Integer, nil] by default the current one
        # @param keep [Integer, nil] the bytes that it holds back from the system at each `synchronize`; nil is all
        # @yieldparam pool [CUMemoryPool]
        # @return [CUMemoryPool, Object] the pool, or the block's value
        def create(device = nil, keep: nil, &block) = native_create(Internal.device(device), keep, &block)
      end

      # @!method device
      #   @return [CUDevice]
      # @!method destroy
      #   Its arrays stay valid; its memory goes back when the last of them has been collected.
      #   @return [nil]
      # @!method destroyed?
      #   @return [Boolean]

      # @return [Hash{Symbol => Integer}] bytes `:used` by arrays and `:reserved` from the system, and the highest of
      #   each, `:peak_used` and `:peak_reserved`
      def stats = %i[used reserved peak_used peak_reserved].zip(native_stats).to_h

      # Waits for the device, then gives unused memory back to the system.
      #
      # @param keep [Integer] bytes to stay reserved
      # @return [self]
      def trim(keep = 0) = tap { native_trim(keep) }

      private

      def identity = native_default? ? device : super

      def details
        usage = destroyed? ? "destroyed" : stats.first(2).map { |name, n| "#{name}=#{Internal::Units.bytes(n)}" }
        [("default" if native_default?), "device=#{device.ordinal}", *usage]
      end
    end
  end
end
