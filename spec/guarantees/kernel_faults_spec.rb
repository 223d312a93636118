# frozen_string_literal: true

RSpec.describe "A kernel fault" do
  include Guarantees

  let(:report) { report_of(:kernel_fault, 2) }

  def suspects(message) = message.scan(/\b(?:spin|weigh|empty|fault)\b(?=,|\z)/)

  it "raises an error that says that CUDA is unusable until the process ends" do
    expect(report).to include(error: "CUIllegalAddressError", cause: nil, message: /unusable until this process ends/)
  end

  it "names the kernels launched since the last successful wait" do
    expect(suspects(report[:message])).to eq(%w[weigh empty empty fault])
  end

  it "names only the last 16", :simulated do
    expect(suspects(report_of(:kernel_fault, 40)[:message])).to eq([*["empty"] * 15, "fault"])
  end

  it "is the cause of later errors, in any thread" do
    expect(report[:later]).to eq([["CUIllegalAddressError", true]] * 5)
  end

  it "turns healthy? false" do
    expect(report).to include(healthy_before: true, healthy: false)
  end

  it "leaves host memory working, and garbage collection and exit quiet" do
    expect(report[:pageable]).to eq([1, 2, 3])
  end

  it "is not mistaken for an ordinary error" do
    expect { CUDevice.malloc(device.total_mem * 2) }.to raise_error(CUOutOfMemoryError)
    expect(SGC::CU).to be_healthy
  end
end
