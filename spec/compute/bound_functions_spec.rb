# frozen_string_literal: true

RSpec.describe "CUFunction#bind" do
  let!(:saxpy) { kernels.function("saxpy") }
  let!(:x) { CUDeviceArray.fill(:float, 1000, 1) }
  let!(:y) { CUDeviceArray.zeros(:float, 1000) }

  it "gives an object that launches with that shape" do
    bound = saxpy.bind(threads: x.size, block: 64)

    expect(bound.call(2, x, y, x.size).call(3, x, y, 10)).to be(bound)
    expect(y.to_a).to eq(([5] * 10) + ([2] * 990))
    expect(bound).to have_attributes(function: be(saxpy), grid: [16, 1, 1], block: [64, 1, 1],
                                     inspect: "#<CUFunction::Bound #{saxpy.signature} grid=16x1x1 block=64x1x1>")
  end

  it "passes every keyword on, and no later change to one", :simulated do
    stream = CUStream.create
    grid = [4, 2]
    bound = saxpy.bind(grid:, block: [8, 2, 2], shared: 60_000, stream:, cluster: 2, cooperative: true)
    grid[0] = 6

    expect(CUSimulator.record { bound.call(2, x, y, 0) }).to contain_exactly(
      have_attributes(grid: [4, 2, 1], block: [8, 2, 2], shared: 60_000, stream: stream.address, cluster: [2, 1, 1],
                      cooperative: true)
    )
  end

  it "refuses what call refuses, at once" do
    expect { saxpy.bind }.to raise_error(ArgumentError, /needs threads:/)
    expect { saxpy.bind(grid: 1, block: 2048) }.to raise_error(CUInvalidValueError, /MAX_THREADS_PER_BLOCK/)
    expect { saxpy.bind(threads: 1, stream: 0) }.to raise_error(TypeError, /CUStream/)
    expect { saxpy.bind(threads: 1, blocks: 1) }.to raise_error(ArgumentError, /unknown keyword: :blocks/)
    expect { saxpy.bind(2, x, y, 4, threads: 1) }.to raise_error(ArgumentError, /keywords of call alone/)
  end

  it "checks the arguments of zero threads, and launches nothing" do
    bound = saxpy.bind(threads: 0)

    expect { bound.call(2, x, y, 1.5) }.to raise_error(TypeError, /argument 4/)
    expect(bound.call(2, x, y, 4) && y.first).to eq(0)
  end

  it "keeps its function and its stream alive" do
    context = CUContext.current
    make = -> { CUModule.load(fixture("kernels.ptx")).function("saxpy").bind(threads: 4, stream: CUStream.create) }
    bound = Thread.new { context.with { make.call } }.value
    GC.start
    GC.compact

    expect(bound.call(2, x, y, 4).function.name).to eq("saxpy")
    expect(y.first).to eq(2)
  end

  it "has no other constructor" do
    expect { CUFunction::Bound.new }.to raise_error(NoMethodError, /CUFunction#bind/)
  end
end
