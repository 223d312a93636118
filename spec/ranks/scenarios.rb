# frozen_string_literal: true

# Runs one scenario on two ranks, and prints a line of JSON for each. The ranks are threads on the simulated driver.
# On a GPU they are processes, which a launcher starts, and which share it as if they were on two machines.

require "json"
require_relative "../../lib/sgc/cuda"
include SGC::CU # rubocop:disable Style/MixinUsage

# What each rank does. Its value is what it reports.
class Scenarios
  def initialize(world)
    @world = world
    @rank = world.rank
  end

  def operations = { reductions:, targets:, types:, movements:, pairs:, tensors:, ordering:, graph: }

  def sum = world.all_reduce(own).to_a

  # Rank 1 takes part once, and then no more.
  def desertion(how)
    world.all_reduce(own).to_a
    return leave(how) if rank == 1

    CUStream.create(:NON_BLOCKING) { |stream| stream.with { failure { world.all_reduce(own).to_a } } }
  end

  def absence = rank == 1 ? leave("sleep") : failure { world.all_reduce(own).to_a }

  def desertion_of_graph
    data = world.all_reduce(own)
    graph = CUGraph.capture { world.all_reduce(data) }
    CUContext.synchronize
    return leave("sleep") if rank == 1

    outcome = failure { graph.launch && CUContext.synchronize }
    outcome.merge(replay: error_of { graph.launch })
  end

  private

  attr_reader :world, :rank

  def own(type = :int) = CUDeviceArray.from(type, [[1, 2, 3, 4], [5, 0, 7, 2]][rank])

  def reduced(data, ...) = world.all_reduce(data, ...).to_a

  def reductions = { all: %i[sum product max min].map { reduced(own, _1) }, mean: reduced(own(:float), :mean) }

  def targets
    { root: world.reduce(own, root: 1).to_a, scattered: world.reduce_scatter(own, :max).to_a,
      apart: own.then { |data| [reduced(data, into: own), data.to_a] } }
  end

  def types
    numbers = %i[int8 uint8 uint32 int64 uint64 half bfloat16 double].map { reduced(own(_1)).map(&:to_i) }
    { numbers: numbers.uniq, complex: reduced(CUDeviceArray.from(:complex64, [Complex(rank, 2)])).first.rect,
      any: reduced(CUDeviceArray.from(:bool, [rank == 1, false]), :max), empty: reduced(CUDeviceArray.new(:int, 0)) }
  end

  def movements
    whole = CUDeviceArray.fill(:int16, 2, rank + 1)
    { broadcast: world.broadcast(own(:int16), root: 1), gathered: world.all_gather(own),
      in_place: world.all_gather(whole[rank, 1], into: whole) }.transform_values(&:to_a)
  end

  def pairs = CUCommunicator.group { world.send_to(1 - rank, own) && world.receive_from(1 - rank, own) }.to_a

  def tensors = [world.all_gather(own.reshape(1, 4)).to_a, world.reduce_scatter(own.reshape(2, 2)).to_a]

  # The data is written just before, and freed just after.
  def ordering
    CUStream.create(:NON_BLOCKING) do |stream|
      stream.with do
        data = CUDeviceArray.fill(:int, 1 << 16, rank + 1)
        world.all_reduce(data, into: CUDeviceArray.new(:int, data.size)).tap { data.free }.to_a.uniq
      end
    end
  end

  def graph
    data = own
    doubling = CUGraph.capture { world.all_reduce(data) && world.barrier }
    3.times { doubling.launch }
    data.to_a.tap { doubling.destroy }
  end

  def leave(how)
    Process.kill(:KILL, Process.pid) if how == "kill"
    sleep(TIMEOUT * 1.5) if how == "sleep"
    world.abort
  end

  def failure(&)
    started = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    { error: error_of(&), timeouts: (Process.clock_gettime(Process::CLOCK_MONOTONIC) - started) / TIMEOUT,
      ended: world.destroyed?, next: error_of { world.barrier }, healthy: own.to_a.size == 4 }
  end

  def error_of
    yield && nil
  rescue CUCommunicationError => e
    e.message
  end
end

TIMEOUT = Float(ARGV.shift)

def play(world) = $stdout.write("#{JSON.generate([world.rank, Scenarios.new(world).public_send(*ARGV)])}\n")

$stdout.sync = true
if SGC::CU.simulated?
  id = CUCommunicator.unique_id
  ranks = CUDevice.all.map do |device|
    Thread.new(device.ordinal) do |rank|
      device.select
      CUCommunicator.create(id, rank:, size: 2, timeout: TIMEOUT) { |world| play(world) }
    end
  end
  ranks.each(&:join)
else
  ENV.update("NCCL_HOSTID" => "rank#{Process.pid}", "NCCL_SOCKET_IFNAME" => "lo", "NCCL_IB_DISABLE" => "1")
  # The ranks start together, whatever their contexts take.
  CUDevice.get(0).select
  CUCommunicator.join(timeout: TIMEOUT) { play(_1) }
end
