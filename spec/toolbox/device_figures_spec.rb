# frozen_string_literal: true

RSpec.describe "A device's figures" do
  it "are an H200's on the simulated driver", :simulated do
    expect(device).to have_attributes(multiprocessor_count: 132, arch_version: 900)
    expect(device.peak_gflops).to be_within(50).of(66_900)
    expect(device.peak_bandwidth).to be_within(1e10).of(4.81e12)
  end

  it "agree with nvidia-smi", :gpu do
    row = IO.popen(["nvidia-smi", "--id=#{device.uuid}", "--query-gpu=compute_cap,clocks.max.sm",
                    "--format=csv,noheader,nounits"], &:read)
    capability, megahertz = row.split(",").map(&:to_f)
    cores = device.peak_gflops * 1000 / (2 * megahertz * device.multiprocessor_count)

    expect(device.arch_version).to eq((capability * 100).round)
    # The driver may tell a lower clock than the highest.
    expect(cores).to be_between(40, 128.5)
  end

  it "include its memory, with or without a current context", :no_context do
    expect(device.mem_info).to match(free: be_between(1, device.total_mem), total: device.total_mem)
    expect(CUContext.stack).to be_empty
  end

  it "are summed up in a few lines" do
    expect(device.summary).to include(device.name, "Device 0", device.multiprocessor_count.to_s, "ECC",
                                      "sm_#{device.arch_version / 10}")
      .and match(/[MG]Hz/).and match(/iB free of .*iB/).and match(%r{B/s})
    expect(device.summary.lines.size).to be_between(3, 8)
  end

  it "share their scale with a kernel's ptx_version" do
    expect(kernels.function("saxpy").ptx_version).to eq(750)
  end
end
