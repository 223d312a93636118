# frozen_string_literal: true

RSpec.describe "CUMemoryPool" do
  let(:pool) { CUMemoryPool.create(device) }

  after { pool.destroy }

  def mebibytes(count, allocator = pool) = CUDeviceArray.new(:uint8, count << 20, allocator:)

  def stats(of = pool) = CUContext.synchronize.then { of.stats }

  it "counts what is used and reserved, and the peaks" do
    arrays = [mebibytes(1), mebibytes(2)]
    expect(stats).to include(used: 3 << 20, reserved: be >= 3 << 20)

    arrays.last.free
    expect(stats).to include(used: 1 << 20, peak_used: 3 << 20, peak_reserved: be >= 3 << 20)
  end

  it "stays warm until it is trimmed" do
    mebibytes(100).free
    expect(stats).to include(used: 0, reserved: be >= 100 << 20)

    expect(pool.trim).to be(pool)
    expect(stats[:reserved]).to eq(0)
  end

  it "trims nothing that is in use or to be kept" do
    kept = mebibytes(1).fill(3)
    mebibytes(100).free

    expect(pool.trim(1 << 30).stats[:reserved]).to be >= 101 << 20
    expect([pool.trim.stats[:used], kept.last]).to eq([1 << 20, 3])
  end

  it "holds back no more than keep:" do
    CUMemoryPool.create(0, keep: 0) do |frugal|
      mebibytes(100, frugal).free

      expect(stats(frugal)).to include(reserved: 0, peak_reserved: be >= 100 << 20)
    end
  end

  it "has one default for each device, which arrays use, and which stays warm" do
    default = CUMemoryPool.default(device)
    array = mebibytes(40, nil)
    expect([CUMemoryPool.default(0), default.device]).to eq([default, device])
    expect(stats(default)[:used]).to be >= 40 << 20

    expect { array.free }.not_to(change { stats(default)[:reserved] })
    expect { default.destroy }.to raise_error(CUStandardError, /default/)
  end

  it "is not used by allocator: :plain" do
    before = stats(CUMemoryPool.default)[:used]
    array = mebibytes(8, :plain).fill(1)

    expect([array.last, stats(CUMemoryPool.default)[:used]]).to match([1, be <= before])
  end

  it "serves every constructor" do
    arrays = [CUDeviceArray.zeros(:int, 256, allocator: pool), CUDeviceArray.fill(:int, 256, 1, allocator: pool),
              CUDeviceArray.from(:int, 1..256, allocator: pool), CUDeviceArray.generate(:int, 256, allocator: pool) do
                                                                   1
                                                                 end]
    arrays << CUDeviceArray.ascending(:int, 256, allocator: pool)
    arrays << CUDeviceArray.sorted_random(:int, 256, 0..9, allocator: pool)

    expect(stats[:used]).to eq(arrays.sum(&:nbytes))
  end

  it "gets back the memory of a context that is destroyed" do
    array = CUContext.create(device) { mebibytes(5).fill(1) }

    expect([stats[:used], array.freed?]).to eq([0, true])
  end

  it "leaves its arrays valid when it is destroyed, and makes no more" do
    array = CUDeviceArray.from(:int, [1, 2], allocator: pool)
    pool.destroy

    expect([pool.destroyed?, array.to_a]).to eq([true, [1, 2]])
    [-> { mebibytes(1) }, -> { pool.stats }, -> { pool.trim }].each do |use|
      expect(&use).to raise_error(CUInvalidHandleError, /destroyed/)
    end
  end

  it "refuses bad values" do
    expect { CUMemoryPool.create(99) }.to raise_error(CUInvalidDeviceError, /99/)
    expect { CUMemoryPool.create(0, keep: -1) }.to raise_error(/keep.*-1/)
    expect { pool.trim("all") }.to raise_error(TypeError)
    expect { CUDeviceArray.new(:int, 1, memory: :managed, allocator: pool) }.to raise_error(ArgumentError, /managed/)
  end

  it "serves only its own device", :simulated do
    CUMemoryPool.create(1) { |other| expect { mebibytes(1, other) }.to raise_error(CUInvalidDeviceError, /device 1/) }
  end
end
