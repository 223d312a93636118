# frozen_string_literal: true

require "sgc/cuda"

# The parts of bench/server_soak.rb.
module Server
  MIB = 1 << 20

  def self.now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  # What a server sets up as it starts, and the kernels that its requests launch.
  class Machine
    include SGC::CU

    BUSY_SECONDS = 0.02
    BUSY_DEPTH = 3
    SIDE = 16

    # `room` is the device memory left to requests. `payload` and `query` are Strings that all of them share.
    attr_reader :room, :payload, :query, :blas, :idle_moments

    def self.create = new((SGC::CU.simulated? ? 400 : 4096) * MIB)

    def initialize(room)
      CUDevice.get(0).select
      @add, @set = load_kernels
      @room = room
      @payload, @query = [4 * MIB, MIB / 4].map { |bytes| Random.new(1).bytes(bytes) }
      @idle_moments = 0
      warm_up
      @weights = CUDeviceArray.new(:uint8, CUMemory.mem_info[:free] - room)
      # An application's own objects, which make collections as rare as they are in one.
      @heap = Array.new(300_000) { Object.new }
    end

    # Queues a kernel on the current stream. Gives what it will have added to each element.
    def add(array, amount, after: 0)
      @add.call(array, array.size, amount, (after * 1e9).round, grid: 1, block: 128)
      amount
    end

    def set(array, value, after: 0) = @set.call(array, array.size, value, (after * 1e9).round, grid: 1, block: 128)

    # Keeps kernels queued on the current stream for as long as the block is true.
    def keep_busy
      counter = CUDeviceArray.zeros(:int, 1)
      events = Array.new(BUSY_DEPTH) { add(counter, 1, after: BUSY_SECONDS) && CUEvent.create.record }
      events.cycle do |event|
        break unless yield

        event.synchronize
        @idle_moments += 1 if CUStream.current.query
        add(counter, 1, after: BUSY_SECONDS) && event.record
      end
    end

    private

    def load_kernels = CUModule.compile_file("#{__dir__}/kernels.cu").then { [_1.function("add"), _1.function("set")] }

    # The first call of a cuBLAS routine may hold the GVL, as the guarantees say.
    def warm_up
      return unless SGC::CU.simulated? || SGC::CU.libraries[:cublas]

      @blas = CUBlas.new(CUStream.create(:NON_BLOCKING))
      @blas.gemm(*Array.new(3) { CUDeviceArray.zeros(:float, SIDE * SIDE) }, m: SIDE, n: SIDE, k: SIDE).to_a
    end
  end
end
