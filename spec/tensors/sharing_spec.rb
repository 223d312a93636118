# frozen_string_literal: true

require "weakref"

RSpec.describe "Memory that is shared with other libraries" do
  let(:matrix) { CUTensor.from(:int, [[1, 2, 3], [4, 5, 6]]) }

  # What has been put off is released after a collection that frees something of the gem's.
  def collect = Array.new(10) { Buffer.new(:int, 1) }.clear.tap { GC.start }

  # A thread's stack is gone once it ends, so the collector finds no stale reference there.
  def apart(&) = CUContext.current.then { |context| Thread.new { context.with(&) }.value }

  def fiddle
    require "fiddle"
  rescue LoadError
    skip "Fiddle cannot be loaded"
  end

  describe "CUTensor.wrap" do
    let(:memory) { CUDeviceArray.ascending(:int, 1 << 20, allocator: :plain) }

    it "shows the memory with any strides, and copies nothing" do
      tensor = CUTensor.wrap(memory.address + 4, :int, [2, 1, 3], strides: [0, -7, 2])
      CUTensor.wrap(memory.address, :int, [2, 2])[1, 1] = 9

      expect([tensor.to_a, memory.first(4)]).to eq([[[[1, 9, 5]]] * 2, [0, 1, 2, 9]])
      expect(CUTensor.wrap(0, :int, [0, 2]).to_a).to eq([])
    end

    it "checks the range with the driver" do
      elsewhere = CUContext.create(device)
      theirs = CUDevice.malloc(4).address
      CUContext.pop_current
      pinned = Buffer.new(:int, 1, pinned: true)

      { [memory.address + 4, [1 << 20]] => /out of bounds/, [4096, [1]] => /no memory that CUDA knows/,
        [memory.address + 1, [1]] => /not aligned/, [native.address_of(pinned), [1]] => /host memory/,
        [theirs, [1]] => /another context/ }.each do |(address, shape), cause|
        expect { CUTensor.wrap(address, :int, shape) }.to raise_error(CUStandardError, cause)
      end
      { [1 << 20] => CUInvalidValueError, [-1] => ArgumentError, [1, 1] => ArgumentError, [1.0] => TypeError }
        .each { |strides, error| expect { CUTensor.wrap(memory.address, :int, [2], strides:) }.to raise_error(error) }
    ensure
      elsewhere.destroy
    end

    it "refuses another device's memory", :simulated do
      address = memory.address

      expect { CUDevice.get(1).primary_context.with { CUTensor.wrap(address, :int, [1]) } }
        .to raise_error(CUInvalidDeviceError, /on device 0/)
    end

    it "keeps the owner for a view, and then for queued work" do
      held = []
      address = memory.address
      owner = apart do
        WeakRef.new(Object.new.tap { held << CUTensor.wrap(address, :int, [2, 2], owner: _1)[1] })
      end
      # Asking leaves the object's address on the stack.
      is_alive = -> { apart { owner.weakref_alive? || false } }
      collect
      expect(is_alive.call).to be(true)

      CUStream.create(:NON_BLOCKING) do |stream|
        busy(stream) do
          apart { stream.with { held.pop.fill(7) && nil } }
          3.times { collect }
          expect(is_alive.call).to be(true)
        end
      end
      eventually { collect && !is_alive.call }
      expect(memory.first(4)).to eq([0, 1, 7, 7])
    end
  end

  describe "DLPack" do
    let(:layout) { "L2 Q Q Q Q l2 l C C S Q Q Q" }
    let(:names) do
      %i[major minor manager deleter flags data device_type device rank code bits lanes shape strides skip]
    end

    before { fiddle }

    def read(address) = names.zip(Fiddle::Pointer.new(address)[0, 80].unpack(layout)).to_h

    def change(address, **fields)
      address.tap { Fiddle::Pointer.new(address)[0, 80] = read(address).merge(fields).values.pack(layout) }
    end

    def delete(address)
      Fiddle::Function.new(read(address)[:deleter], [Fiddle::TYPE_VOIDP], Fiddle::TYPE_VOID).call(address)
    end

    it "describes a view as dlpack.h lays it out" do
      address = matrix[0.., 1..].transpose.to_dlpack
      fields = read(address)

      expect(fields).to include(major: 1, flags: 0, data: matrix.address + 4, device_type: 2, device: 0, rank: 2,
                                code: 0, bits: 32, lanes: 1, skip: 0)
      expect(fields.values_at(:shape, :strides).map { Fiddle::Pointer.new(_1)[0, 16].unpack("q2") })
        .to eq([[2, 2], [1, 3]])
      delete(address)
    end

    it "carries every type, and any rank" do
      { bool: 6, bfloat16: 4, half: 2, float: 2, double: 2, int8: 0, int64: 0, uint16: 1 }.each do |type, code|
        [[], [0], [2, 1, 2]].each do |shape|
          address = (tensor = CUTensor.zeros(type, shape)).to_dlpack
          expect(read(address)).to include(code:)
          expect(CUTensor.from_dlpack(address)).to eq(tensor)
        end
      end
    end

    it "follows a byte offset, and takes missing strides as row-major" do
      address = change(matrix[0.., 1..].to_dlpack, data: matrix.address, skip: 8, strides: 0)

      expect(CUTensor.from_dlpack(address).to_a).to eq([[3, 4], [5, 6]])
    end

    it "refuses what it cannot show, and leaves that to the caller" do
      address = matrix.to_dlpack
      whole = read(address)
      { { major: 2 } => /version reads 2.0/, { device_type: 1 } => /not in CUDA memory/, { flags: 1 } => /read-only/,
        { rank: -1 } => /-1 dimensions/, { code: 5 } => /no element type/, { lanes: 4 } => /4 lanes/,
        { data: 4096 } => /no memory that CUDA knows/ }.each do |fields, cause|
        expect { CUTensor.from_dlpack(change(address, **whole, **fields)) }.to raise_error(cause)
      end
      expect { CUTensor.from_dlpack(0) }.to raise_error(ArgumentError, /no DLPack tensor/)
      collect

      expect(CUTensor.from_dlpack(change(address, **whole))).to eq(matrix)
    end

    it "keeps lent memory, though it is freed, until a deleter on another thread says so" do
      CUMemoryPool.create do |pool|
        tensor = CUTensor.from(:int, [1, 2], allocator: pool)
        borrowed = CUTensor.from_dlpack(tensor.to_dlpack)
        tensor.free
        collect
        expect([borrowed.to_a, pool.stats[:used]]).to match([[1, 2], be_positive])

        2.times { borrowed.free }
        eventually { collect && pool.stats[:used].zero? }
      end
    end

    it "makes the consumer's stream wait for the work queued on the tensor" do
      producer, consumer = Array.new(2) { CUStream.create(:NON_BLOCKING) }
      matrix.to_a
      busy(producer) do
        producer.with { matrix.fill(0) }
        delete(matrix.to_dlpack(stream: consumer))
        expect(consumer.query).to be(false)
      end
    end
  end

  describe "with Python in the same process" do
    include Python

    before { fiddle }

    def exchange(library)
      found = python(<<~PYTHON, chdir: __dir__)
        import importlib.util, os, sys, sysconfig
        path = os.path.join(*map(sysconfig.get_config_var, ["LIBDIR", "INSTSONAME"]))
        usable = ".so" in path and os.path.exists(path) and importlib.util.find_spec("#{library}")
        print(json.dumps(usable and {"LIBPYTHON": path, "PYTHONHOME": sys.base_prefix, "PYTHONPATH": ":".join(sys.path)}))
      PYTHON
      skip "this Python has no shared library, or no #{library}" unless found
      result = ruby("#{__dir__}/../support/scripts/python_exchange.rb", env: { "LIBRARY" => library, **found })
      expect(result.status).to be_success, result.err
      JSON.parse(result.out, symbolize_names: true)
    end

    { "numpy" => [], "torch" => [:gpu], "cupy" => [:gpu] }.each do |library, tags|
      it "goes to #{library} and back, and is released by the last of them", *tags do
        own = library == "numpy" ? {} : { own: ["int32", [[9, 1, 2], [9, 4, 5]], 30] }

        expect(exchange(library)).to eq(seen: 1, changed: [[1, 2, 30], [4, 5, 60]], kept: true, released: true,
                                        back: [[2, 2], [1, 3], 4, [[0, 0], [30, 60]]], **own)
      end
    end
  end

  describe "a Buffer as a MemoryView" do
    before { fiddle }

    def available?(buffer) = native.memory_view?(buffer)

    it "shows its elements where they are" do
      ElementTypes::DIRECTIVES.each do |type, format|
        buffer = Buffer.from(type, ElementTypes.samples(type))
        Fiddle::MemoryView.export(buffer[1..]) do |view|
          buffer[1] = 7
          expect(view).to have_attributes(format:, shape: [5], strides: [buffer.element_size], readonly?: false)
          expect(Array.new(5) { view[_1] }).to eq(buffer.to_a.drop(1))
        end
      end
    end

    it "waits for a queued copy, and outlasts free" do
      buffer = Buffer.new(:int, 1 << 20, pinned: true)
      CUDeviceArray.fill(:int, buffer.size, 5).read(into: buffer)
      Fiddle::MemoryView.export(buffer) do |view|
        buffer.free
        collect
        expect(view[(1 << 20) - 1]).to eq(5)
      end
      expect { Fiddle::MemoryView.new(buffer) }.to raise_error(CUInvalidValueError, /freed/)
    end

    it "is not offered where the type has no format, or the memory could vanish" do
      expect([Buffer.new(:bool, 1), Buffer.new(:half, 1), matrix.flatten].map { available?(_1) })
        .to eq([true, false, false])
      CUContext.create(device) { expect(available?(Buffer.new(:int, 1, pinned: true))).to be(false) }
    end
  end
end
