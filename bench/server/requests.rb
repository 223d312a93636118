# frozen_string_literal: true

require_relative "heavy_requests"
require_relative "steps"

module Server
  # One thread's requests. Each works on a number of its own and checks the result. Most leave garbage.
  class Requests
    include SGC::CU
    include Steps
    include HeavyRequests

    # How often each comes, in a thousand.
    MIX = {
      numbers: 400, temporary: 300, transfer: 40, cache_key: 40, timed_out: 50, capture: 60, interrupted_capture: 20,
      own_stream: 60, library: 22, burst: 3, pinned: 2, plain_memory: 2, host_fill: 1
    }.freeze
    DRAW = MIX.flat_map { |kind, share| [kind] * share }.freeze

    # With one array of at most `largest` bytes for each thread, half of the room is always free or garbage.
    def initialize(machine, watch, seed:, largest:)
      @machine = machine
      @watch = watch
      @random = Random.new(seed)
      @largest = largest
      @download = "\1".b * machine.payload.bytesize
    end

    # Serves one request, and gives its kind.
    def serve
      @kind = DRAW.sample(random: @random)
      @token = @random.rand(1 << 20)
      step("between its steps") { CUStreamContext.local(0).with { __send__(@kind) } }
      @kind
    ensure
      io
    end

    private

    def numbers
      values = Array.new(@random.rand(1..1000)) { |index| @token + index }
      array = step("from") { CUDeviceArray.from(:int, values) }
      added = add(array, 7)
      io
      expect(step("to_a") { array.to_a }, values.map { |value| value + added })
      step("free") { array.free } if @token.even?
    end

    def temporary
      array = step("new") { CUDeviceArray.new(:int, @random.rand(1..(@largest / 4))) }
      step("write") { array[0] = array[-1] = @token }
      io
      expect(step("read") { [array.first, array.last] }, [@token, @token])
    end

    def transfer
      array = step("upload") { CUDeviceArray.from(:int, @machine.payload) }
      step("download") { array.read(into: @download) }
      expect(@download == @machine.payload, true)
      step("free") { array.free }
    end

    # The String becomes a key while other threads wait to upload it.
    def cache_key
      expect(step("Hash#[]=") { { @machine.query => @token } }.values, [@token])
      add(filled, 1, after: 0.005)
      array = step("upload") { CUDeviceArray.from(:uint8, @machine.query) }
      expect(step("read") { array.last }, @machine.query.getbyte(-1))
    end

    def timed_out
      array = filled
      added = add(array, 1, after: @random.rand(0.005..0.03))
      limit = @random.rand(0.001..0.01)
      step("Timeout") { giving_up { Timeout.timeout(limit) { array.to_a } } }
      step("synchronize") { giving_up { CUStream.current.synchronize(timeout: limit) } }
      expect_all(array, @token + added)
    end

    def capture
      array = filled(0)
      added = nil
      graph = step("capture") do
        CUGraph.capture do
          array.fill(@token)
          io if @token % 4 == 1
          added = add(array, 3)
        end
      end
      step("replay") { graph.launch }
      expect_all(array, @token + added)
    end

    def interrupted_capture
      array = filled(0)
      graph = step("capture") { CUGraph.capture { array.fill(1) } }
      giving_up { Timeout.timeout(0.002) { loop { step("update") { graph.update { array.fill(2) && Thread.pass } } } } }
      step("update") { graph.update { array.fill(@token) } }
      step("replay") { graph.launch }
      expect_all(array, @token)
    end

    def own_stream
      array, added = step("create") { CUStreamContext.create(0) { filled.then { [_1, add(_1, 5)] } } }
      expect_all(array, @token + added)
    end

    # The handle has a stream of its own, so only the gem's ordering makes it wait for the kernel.
    def library
      return numbers unless @machine.blas

      side = Machine::SIDE
      a, c = step("zeros") { Array.new(2) { CUDeviceArray.zeros(:float, side * side) } }
      value = (@token % 100) + 1
      step("launch") { @machine.set(a, value, after: 0.002) }
      step("gemm") { @machine.blas.gemm(a, a, c, m: side, n: side, k: side) }
      expect_all(c, side * value * value)
    end
  end
end
