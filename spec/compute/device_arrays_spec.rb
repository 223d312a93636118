# frozen_string_literal: true

RSpec.describe "CUDeviceArray" do
  let(:array) { CUDeviceArray.from(:int, 0..9) }

  ElementTypes::ALL.each do |type|
    describe "of #{type}" do
      let(:values) { ElementTypes.samples(type) }
      let(:bytes) { ElementTypes.pack(type, values) }

      it "converts between numbers and packed bytes" do
        expect(CUDeviceArray.from(type,
                                  values)).to have_attributes(type:, size: 6, nbytes: bytes.size, to_binary: bytes)
        expect(CUDeviceArray.from(type, bytes).to_a).to eql(values)
        expect(CUDeviceArray.generate(type, 6) { |index| values[index] }.to_a).to eql(values)
      end

      it "fills all of an array or of a view, and nothing beside it" do
        expect(CUDeviceArray.zeros(type, 5).to_a).to eq([0] * 5)
        [1, 3, 2049, 5001].each do |size|
          filled = CUDeviceArray.fill(type, size + 2, values[0])
          filled[1, size].fill(values[1])

          expect(filled.to_a).to eq([values[0], *[values[1]] * size, values[0]])
        end
      end

      it "refuses what it cannot hold, and changes nothing" do
        target = CUDeviceArray.from(type, values)
        range = ElementTypes::INTEGERS[type]
        too_large = range ? [range.begin - 1, range.end + 1] : [10**400]
        { RangeError => too_large, TypeError => [nil, "1", true, *(1.0 if range)] }.each do |error, bad_values|
          bad_values.each do |bad|
            expect { target.fill(bad) }.to raise_error(error)
            expect { target.write([1, bad]) }.to raise_error(error)
          end
        end

        expect(target.to_a).to eq(values)
      end
    end
  end

  ElementTypes::REALS.each_key do |type|
    it "rounds to the nearest #{type}, and keeps what is not finite" do
      random = Random.new(1)
      step = 2.0**-ElementTypes::REALS[type].first
      # Just above a tie: rounding twice would go down.
      values = Array.new(200) { random.rand(-1.0..1.0) * (2**random.rand(-26..14)) } + [1 + step, 1 + step + (2.0**-40)]

      expect(CUDeviceArray.from(type, values).to_a).to eq(values.map { |value| ElementTypes.round(type, value) })
      expect(CUDeviceArray.from(type, [Float::NAN, -Float::INFINITY, -0.0]).map(&:to_s)).to eq(%w[NaN -Infinity -0.0])
    end
  end

  it "refuses a bad type, size or kind of memory" do
    expect { CUDeviceArray.new(:complex, 1) }.to raise_error(ArgumentError, /complex.*float/)
    expect { CUDeviceArray.new(:int, 1.0) }.to raise_error(TypeError)
    expect { CUDeviceArray.new(:int, -1) }.to raise_error(/-1/)
    expect { CUDeviceArray.new(:double, 2**62) }.to raise_error(RangeError)
    expect { CUDeviceArray.new(:int, 1, memory: :host) }.to raise_error(ArgumentError, /:managed/)
    expect { CUDeviceArray.new(:int, 1, allocator: :fast) }.to raise_error(/:plain/)
  end

  describe "indexing" do
    let(:random) { Random.new(7) }

    def random_index(size)
      from, to = Array.new(2) { random.rand((-size - 3)..(size + 3)) }
      [[from], [from, to], [from..to], [from...to], [from..], [..to], [...to], [from...]].sample(random:)
    end

    [0, 1, 6].each do |size|
      it "follows Array in #{size} elements" do
        model = [*10...(10 + size)]
        actual = CUDeviceArray.from(:int16, model)
        400.times do
          index = random_index(size)
          got = actual[*index]

          expect([index, got.is_a?(CUDeviceArray) ? got.to_a : got]).to eq([index, model[*index]])
        end
      end
    end

    it "follows Array in assignments that keep the size" do
      model = array.to_a
      300.times do |round|
        index = random_index(10)
        next unless (old = model[*index])

        array[*index] = model[*index] = old.is_a?(Array) ? old.map { random.rand(1000) } : round
        expect([index, array.to_a]).to eq([index, model])
      end
    end

    it "cannot grow or shrink" do
      [10, -11].each { |index| expect { array[index] = 1 }.to raise_error(IndexError, /#{index}/) }
      [[1], [1, 2, 3]].each { |values| expect { array[0, 2] = values }.to raise_error(ArgumentError, /2 elements/) }
      expect(array.to_a).to eq([*0..9])
    end

    it "refuses what is no index" do
      ["1", nil, "a".."b"].each { |index| expect { array[index] }.to raise_error(TypeError) }
      expect { array[1, 2, 3] }.to raise_error(ArgumentError)
    end

    it "has Array's first and last" do
      [[], [0], [3], [11]].product(%i[first last]) do |count, name|
        expect(array.public_send(name, *count)).to eq([*0..9].public_send(name, *count))
      end
      expect { array.first(-1) }.to raise_error(ArgumentError)
    end
  end

  describe "views" do
    it "share memory with their array, at any depth" do
      inner = array[2..][1, 3]
      inner.fill(-1)[1] = 50

      expect(array.to_a).to eq([0, 1, 2, -1, 50, -1, 6, 7, 8, 9])
      expect(inner).to have_attributes(address: array.address + 12, nbytes: 12, context: array.context)
    end

    it "give existing memory a type" do
      pointer = CUDevice.malloc(12)
      CUDeviceArray.view(pointer, :float, 3).fill(1)

      expect(CUDeviceArray.view(pointer.offset(4), :uint32, 2).to_a).to eq([0x3f800000] * 2)
      expect(CUDeviceArray.view(array[1, 1], :uint8, 4).to_a).to eq([1, 0, 0, 0])
    end

    it "stay in bounds and aligned" do
      expect { CUDeviceArray.view(array.pointer, :int, 11) }.to raise_error(/44.*40|40.*44/)
      expect { CUDeviceArray.view(array.offset(1), :int, 1) }.to raise_error(/align/)
      expect { array[0, 2].write([1, 2, 3]) }.to raise_error(CUInvalidValueError, /out of bounds/)
      expect { CUDeviceArray.view(array.address, :int, 1) }.to raise_error(TypeError)
    end

    it "keep their memory alive, but cannot free it" do
      view = CUDeviceArray.from(:int, [1, 2, 3])[1..]
      GC.start
      Array.new(20) { CUDeviceArray.zeros(:int, 3) }

      expect { view.free }.to raise_error(CUInvalidValueError, /view/)
      expect(view.to_a).to eq([2, 3])
    end

    it "copy onto each other as if through a temporary" do
      model = [*0...300_000]
      large = CUDeviceArray.from(:int, model)
      [[0, 1, 299_999], [1, 0, 299_999], [7, 7, 100], [1000, 90_000, 200_000]].each do |from, to, length|
        large.write(large[from, length], at: to)
        model[to, length] = model[from, length]
      end

      expect(large.to_a == model).to be(true)
    end
  end

  it "goes wherever a CUDevicePtr does" do
    host = Buffer.new(:int, 2)
    CUMemory.memset(array, 0, 8)
    CUMemory.memcpy_dtoh(host, array[1..], 8)

    expect(host.to_a).to eq([0, 2])
    expect(array.pointer).to be_a(CUDevicePtr).and have_attributes(address: array.address, nbytes: 40)
  end

  it "is Enumerable, and downloads a chunk at a time" do
    large = CUDeviceArray.from(:int, 0...200_000)
    last = nil
    large.each do |value|
      large[-1] = -5 if value.zero?
      last = value
    end

    expect(last).to eq(-5)
    expect([array.sum, array.each.size, array.each_slice(4).to_a.last, array.max]).to eq([45, 10, [8, 9], 9])
  end

  it "compares type and contents" do
    expect(array).to eq(CUDeviceArray.from(:int32, 0..9))
    [CUDeviceArray.from(:uint32, 0..9), array[0, 9], array.dup.tap { _1[9] = 0 }, [*0..9], nil].each do |other|
      expect(array).not_to eq(other)
    end
  end

  it "shows a few elements" do
    expect(CUDeviceArray.from(:float, [0.5, 2]).inspect).to include("float", "[0.5, 2.0]")
    expect(CUDeviceArray.from(:int, 1..100_000).inspect).to include("1, 2", "...").and have_attributes(size: be < 100)
    expect(array.tap(&:free).inspect).to include("freed")
  end

  it "copies its contents in dup and copy" do
    copies = [array.dup, array.clone, array.copy, array[0..].dup]
    array.fill(0).free

    expect(copies.map(&:to_a)).to all(eq([*0..9]))
  end

  it "copies into another context and back" do
    home = array.context
    back = CUContext.create(device) do |other|
      there = array.copy(context: other)
      expect([there.context, there.to_a]).to eq([other, [*0..9]])
      there.copy(context: home)
    end

    expect([back.context, back.to_a]).to eq([home, [*0..9]])
  end

  it "refuses every use once it is freed, through views too" do
    view = array[1..]
    2.times { array.free }

    expect([array, view]).to all(be_freed)
    [array, view].product([:to_a, :to_binary, :dup, :first, :sum, [:fill, 1], [:write, [1]], [:[], 0]]) do |freed, call|
      expect { freed.public_send(*call) }.to raise_error(CUInvalidValueError, /freed/)
    end
  end

  it "may be empty" do
    empties = [CUDeviceArray.new(:int, 0), CUDeviceArray.zeros(:int, 0, memory: :managed), array[10..],
               CUDeviceArray.fill(:int, 0, 1, allocator: :plain), CUDeviceArray.generate(:int, 0) { raise },
               CUDeviceArray.from(:int, []), CUDeviceArray.from(:int, ""), CUDeviceArray.from(:int, 1...1)]

    expect(empties).to all(have_attributes(size: 0, nbytes: 0, to_a: [], to_binary: "", first: nil, dup: empties.first))
    expect(empties.map { |empty| empty.fill(1).write([]).sum }).to all(eq(0))
  end

  describe "past 2**32 elements" do
    it "is indexed, written and read", :simulated do
      env = { "SGC_CUDA_SIMULATED_MEMORY" => "8192" }

      expect(output_of(<<~RUBY, env:)).to eq("[4294967304, 1, [2, 3, 9], 3]\n")
        CUDevice.get(0).select
        array = CUDeviceArray.new(:uint8, 2**32 + 8)
        array[5] = 1
        array.write([2, 3], at: 2**32 + 5)[-1, 1].fill(9)
        p [array.size, array[5], array.last(3), array[2**32 + 6]]
      RUBY
    end

    it "is generated and filled to its end", :gpu do
      size = (2**32) + 19
      CUMemoryPool.create do |pool|
        huge = CUDeviceArray.random(:uint8, size, 0..255, seed: 1, allocator: pool)
        model = RandomModel.new(:uint8, 0..255, 1)
        expect(huge.last(40)).to eq(((size - 40)...size).map { |index| model.at(index) })

        huge.fill(7)[(2**32) + 1] = 8
        expect([huge.size, huge[1], huge[2**31], huge[2**32, 3].to_a, huge.last]).to eq([size, 7, 7, [7, 8, 7], 7])
      ensure
        huge&.free
      end
    end
  end

  describe "in managed memory" do
    let(:managed) { CUDeviceArray.from(:float, [1, 2, 3], memory: :managed) }

    it "comes from every constructor, and from copy" do
      made = [CUDeviceArray.zeros(:int, 1, memory: :managed), CUDeviceArray.fill(:int, 1, 2, memory: :managed),
              CUDeviceArray.generate(:int, 1, memory: :managed) { 3 }, array[4, 1].copy(memory: :managed), managed.dup]

      expect(made.map { |one| [one.managed?, one.first] }).to eq([true].product([0, 2, 3, 4, 1]))
      expect([array.managed?, managed.copy(memory: :device).managed?]).to eq([false, false])
    end

    it "is seen by the host" do
      host = Buffer.new(:float, 3)
      CUMemory.memcpy(host, managed.fill(4).attribute(:HOST_POINTER), 12)

      expect(host.to_a).to eq([4, 4, 4])
    end

    it "is seen by kernels" do
      managed[0] = 10
      kernels.function("saxpy").call(2, managed, managed, 3, threads: 3)

      expect(managed.to_a).to eq([30, 6, 9])
    end
  end
end
