# frozen_string_literal: true

require "digest"
require "socket"

RSpec.describe "CUCommunicator.join", :simulated do
  include Guarantees

  let(:port) { TCPServer.open("127.0.0.1", 0) { _1.addr[1] } }
  let(:address) { "127.0.0.1:#{port}" }

  def join(rank, size: 2, timeout: 20)
    CUCommunicator.join(rank:, size:, address:, timeout:) do |world|
      world.all_gather(CUDeviceArray.fill(:int, 1, world.device.ordinal)).to_a
    end
  end

  def connect
    TCPSocket.new("127.0.0.1", port)
  rescue Errno::ECONNREFUSED
    sleep 0.005
    retry
  end

  def with_variables(variables)
    saved = ENV.to_h
    ENV.update(variables)
    yield
  ensure
    ENV.replace(saved)
  end

  def greeting(rank, size, token = "") = ["sgc-cuda ranks 1", rank, size, Digest::SHA256.digest(token)].pack("a16NNa32")

  it "brings the ranks together in either order, each on its own device, and then stops listening" do
    [[0, 1], [1, 0]].each do |first, second|
      early = waiter { join(first) }

      expect([join(second), early.value]).to eq([[0, 1]] * 2)
    end
    expect { TCPSocket.new("127.0.0.1", port) }.to raise_error(Errno::ECONNREFUSED)
  end

  it "listens on loopback alone, unless it is told otherwise" do
    host = waiter { with_variables("MASTER_PORT" => port.to_s) { CUCommunicator.join(rank: 0, size: 2, timeout: 20) } }
    connect.close
    listening = File.read("/proc/net/tcp").scan(/^ *\d+: (\h+):#{format("%04X", port)} \S+ 0A /).flatten

    expect(listening).to eq(["0100007F"])
  ensure
    host.kill.join
  end

  it "is not spoilt by strangers, silence or rubbish" do
    host = waiter { join(0) }
    random = Random.new(1)
    strangers = Array.new(90) { |count| connect.tap { _1.write(random.bytes(count)) } }
    strangers.sample(30, random:).each(&:close)
    connect.tap { _1.write(greeting(1, 2)[0, 55]) }.close

    expect([join(1), host.value]).to eq([[0, 1]] * 2)
  ensure
    strangers&.each(&:close)
  end

  it "refuses a repeated rank, another size and another job, and says who is missing" do
    host = waiter { join(0, size: 4, timeout: 1.5) }
    first = connect.tap { _1.write(greeting(1, 4)) }

    expect { join(1, size: 4) }.to raise_error(CUCommunicationError, /rank 1 has already joined/)
    expect { join(1, size: 3) }.to raise_error(CUCommunicationError, /has 4 ranks, not 3/)
    expect(connect.tap { _1.write(greeting(9, 4)) }.read).to end_with("the job has no rank 9")
    expect(connect.tap { _1.write(greeting(2, 4, "other")) }.read).to include("SGC_CUDA_JOB_TOKEN differs")
    expect([host.value.message, first.read]).to all(end_with("the ranks [2, 3] did not come within 1.5 s"))
  end

  it "gives up on a rank 0 that is absent, silent, gone or something else" do
    expect { join(1, timeout: 0.1) }.to raise_error(CUCommunicationError, /did not listen at #{address} within 0.1 s/)
    TCPServer.open("127.0.0.1", port) do |server|
      expect { join(0) }.to raise_error(CUCommunicationError, /cannot listen at #{address}/)
      { "" => /has gone/, "HTTP/1.1 400" => /is no rank 0/, "sgc-cuda ranks 1+short" => /is no rank 0/,
        "sgc-cuda ranks 1-\e[2J\xFF" => /says that \?\[2J\?\z/, "x" * 5000 => /is no rank 0/ }.each do |answer, cause|
        rank = waiter { join(1) }
        server.accept.tap { _1.read(56) && _1.write(answer) }.close
        expect(rank.value).to be_a(CUCommunicationError).and have_attributes(message: cause)
      end
      expect { join(1, timeout: 0.1) }.to raise_error(CUCommunicationError, /not all of the 2 ranks came/)
    end
  end

  describe "under a launcher" do
    def place(variables, **given)
      CUCommunicator.name
      launcher = SGC.const_get(:Internal)::Ranks::Launcher
      found = with_variables(variables) { launcher.new(rank: nil, size: nil, address: nil, device: nil, **given) }
      [found.rank, found.size, found.device.ordinal, found.address]
    end

    let(:slurm) { { "SLURM_PROCID" => "4", "SLURM_NTASKS" => "8", "SLURM_LOCALID" => "1", "MASTER_ADDR" => "node0" } }
    let(:mpi) { %w[RANK SIZE LOCAL_RANK].zip(%w[2 4 1]).to_h.transform_keys { "OMPI_COMM_WORLD_#{_1}" } }
    let(:torch) do
      { "RANK" => "1", "WORLD_SIZE" => "2", "LOCAL_RANK" => "0", "MASTER_PORT" => "400", "TORCHELASTIC_RUN_ID" => "a" }
    end

    it "reads each one's variables, the innermost first" do
      expect([{}, slurm, mpi, slurm.merge(torch)].map { place(_1) })
        .to eq([[0, 1, 0, "127.0.0.1:29500"], [4, 8, 1, "node0:29500"], [2, 4, 1, "127.0.0.1:29500"],
                [1, 2, 0, "node0:401"]])
    end

    it "prefers what the program says" do
      expect(place(torch, rank: 3, size: 5, address: "[::1]:7")).to eq([3, 5, 1, "[::1]:7"])
      expect(place(slurm, address: "other", device: 0)).to eq([4, 8, 0, "other:29500"])
    end

    it "refuses what makes no sense" do
      expect { place(torch.merge("RANK" => "one")) }.to raise_error(ArgumentError, /RANK is "one"/)
      expect { place(torch.merge("RANK" => "2")) }.to raise_error(ArgumentError, /0...2, not 2/)
      expect { place({}, size: 2) }.to raise_error(ArgumentError, /both rank: and size:/)
      expect { place({}, address: "host:70000") }.to raise_error(ArgumentError, /port must be in/)
      ["", "a b", "host:port", "tcp://host", "host/path", ":1"].each do |address|
        expect { place({}, address:) }.to raise_error(ArgumentError, /"host" or "host:port"/)
      end
    end
  end
end
