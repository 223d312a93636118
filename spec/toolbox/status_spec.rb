# frozen_string_literal: true

RSpec.describe "CUDevice#status", :nvml do
  it "follows the memory in use" do
    before = device.status
    memory = CUDevice.malloc(256 << 20)

    expect(device.status[:used_mem] - before[:used_mem]).to be_within(64 << 20).of(256 << 20)
    expect(before[:used_mem] + before[:free_mem]).to be_between(0.9 * before[:total_mem], before[:total_mem])
  ensure
    memory&.free
  end

  it "makes no context" do
    expect(output_of("2.times { CUDevice.get(0).status }; p CUContext.current")).to eq("nil\n")
  end

  it "has nil for what the card does not tell, and matches devices by UUID", :simulated do
    code = "CUDevice.get(1).select; CUDevice.malloc(1 << 20); p(CUDevice.all.map { _1.status[:processes].size })"

    expect(device.status).to include(temperature: nil, power: nil, throttled_by: nil, memory_clock: nil,
                                     processes: [include(pid: Process.pid)])
    expect(output_of(code)).to eq("[0, 1]\n")
  end

  it "turns NVML's readings into plain units" do
    readings = [[97, 40], [1, 2, 4], 61, [312_500, nil], [1980, 2619], 0b100101, [[7, nil]]]

    expect(SGC.const_get(:Internal)::Status.of(readings)).to eq(
      utilization: 97, memory_utilization: 40, used_mem: 1, free_mem: 2, total_mem: 4, temperature: 61, power: 312.5,
      power_limit: nil, multiprocessor_clock: 1_980_000_000, memory_clock: 2_619_000_000,
      throttled_by: %i[power_cap temperature], processes: [{ pid: 7, used_mem: nil }]
    )
  end

  it "agrees with nvidia-smi", :gpu do
    fields = "temperature.gpu,enforced.power.limit,clocks.mem,memory.total"
    query = ["nvidia-smi", "-i", device.uuid, "--query-gpu=#{fields}", "--format=csv,noheader,nounits"]
    temperature, limit, clock, total = IO.popen(query, &:read).split(",").map(&:to_f)

    expect(device.status).to include(temperature: be_within(10).of(temperature), power_limit: limit,
                                     memory_clock: clock * 1e6, total_mem: be_within(1 << 20).of(total * (1 << 20)),
                                     utilization: 0..100, power: 1..(2 * limit), throttled_by: Array)
  end
end
