# frozen_string_literal: true

require_relative "communicator/launcher"
require_relative "communicator/rendezvous"
require_relative "communicator/operands"

module SGC
  module CU
    # One rank among several that compute together, through NCCL. Each has a GPU, in this process or another.
    #
    # Every rank must make the same calls in the same order. A call takes device arrays and contiguous tensors, and
    # queues its work on the current stream. If another rank is dead or absent, the call or the stream's next wait
    # raises {CUCommunicationError} within the timeout, and the communicator has ended.
    #
    # @example
    #   CUCommunicator.join do |world|
    #     world.all_reduce(CUDeviceArray.fill(:int, 1, world.rank), :sum).to_a
    #   end
    class CUCommunicator
      include Internal::Handle
      include Internal::SoleOwner
      extend Internal::NoConstructor

      made_by "CUCommunicator.join"

      Native = Internal::Native
      Operands = Internal::Ranks::Operands
      GROUP = :__sgc_cuda_group
      CLOSE_GROUP = ->(_calls) { Thread.current[GROUP] = nil }
      private_constant :Native, :Operands, :GROUP, :CLOSE_GROUP

      class << self
        # Meets the other ranks, and selects this one's device. What is left out comes from the variables of
        # `sgc-cuda run`, torchrun, mpirun or srun. With no launcher, it is a world of one.
        #
        # @param rank [Integer, nil]
        # @param size [Integer, nil]
        # @param address [String, nil] `"host"` or `"host:port"`, where rank 0 listens; by default on loopback
        # @param device [CUDevice, Integer, nil]
        # @param timeout [Numeric] the seconds to wait for the other ranks, now and in each later call
        # @yieldparam world [CUCommunicator] which is then destroyed, or aborted if the block raises
        # @return [CUCommunicator, Object] the communicator, or the block's value
        def join(rank: nil, size: nil, address: nil, device: nil, timeout: 60, &block)
          place = Internal::Ranks::Launcher.new(rank:, size:, address:, device:)
          context = place.device.primary_context
          id = Internal::Ranks::Rendezvous.share(place, Operands.timeout(timeout)) { unique_id }
          options = { rank: place.rank, size: place.size, timeout: }
          return context.with { create(id, **options, &block) } if block

          context.with { create(id, **options) }.tap { CUContext.current = context }
        end

        # @return [String] 128 bytes for {.create}. This process must go on until all the ranks have joined.
        def unique_id = Native::Rank.unique_id

        # Meets the other ranks that have the id, in the current context, which must be a primary one.
        #
        # @param id [String] from {.unique_id}
        # @param rank [Integer]
        # @param size [Integer]
        # @param timeout (see .join)
        # @yieldparam (see .join)
        # @return (see .join)
        def create(id, rank:, size:, timeout: 60)
          Operands.check_rank(rank, size)
          start = -> { new(Internal.check_type(id, String, "the id"), rank, size, Operands.timeout(timeout)) }
          return start.call unless block_given?

          Internal.bracket(start, method(:discard)) { |world| unless_failed(-> { world.destroy }) { yield world } }
        end

        # Queues the block's calls together at its end, so that none waits for another. Sends and receives that cross
        # need it, and so does one thread that calls for several devices. If the block raises, none is queued.
        #
        # @return [Object] the block's value
        def group
          return yield if Thread.current[GROUP]

          calls = []
          unless_failed(-> { Native::Call.exchange(calls) }) do
            Internal.bracket(-> { Thread.current[GROUP] = calls }, CLOSE_GROUP) { |_| yield }
          end
        end

        private

        # Destroying it keeps later waits from raising the abort.
        def discard(world)
          world.abort
          world.destroy
        rescue CUCommunicationError
          nil
        end

        # `return`, `break` and `throw` are no failures.
        def unless_failed(conclude)
          yield
        rescue Exception # rubocop:disable Lint/RescueException
          failed = true
          raise
        ensure
          conclude.call unless failed || Thread.current.status == "aborting"
        end

        # Each waits for the others, so each needs a thread.
        def for_devices(devices, timeout)
          id = unique_id
          threads = devices.each_with_index.map do |device, rank|
            Thread.new do
              Thread.current.report_on_exception = false
              device.primary_context.with { create(id, rank:, size: devices.size, timeout:) }
            end
          end
          threads.map(&:value)
        ensure
          threads&.each(&:kill)
        end
      end

      # @return [Integer] from 0 to `size - 1`
      attr_reader :rank
      # @return [Integer] the number of ranks
      attr_reader :size
      # @return [CUContext]
      attr_reader :context

      def initialize(id, rank, size, timeout)
        @native = Native::Rank.create(id, rank, size, timeout)
        @rank = rank
        @size = size
        @context = CUContext.current.device.primary_context
      end

      # @return [CUDevice]
      def device = context.device

      # Combines the ranks' data, element by element, for all of them.
      #
      # @param data [CUDeviceArray, CUTensor]
      # @param reduction [:sum, :product, :max, :min, :mean]
      # @param into [CUDeviceArray, CUTensor] of the same type and size
      # @return [CUDeviceArray, CUTensor] `into`
      def all_reduce(data, reduction = :sum, into: data) = queue("all_reduce", data, into, 0, [reduction])

      # The same for the root alone. The others' `into` stays as it is.
      #
      # @param (see #all_reduce)
      # @param root [Integer]
      # @return (see #all_reduce)
      def reduce(data, reduction = :sum, root: 0, into: data) = queue("reduce", data, into, root, [reduction])

      # Gives every rank the root's data.
      #
      # @param (see #reduce)
      # @return (see #all_reduce)
      def broadcast(data, root: 0, into: data) = queue("broadcast", data, into, root)

      # Gives every rank the data of all, in the order of the ranks.
      #
      # @param data [CUDeviceArray, CUTensor]
      # @param into [CUDeviceArray, CUTensor, nil] {#size} times as large. `data` may be this rank's part of it.
      # @return [CUDeviceArray, CUTensor] `into`, or a new one that is longer in its first dimension
      def all_gather(data, into: nil) = queue("all_gather", data, into || Operands.resized(data, size, context), 0)

      # Combines as {#all_reduce} does, and gives each rank its own part of the result.
      #
      # @param (see #all_reduce)
      # @return [CUDeviceArray, CUTensor] `into`, or a new one that is shorter in its first dimension
      def reduce_scatter(data, reduction = :sum, into: nil)
        queue("reduce_scatter", data, into || Operands.resized(data, Rational(1, size), context), 0, [reduction])
      end

      # The stream goes on only when the peer has called {#receive_from}.
      #
      # @param peer [Integer]
      # @param data [CUDeviceArray, CUTensor]
      # @return [CUDeviceArray, CUTensor] `data`
      def send_to(peer, data) = queue("send_to", data, data, peer)

      # @param peer [Integer]
      # @param into [CUDeviceArray, CUTensor] of the type and size that the peer sends
      # @return (see #all_reduce)
      def receive_from(peer, into) = queue("receive_from", into, into, peer)

      # Waits until every rank's stream has come this far. In a capture, it only orders the graphs.
      #
      # @return [nil]
      def barrier
        raise ArgumentError, "a barrier cannot wait inside a group" if Thread.current[GROUP]

        Internal.inside(context) do
          all_reduce(@token ||= Internal::Blocks.outside_capture { CUDeviceArray.zeros(:uint8, 1) })
          Native.wait_for_stream unless Native.capturing?
        end
        nil
      end

      # Lets its queued calls finish, and ends it. It raises a failure that nothing has yet, and later waits do not.
      #
      # @return [nil]
      def destroy = @native.destroy

      # Ends it at once. The results of unfinished calls are undefined, here and on the other ranks.
      #
      # @return [nil]
      def abort = @native.abort("it was aborted")

      # @return [Boolean] whether it has been destroyed or aborted, or has failed
      def destroyed? = @native.ended?

      private

      # `reduction` is a list of one, or nil.
      def queue(name, data, into, other, reduction = nil)
        Operands.check(data, into)
        Operands.check_other(other, size)
        how = reduction ? Operands.reduction(reduction.first, data.type) : [nil, nil]
        call = Internal.inside(context) { @native.call(name, data, into, other, *how) }
        (group = Thread.current[GROUP]) ? group << call : Native::Call.exchange([call])
        into
      end

      def details = ["rank #{rank} of #{size}", "device=#{device.ordinal}", *("destroyed" if destroyed?)]
    end
  end
end
