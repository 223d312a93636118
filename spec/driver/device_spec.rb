# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "CUDevice" do
  include DriverHelpers

  it "needs no CUInit.init, which may still be called" do
    expect([CUInit.init, CUInit.init(0)]).to eq([nil, nil])
    expect_refusal([1], CUInvalidValueError, /flags.*1/) { CUInit.init(_1) }
    expect_refusal(out_of_range, RangeError) { CUInit.init(_1) }
    expect_refusal(non_integers, TypeError) { CUInit.init(_1) }
  end

  it "has a driver from CUDA 12 on" do
    expect(SGC::CU.driver_version).to be_between(12_000, 99_999).and eq(driver_version)
  end

  it "lists the devices by ordinal" do
    expect(CUDevice.all.map(&:ordinal)).to eq([*0...CUDevice.count])
    expect(CUDevice.all.first).to eq(device).and eql(device).and have_attributes(hash: device.hash)
    expect([0, nil, *strangers].map { device == _1 }).to all(be(false))
  end

  it "refuses a bad index" do
    [CUDevice.count, 99, -1].each do |index|
      expect { CUDevice.get(index) }.to raise_error(CUInvalidDeviceError, /#{index}/)
    end
    expect_refusal([2**32, 2**64, -(2**70)], be_a(RangeError) | be_a(CUInvalidDeviceError)) { CUDevice.get(_1) }
    expect_refusal(non_integers, TypeError) { CUDevice.get(_1) }
  end

  it "tells what it is" do
    expect(device.name).to match(/\A[[:print:]]+\z/)
    expect(device.uuid).to match(/\AGPU-\h{8}(-\h{4}){3}-\h{12}\z/)
    expect(device.pci_bus_id).to match(/\A\h{4,8}:\h\h:\h\h\.\h\z/)
    expect(device.total_mem).to be >= 1 << 30
    expect(device.compute_capability).to eq(major: device.attribute(75), minor: device.attribute(76))
    expect([device.inspect, device.to_s]).to all(start_with("#<CUDevice 0 ").and(include(device.name)))
  end

  it "reads an attribute by a symbol in either case, or its integer" do
    expect([:WARP_SIZE, :warp_size, 10].map { device.attribute(_1) }).to all(eq(32))
  end

  it "reads every attribute that the enum lists" do
    expect(CUDeviceAttribute.symbols.map { device.attribute(_1) }).to all(be_an(Integer))
    expect(CUDeviceAttribute.symbols.size).to be > 120
  end

  it "refuses a bad attribute" do
    expect_refusal([:COLOUR], ArgumentError, /COLOUR.*WARP_SIZE/) { device.attribute(_1) }
    expect_refusal([0, 9999], CUInvalidValueError) { device.attribute(_1) }
    expect_refusal([*out_of_range, (2**32) + 10], RangeError) { device.attribute(_1) }
    expect_refusal([nil, "WARP_SIZE", 10.0, *strangers], TypeError) { device.attribute(_1) }
  end

  it "gives all attributes as a hash, which answers to lower-case keys too" do
    attributes = device.attributes
    expect(attributes).to include(WARP_SIZE: 32, MAX_THREADS_PER_BLOCK: 1024, MAX_GRID_DIM_Y: 65_535)
    expect([attributes[:warp_size], attributes.fetch(:warp_size)]).to eq([32, 32])
    expect { attributes.fetch(:colour) }.to raise_error(KeyError)
  end

  it "gives the old properties" do
    expect(device.properties).to eq(
      clock_rate: device.attribute(13), max_grid_size: [2_147_483_647, 65_535, 65_535],
      max_threads_dim: [1024, 1024, 64], max_threads_per_block: 1024, mem_pitch: 2_147_483_647, regs_per_block: 65_536,
      shared_mem_per_block: 49_152, simd_width: 32, texture_align: 512, total_constant_memory: 65_536
    )
  end

  describe "the primary context", :no_context do
    it "is one for the life of the process, and not made current by asking for it" do
      context = device.primary_context
      expect(context).to eq(CUDevice.get(0).primary_context).and have_attributes(primary?: true, device:)
      expect(CUContext.current).to be_nil
      expect { context.destroy }.to raise_error(CUInvalidContextError, /primary/)
      expect(context).to have_attributes(destroyed?: false, synchronize: nil)
    end

    it "is made current by select, which does not deepen the stack when repeated" do
      expect([device.select, device.select]).to all(eq(device.primary_context))
      expect(CUContext.stack).to eq([device.primary_context])
    end

    it "differs between devices", :simulated do
      expect(CUDevice.get(1).select).not_to eq(device.primary_context)
      expect(CUContext.device.ordinal).to eq(1)
    end
  end
end
