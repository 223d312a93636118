# frozen_string_literal: true

RSpec.describe "Sharing between processes" do
  include Guarantees

  def start_peer
    IO.popen([RbConfig.ruby, "-I#{Subprocess::ROOT}/lib", "#{__dir__}/../support/scripts/peer_process.rb"], "r+")
  end

  # The value of the code in another process, or the text of its error.
  def there(code, peer = peers[:usual] ||= start_peer) = peer.puts(code) || JSON.parse(peer.readline).first

  def shareable(values) = CUDeviceArray.from(:int, values, memory: :shareable).tap { owned << _1 }

  let(:owned) { [] }

  # A process takes long to start on a GPU, so the examples share one.
  peers = {}
  define_method(:peers) { peers }
  after(:context) { peers.delete(:usual)&.close } # rubocop:disable RSpec/BeforeAfterAll

  after { owned.each(&:free) }

  describe "an array" do
    it "is the same memory in another process, both ways" do
      array = shareable([1, 2, 3])
      expect(array.share).to match(/\A[\w.-]+\z/).and eq(array.share)

      expect(there("a = CUDeviceArray.open('#{array.share}'); [a.type, a.to_a]")).to eq(["int", [1, 2, 3]])
      there("a[1] = 20; CUContext.synchronize")
      kernels.function("store(int*, int)").call(array, 10, grid: 1, block: 1)
      expect([array.to_a, there("a.to_a.tap { a.free }")]).to eq([[10, 20, 3]] * 2)
    end

    it "is opened here for kernels, as often as wanted, and each is closed by itself" do
      token = there("b = CUDeviceArray.from(:float, [1, 2], memory: :shareable); b.share")
      first, second = Array.new(2) { CUDeviceArray.open(token) }
      first.free
      kernels.function("saxpy").call(2, second, second, 2, threads: 2)

      expect([first.freed?, second.to_a, second.free]).to eq([true, [3, 6], nil])
      expect(there("b.to_a.tap { b.free }")).to eq([3, 6])
    end

    it "takes a fill with zeros that is large" do
      array = CUDeviceArray.fill(:int, 1 << 20, 7, memory: :shareable).tap { owned << _1 }
      token = array.share
      array.fill(0) && CUContext.synchronize

      expect(there("a = CUDeviceArray.open('#{token}'); a[500_000].tap { a.free }")).to eq(0)
    end

    it "keeps a view's offset, and may be empty" do
      tokens = [shareable(1..6)[2, 3], shareable([])].map(&:share)

      expect(there("#{tokens}.map { |it| a = CUDeviceArray.open(it); a.to_a.tap { a.free } }")).to eq([[3, 4, 5], []])
    end

    it "holds complex numbers, and structs through a view of their bytes" do
      pair = CUStruct.define(:Pair, first: :int, second: :int)
      owned << (complexes = CUDeviceArray.from(:complex64, [1i], memory: :shareable))
      owned << (pairs = CUDeviceArray.from(pair, [{ first: 1, second: 2 }], memory: :shareable))
      bytes = CUDeviceArray.open(CUDeviceArray.view(pairs, :uint8, pairs.nbytes).share)

      expect([CUDeviceArray.open(complexes.share).first, CUDeviceArray.view(bytes, pair, 1)[0].second]).to eq([1i, 2])
      expect { pairs.share }.to raise_error(TypeError, /view of :uint8/)
    end

    it "is opened by its owner too, and closing that leaves it alone" do
      array = CUDeviceArray.from(:int, [1, 2]).copy(memory: :shareable)
      opened, other = Array.new(2) { CUDeviceArray.open(array[1..].share) }
      opened.fill(5).free
      CUContext.synchronize
      expect(array.to_a).to eq([1, 5])

      array.free
      expect(other.to_a).to eq([5])
    end

    it "is shared only when the work queued on it is done" do
      array = shareable([1])
      stream = CUStream.create(:NON_BLOCKING)
      thread = held(stream) { stream.with { array.fill(9) } && waiter { array.share } }

      expect(there("a = CUDeviceArray.open('#{thread.value}'); a.to_a.tap { a.free }")).to eq([9])
    end

    it "is not collected once it is shared" do
      token = there("CUDeviceArray.from(:int, [4], memory: :shareable).share.tap { 3.times { GC.start } }")

      expect(CUDeviceArray.open(token).to_a).to eq([4])
    end

    it "takes no memory here, and is closed by the collector", :simulated do
      token = there("b = CUDeviceArray.new(:uint8, 16 << 20, memory: :shareable); b.share")
      settle
      state = -> { [device.mem_info[:free], census(:device_allocations)] }
      before = state.call
      during = sole_survivor { CUDeviceArray.open(token).then { state.call } }

      expect([during, census(:device_allocations)]).to eq([[before.first, before.last + 1], before.last])
    end
  end

  describe "a tensor" do
    let(:tensor) { CUTensor.from(:half, [[1, 2, 3], [4, 5, 6]], memory: :shareable).tap { owned << _1 } }

    it "keeps its type, shape and strides" do
      tokens = [tensor, tensor.transpose[1..], tensor.flatten].map(&:share)

      expect(there("#{tokens}.map { |it| t = CUTensor.open(it); [t.type, t.to_a].tap { t.free } }"))
        .to eq([["half", [[1, 2, 3], [4, 5, 6]]], ["half", [[2, 5], [3, 6]]], ["half", [1, 2, 3, 4, 5, 6]]])
    end

    it "opens as an array only if it is contiguous" do
      expect(CUDeviceArray.open(tensor[1].share).to_a).to eq([4, 5, 6])
      expect { CUDeviceArray.open(tensor.transpose.share) }.to raise_error(ArgumentError, /CUTensor.open/)
    end
  end

  describe "an event" do
    let(:event) { CUEvent.create(:INTERPROCESS, :DISABLE_TIMING) }

    after { event.destroy }

    it "orders another process's work after this one's" do
      array = shareable([0])
      stream = CUStream.create(:NON_BLOCKING)
      there("a = CUDeviceArray.open('#{array.share}'); e = CUEvent.open('#{event.share}'); a.first")
      held(stream) do
        stream.with { array.fill(8) && event.record }
        expect(there("CUStream.wait_event(e); [e.query, CUStream.current.query]")).to eq([false, false])
      end

      expect(there("[a.first, e.synchronize.query].tap { a.free || e.destroy }")).to eq([8, true])
    end

    it "is opened by its owner too, until that destroys it" do
      first, second = Array.new(2) { CUEvent.open(event.share) }
      first.record.destroy
      expect([event.synchronize.query, second.query, second.share]).to eq([true, true, event.share])

      there("e = CUEvent.open('#{event.share}'); nil")
      event.destroy
      expect { second.query }.to raise_error(CUInvalidHandleError, /gone/)
      expect(there("e.record")).to match(/CUInvalidHandleError.*event is gone/)
    end

    it "needs its flags, and its own opener" do
      expect { CUEvent.create.share }.to raise_error(CUInvalidValueError, /:INTERPROCESS/)
      expect { CUDeviceArray.open(event.share) }.to raise_error(CUInvalidValueError, /for CUEvent.open/)
      expect { CUEvent.open(shareable([1]).share) }.to raise_error(CUInvalidValueError, /for CUDeviceArray.open/)
    end
  end

  describe "bad input" do
    it "says what can be shared" do
      [{}, { allocator: :plain }, { memory: :managed }].each do |options|
        expect { CUDeviceArray.new(:int, 1, **options).share }.to raise_error(CUInvalidValueError, /:shareable.*pool/)
      end
      expect { CUDeviceArray.new(:int, 1, memory: :shareable, allocator: CUMemoryPool.default(device)) }
        .to raise_error(ArgumentError, /shareable memory cannot come from a pool/)
      expect { shareable([1]).tap(&:free).share }.to raise_error(CUInvalidValueError, /freed/)
    end

    it "refuses a token whose memory was freed, even if its address is in use again" do
      array = shareable([1])
      token = array.share
      array.free
      shareable([2]).share

      expect { CUDeviceArray.open(token) }.to raise_error(CUInvalidHandleError, /memory is gone/)
      expect(there("CUTensor.open('#{token}')")).to match(/CUInvalidHandleError.*memory is gone/)
    end

    it "refuses a token whose context was destroyed" do
      token = CUContext.create(device) { CUDeviceArray.zeros(:int, 1, memory: :shareable).share }

      expect(there("CUDeviceArray.open('#{token}')")).to match(/memory is gone/)
    end

    it "refuses a token whose owner was killed, though a child of that lives on" do
      owner = start_peer
      token = there("CUDeviceArray.zeros(:int, 1, memory: :shareable).share", owner)
      there("ready, tell = IO.pipe; fork { tell.close || ($stdin.read && exit!) }; tell.close; ready.read", owner)
      Process.kill(:KILL, owner.pid)
      Process.wait(owner.pid)

      expect { CUDeviceArray.open(token) }.to raise_error(CUInvalidHandleError, /memory is gone/)
      expect(shareable([3]).to_a).to eq([3])
    ensure
      owner.close
    end

    it "refuses another device than the current one", :simulated do
      token = there("CUDeviceArray.zeros(:int, 1, memory: :shareable).share")

      expect { CUDevice.get(1).primary_context.with { CUDeviceArray.open(token) } }
        .to raise_error(CUInvalidDeviceError, /on device 0, but the current context is on device 1/)
    end

    it "refuses all of it inside a capture" do
      array = shareable([1])
      token = array.share
      CUGraph.capture do
        [-> { array.share }, -> { CUDeviceArray.open(token) }, -> { CUDeviceArray.new(:int, 1, memory: :shareable) }]
          .each { expect(&_1).to raise_error(CUStreamCaptureUnsupportedError) }
      end
    end
  end

  describe "a token" do
    let(:tokens) { SGC.const_get(:Internal)::Token }
    let(:random) { Random.new(RSpec.configuration.seed) }

    it "is read in version 1 for good" do
      offer, offset, type, layout = tokens.read_memory("sgc-cuda.1.memory.#{"0f" * 88}.24.half.2x3.1x2.f47a2c07\n")

      expect([offer, offset, type, layout.shape, layout.strides]).to eq(["0f" * 88, 24, :half, [2, 3], [1, 2]])
    end

    it "gives back whatever was written" do
      200.times do
        shape = Array.new(random.rand(5)) { random.rand(1000) }
        fields = [random.bytes(88).unpack1("H*"), random.rand(1 << 62), %i[int bfloat16 uint8].sample(random:)]
        strides = shape.map { random.rand(1 << 40) }
        *read, layout = tokens.read_memory(tokens.write("memory", *fields, shape.join("x"), strides.join("x")))

        expect([read, layout.shape, layout.strides]).to eq([fields, shape, strides])
      end
    end

    it "is refused after any cut, or any change of a byte" do
      token = shareable([1, 2]).share.b
      changed = Array.new(token.size) { |at| token.dup.tap { _1.setbyte(at, _1.getbyte(at) ^ random.rand(1..255)) } }
      cut = (0...token.size).flat_map { [token[0, _1], token[0, _1] + token[(_1 + 1)..]] }

      (changed + cut).grep_v(/\Asgc-cuda\.[2-9]\./n).each do |damaged|
        expect { CUDeviceArray.open(damaged) }.to raise_error(CUInvalidValueError, /damaged/)
      end
    end

    it "raises for fields that are wrong, and for what is no token" do
      offer = "00" * 88
      [%w[0 int 2 1x1], %w[0 int 2], %w[00 int 2 1], %w[0 int 2x 1x]].each do |fields|
        expect { CUTensor.open(tokens.write("memory", offer, *fields)) }.to raise_error(CUInvalidValueError, /damaged/)
      end
      expect { CUTensor.open("sgc-cuda.2.more") }.to raise_error(CUNotSupportedError, /version 2.*newer/)
      expect { CUTensor.open("\xff".dup.force_encoding("UTF-16LE")) }.to raise_error(CUInvalidValueError, /no token/)
      expect { CUTensor.open(nil) }.to raise_error(TypeError, /token/)
    end
  end
end
