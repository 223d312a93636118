# frozen_string_literal: true

require "json"
require "socket"

RSpec.describe "Two ranks", :nccl do
  let(:scenarios) { "#{__dir__}/scenarios.rb" }
  let(:port) { TCPServer.open("127.0.0.1", 0) { _1.addr[1] }.to_s }
  let(:job) { { "WORLD_SIZE" => "2", "MASTER_ADDR" => "127.0.0.1", "MASTER_PORT" => port } }
  # A GPU's first call loads and connects.
  let(:timeout) { SGC::CU.simulated? ? "1" : "8" }

  def parse(text) = text.lines.grep(/\A\[\d,/).to_h { JSON.parse(_1, symbolize_names: true) }

  # Rank 0's error may only say that the other one has ended.
  def endings(results) = results.map.with_index { |result, rank| "Rank #{rank}: #{result.status}\n#{result.err}" }.join

  def reports(*arguments)
    places = SGC::CU.simulated? ? [{}] : %w[0 1].map { job.merge("RANK" => _1) }
    results = places.map { |env| Thread.new { ruby(scenarios, *arguments, env:) } }.map(&:value)
    expect(results.first).to have_attributes(err: "", status: be_success), endings(results)
    parse(results.map(&:out).join)
  end

  def expected(rank, own, other, sums = [6, 2, 10, 6])
    { reductions: { all: [sums, [5, 0, 21, 8], [5, 2, 7, 4], [1, 0, 3, 2]], mean: [3.0, 1.0, 5.0, 3.0] },
      targets: { root: [own, sums][rank], scattered: [[5, 2], [7, 4]][rank], apart: [sums, own] },
      types: { numbers: [sums], complex: [1.0, 4.0], any: [true, false], empty: [] },
      movements: { broadcast: [5, 0, 7, 2], gathered: [1, 2, 3, 4, 5, 0, 7, 2], in_place: [1, 2] }, pairs: other,
      tensors: [[[1, 2, 3, 4], [5, 0, 7, 2]], [sums[2 * rank, 2]]], ordering: [3], graph: sums.map { 4 * _1 } }
  end

  it "get the right result from every operation" do
    data = [[1, 2, 3, 4], [5, 0, 7, 2]]

    expect(reports("60", "operations")).to eq(0 => expected(0, *data), 1 => expected(1, *data.reverse))
  end

  describe "when one is gone" do
    def an_error = include(error: /rank|NCCL/, timeouts: be < 3, ended: true, next: /has left/, healthy: true)

    it "give the other an error, if it falls silent" do
      expect(reports(timeout, "desertion",
                     "sleep")[0]).to an_error.and include(timeouts: be >= 1, error: /did not finish/)
    end

    it "give the other an error, if it aborts" do
      expect(reports(timeout, "desertion", "abort")[0]).to an_error
    end

    it "give the other an error, if it is killed", :gpu do
      expect(reports(timeout, "desertion", "kill")).to match(0 => an_error)
    end

    it "give the other an error, if it never makes its first call" do
      expect(reports(timeout, "absence")[0]).to an_error
    end

    it "end the other's graph, which cannot be replayed then" do
      expect(reports(timeout, "desertion_of_graph")[0]).to an_error.and include(replay: /communicator/)
    end
  end

  describe "under a launcher", :gpu do
    {
      "sgc-cuda run" => [RbConfig.ruby, "#{Subprocess::ROOT}/exe/sgc-cuda", "run", "-n", "2"],
      "torchrun" => %w[torchrun --nproc-per-node 2 --master-addr 127.0.0.1 --no-python] << RbConfig.ruby,
      "mpirun" => %w[mpirun --allow-run-as-root --oversubscribe -n 2] << RbConfig.ruby
    }.each do |name, launcher|
      it "find each other under #{name}" do
        out, err, status = Open3.capture3(*launcher, scenarios, "60", "sum")

        expect([parse(out), status.exitstatus]).to eq([{ 0 => [6, 2, 10, 6], 1 => [6, 2, 10, 6] }, 0]), err
      rescue Errno::ENOENT
        skip "#{name} is not installed"
      end
    end
  end
end
