# frozen_string_literal: true

RSpec.describe "A library call and work on another stream", :nvrtc do
  include Guarantees

  let!(:own) { CUStream.create(:NON_BLOCKING) }
  let!(:other) { CUStream.create(:NON_BLOCKING) }
  let!(:blas) { CUBlas.new(own).tap { _1.axpy(1, *Array.new(2) { CUDeviceArray.zeros(:float, 2) }) } }
  let!(:copy) do
    CUModule.compile("__global__ void copy(const float* from, float* to) { *to = *from; }").function("copy")
  end
  let!(:arrays) { Array.new(3) { CUDeviceArray.fill(:float, 1, _1 + 1) }.tap { CUContext.synchronize } }

  def kernel(from, to) = copy.call(arrays[from], arrays[to], grid: 1, block: 1, stream: other)

  def add(from, to) = blas.axpy(10, arrays[from], arrays[to])

  def values = arrays.map(&:first)

  def waits?(stream)
    stream.synchronize(timeout: 0.2)
    false
  rescue CUTimeoutError
    true
  end

  {
    "reads what a kernel wrote" => [[2, 0], [0, 1], [3, 32, 3]],
    "writes what a kernel read" => [[1, 2], [0, 1], [1, 12, 2]],
    "writes what a kernel wrote" => [[2, 1], [0, 1], [1, 13, 3]]
  }.each do |name, (copied, added, wanted)|
    it "waits when it #{name}" do
      held(other) { expect(kernel(*copied) && add(*added) && waits?(own)).to be(true) }

      expect(values).to eq(wanted)
    end
  end

  { "reads what it wrote" => [[1, 2], [1, 12, 12]], "writes what it read" => [[2, 0], [3, 12, 3]] }
    .each do |name, (copied, wanted)|
    it "holds back a later kernel that #{name}" do
      held(own) { expect(add(0, 1) && kernel(*copied) && waits?(other)).to be(true) }

      expect(values).to eq(wanted)
    end
  end

  it "waits for another handle's call" do
    second = CUBlas.new(other).tap { _1.scal(1, arrays[0]) && other.synchronize }
    held(other) { expect(second.scal(5, arrays[0]) && add(0, 1) && waits?(own)).to be(true) }

    expect(values).to eq([5, 52, 3])
  end

  it "differs from an array's own copy, which a kernel follows even through a const pointer" do
    held(own) { expect(arrays[1].write(arrays[0], stream: own) && kernel(0, 2) && waits?(other)).to be(true) }
  end

  it "does not wait when both only read" do
    held(other) { expect(kernel(0, 2) && add(0, 1) && waits?(own)).to be(false) }
    held(own) { expect(add(0, 1) && kernel(0, 2) && waits?(other)).to be(false) }

    expect(values).to eq([1, 22, 1])
  end
end
