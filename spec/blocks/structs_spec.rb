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
    expect { CUKernel.times(1) { array[0].weight } }.to refuse(/no such field/)
    expect { CUKernel.times(1) { _x, _y = array[0].position } }.to refuse(/use `to_a`/)
    expect { CUKernel.times(1) { array.atomic_add(0, 1) } }.to refuse(/atomics need/)
  end
end
