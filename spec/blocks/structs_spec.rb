# frozen_string_literal: true

RSpec.describe "Structs and complex numbers in a block", :nvrtc do
  include Blocks

  let(:tag) { CUStruct.define(:Tag, hits: [:int32, 2], phase: :complex64) }
  let(:body) do
    CUStruct.define(:Body, alive: :bool, position: [:double, 3], size: :int16, tags: [tag, 2], next: :pointer)
  end
  let(:bodies) { CUDeviceArray.zeros(body, 3) }

  it "reads and writes fields as it would those of Ruby's Structs" do
    update = lambda do |all, i|
      own = all[i]
      own.alive = i.odd?
      own.position = [i, 0.5, -1.0].map(&:to_f)
      own.position[-1] *= own.position.sum
      own.size += own.position.size + i
      own.tags[1].hits[i % 2] = own.size
      own.tags[0].phase += Complex(*own.position.to_a.map { _1 * 2 }.then { |x, y| [x, y] })
    end
    array = bodies
    expected = array.to_a.tap { |all| 3.times { update.call(all, _1) } }
    CUKernel.times(3) { update.call(array, _1) }

    expect(array.to_a).to eq(expected)
  end

  it "refuses to write results over structs that a block reads" do
    array = CUDeviceArray.zeros(tag, 3)
    words = CUDeviceArray.view(array.pointer, :int32, 3)

    expect { CUEnumerator.range(0...3).map { array[_1].hits[0] }.into(words) }
      .to raise_error(ArgumentError, /overlaps an array that a block uses/)
  end

  it "does not try a block of reduce in Ruby if it can write to structs" do
    array = CUDeviceArray.zeros(tag, 1)
    allow(array).to receive(:[]).and_call_original
    total = CUEnumerator.range(1..4).reduce { |a, b| a + b + array[0].hits[0] }

    expect(total).to eq(10)
    expect(array).not_to have_received(:[])
  end

  it "has atomics in an array field, and reaches a tensor's structs" do
    grid = CUTensor.zeros(tag, [2, 2]).transpose
    CUKernel.times(10) { grid[0, 1].hits.atomic_add(_1 % 2, _1) }

    expect(grid.to_a.flatten.map(&:hits)).to eq([[0, 0], [20, 25], [0, 0], [0, 0]])
  end

  it "computes with arrays of complex numbers" do
    numbers = CUDeviceArray.from(:complex128, [Complex(3, 4), 2])
    CUKernel.times(2) { numbers[_1] *= 1i }

    expect([numbers.to_a, numbers.gpu.sum(&:abs)]).to eq([[Complex(-4, 3), 2i], 7])
  end

  it "writes an enumerator's complex numbers to arrays of them" do
    numbers = CUDeviceArray.from(:complex64, [Complex(3, 4), 2, -1i])
    results = [numbers.gpu.to_array, numbers.gpu.select { _1.abs > 1 }.to_array(:complex128),
               CUEnumerator.range(1..2).map { Complex(_1, 0.1) }.to_array, numbers[0, 0].gpu.to_array]

    expect(results.map { [_1.type, _1.to_a] }).to eq(
      [[:complex64, [3 + 4i, 2, -1i]], [:complex128, [3 + 4i, 2]], [:complex128, [1 + 0.1i, 2 + 0.1i]],
       [:complex64, []]]
    )
    expect(numbers.gpu.to_array(:float).map(&:to_a)).to eq([[3, 2, 0], [4, 0, -1]])
    expect(numbers.gpu.map { _1 * numbers[0] }.into(numbers).to_a).to eq([-7 + 24i, 6 + 8i, 4 - 3i])
    expect(CUEnumerator.range(1..5).select(&:even?).into(numbers).to_a).to eq([2, 4])
  end

  it "writes 8-bit floats too, and in a graph" do
    values = CUDeviceArray.from(:float, [1, 2.25])
    small = values.gpu.to_array(:float8_e4m3)
    graph = CUGraph.capture { values.gpu.map { _1 * 2 }.into(small) }

    expect([small.to_a, graph.launch && small.to_a]).to eq([[1, 2.25], [2, 4.5]])
  end

  it "refuses what such an array cannot take" do
    numbers = CUDeviceArray.zeros(:complex64, 2)
    all = CUEnumerator.range(0...3)

    expect { all.into(numbers) }.to raise_error(ArgumentError, /3 values, but the array has 2/)
    expect { all.select { true }.into(numbers) }.to raise_error(IndexError, /room for 2/)
    expect { all.map(&:odd?).to_array(:complex64) }.to raise_error(TypeError, /:complex64 cannot hold true or false/)
    expect { numbers.gpu.to_array(:float8_e5m2) }.to raise_error(TypeError, /cannot hold a Complex/)
    expect { all.into(bodies) }.to raise_error(TypeError, /Body cannot hold an Integer; assign each field/)
    expect { CUDeviceArray.view(numbers, :float, 2).gpu.into(numbers) }.to raise_error(ArgumentError, /overlaps/)
  end

  it "runs in the context of an array of complex numbers" do
    numbers = CUDeviceArray.from(:complex64, [1i, 2])

    expect(Thread.new { numbers.gpu.sum }.value).to eq(2 + 1i)
  end

  describe "an array field in a variable" do
    let(:point) { CUStruct.define(:Point, now: [:double, 2], before: [:double, 2]) }
    let(:points) { CUDeviceArray.from(point, [{ now: [1, 2], before: [0, 0] }]) }

    def step(&change) = points.tap { |all| CUKernel.times(1) { change.call(all[_1]) } }.first.to_a

    it "is refused once the field has been assigned, where Ruby would keep the old Array" do
      [
        proc { |it| [old = it.now, it.now = [3, 4], it.before = [old[0], old[1]]] },
        proc { |it| [old = it.now, 2.times { it.now = [old[1], old[0]] }] },
        proc { |it| [held = [it.now], (it.now = [3, 4] if it.before[0].zero?), it.before[0] = held[0][0]] }
      ].each { |change| expect { step(&change) }.to refuse(/assigned since it was read.*`to_a`/) }
    end

    it "is refused where a branch chooses the struct, and in a loop over it" do
      others = points.dup

      expect { step { |it| [old = it.now, (old[0].zero? ? others[0] : it).now = [0, 0], it.before[0] = old[0]] } }
        .to refuse(/assigned since it was read/)
      expect { step { |it| it.now.each { |x| it.now = [x, x] } } }.to refuse(/assigned in its own method's block/)
    end

    it "still serves after another field's assignment, and as a copy" do
      expect(step { |it| it.now.then { |now| [it.before = now.to_a, now[0] += 1] } }).to eq([[2, 2], [1, 2]])
      expect(step { |it| it.now.to_a.then { |old| [it.now = [5, 6], it.before = old] } }).to eq([[5, 6], [2, 2]])
    end
  end

  it "checks indices and values" do
    array = bodies

    expect { CUKernel.times(4) { array[0].position[_1] } }.to raise_error(IndexError, /index 3 is outside/)
    expect { CUKernel.times(3) { array[_1].size = _1 * 20_000 } }.to raise_error(RangeError, /40000 .*at index 2/)
  end

  it "refuses what would not do as in Ruby" do
    array = bodies

    expect { CUKernel.times(1) { array[0].size += 1 } }.to refuse(/would lose updates/)
    expect { CUKernel.times(1) { array[0] = array[1] } }.to refuse(/a whole struct/)
    expect { CUKernel.times(1) { array[0].next } }.to refuse(/a :pointer field/)
    expect { CUKernel.times(1) { array[0].weight } }.to refuse(/no field :weight/)
    expect { CUKernel.times(1) { _x, _y = array[0].position } }.to refuse(/use `to_a`/)
    expect { CUKernel.times(1) { array.atomic_add(0, 1) } }.to refuse(/atomics need/)
  end
end
