# frozen_string_literal: true

RSpec.describe "Fork" do
  include Guarantees

  let(:report) { report_of(:fork) }
  let(:child) { report.dig(:after, :value) }

  it "leaves the GPU to a child that was forked before the driver was initialised, even after available?" do
    expect(report[:before]).to eq(value: [1, 2, 3], status: 5)
  end

  it "makes every GPU call and pinned buffer raise in a child that was forked after" do
    expect(child[:errors]).to eq(child[:errors].transform_values { "CUForkError" })
  end

  it "names the line that initialised the driver, and the remedy" do
    expect(child[:message]).to include(report[:line], "after the fork", "Process.spawn")
  end

  it "leaves pageable buffers and inspect working in that child" do
    expect(child[:pageable]).to eq([1, 2, 3])
    expect(child[:inspected]).to all(start_with("#<"))
  end

  it "lets that child exit quietly with its status, from inside blocks too" do
    expect([report.dig(:after, :status), report[:in_block]]).to eq([5, 6])
  end

  it "keeps that child's calls and garbage away from the driver", :simulated do
    expect(report[:driver_calls]).to eq(value: 0, status: 5)
  end

  it "does not hang a child that was forked while another thread waited" do
    expect(report[:while_waiting]).to eq(value: "CUForkError", status: 5)
  end

  it "is noticed when Process.daemon does it" do
    expect(report[:daemon]).to eq("CUForkError")
  end

  it "leaves the parent unaffected" do
    expect(report[:parent]).to eq([[1, 2, 3], [1, 2, 3], [4, 4, 4], 4 << 20])
  end
end
