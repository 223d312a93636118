# frozen_string_literal: true

require "json"

RSpec.describe "The sgc-cuda command" do
  include_context "with a folder"

  let(:executable) { File.join(Subprocess::ROOT, "exe/sgc-cuda") }

  def command(*arguments) = ruby(executable, *arguments, chdir: folder)

  def outcome(result) = [result.out, result.err, result.status.exitstatus]

  describe "profile", :cupti do
    let(:work) { "require 'sgc/cuda'; include SGC::CU; CUDevice.get(0).select; CUDeviceArray.zeros(:int, 9)" }

    it "runs the script as ruby would, and keeps its exit status" do
      file("my script.rb",
           "#{work}\np ARGV, $0 == __FILE__\nDir.chdir('/')\nat_exit { CUDeviceArray.zeros(:int, 9) }\nexit 7")
      result = command("profile", "--output", "out.json", "my script.rb", "--help", "")

      expect(outcome(result)).to match([%(["--help", ""]\ntrue\n), include("my script.rb:1", "my script.rb:4"), 7])
      expect(JSON.parse(File.read(path("out.json")))["traceEvents"].count { _1["name"] == "fill" }).to eq(2)
    end

    it "reports on a script that raises, and only once on one that forks" do
      file("script.rb", "#{work}; Process.wait(fork {}); raise 'mine'")
      result = command("profile", "script.rb")

      expect([result.err.scan(/Share|mine/), result.status.exitstatus]).to eq([%w[Share mine], 1])
    end

    it "refuses an output that it cannot save, before the script runs" do
      file("script.rb", "puts 1")

      expect(outcome(command("profile", "--output", "no/out.html", "script.rb"))).to match(["", /folder is missing/, 1])
      expect(outcome(command("profile", "--output", "out.txt", "script.rb")))
        .to match(["", /invalid argument: --output out.txt, which must end in .html or .json/, 2])
    end
  end

  describe "run", :simulated do
    # Each rank notes its process, and waits for the others to have done so.
    let(:meet) { "File.write(ENV['RANK'], $$); sleep 0.01 until %w[0 1 2].all? { File.size?(_1) }" }

    def ranks_alive = %w[0 1 2].select { File.exist?("/proc/#{File.read(path(_1))}") }

    it "gives each rank its place, one job and the script's arguments" do
      file("script.rb", "puts [*ENV.values_at(*ARGV.drop(1)), ARGV[0]].join(' ')")
      names = %w[RANK LOCAL_RANK WORLD_SIZE MASTER_ADDR MASTER_PORT SGC_CUDA_JOB_TOKEN]
      result = command("run", "-n", "3", "script.rb", "-n", *names)
      lines = result.out.lines.sort.map(&:split)

      expect([lines.map { _1.first(2) }, result.status.exitstatus]).to eq([[%w[0 0], %w[1 1], %w[2 2]], 0])
      expect(lines.map { _1.drop(2) }.uniq).to match([["3", "127.0.0.1", /\A\d+\z/, /\A\h{32}\z/, "-n"]])
    end

    { "exit 9" => [9, "exited with 9"],
      "Process.kill(:KILL, $$)" => [137, "was ended by SIGKILL"] }.each do |code, (status, how)|
      it "ends all the ranks when one #{how}" do
        file("script.rb", "#{meet}; ENV['RANK'] == '1' ? (#{code}) : sleep")

        expect(outcome(command("run", "-n", "3", "script.rb")))
          .to eq(["", "sgc-cuda: rank 1 #{how}, so the others are ended too\n", status])
        expect(ranks_alive).to be_empty
      end
    end

    it "ends them when it is ended itself" do
      file("script.rb", "#{meet}; Process.kill(:TERM, Process.ppid) if ENV['RANK'] == '0'; sleep")

      expect([command("run", "-n", "3", "script.rb").status.termsig, ranks_alive]).to eq([Signal.list["TERM"], []])
    end

    it "needs a count and a script" do
      file("script.rb", "")
      { %w[script.rb] => "missing option: -n", %w[-n 0 script.rb] => "invalid argument: -n 0",
        %w[-n 2] => "missing argument: SCRIPT", %w[-n 2 other.rb] => "no such script: other.rb" }.each do |words, cause|
        expect(outcome(command("run", *words))).to match(["", start_with("sgc-cuda: #{cause}\n"), 2])
      end
    end
  end

  it "watches a device", :nvml do
    result = command("watch", "--device", "0", "--interval", "0.01", "--count", "3")

    expect([result.err,
            result.out.scan(/^Device 0: .*\n(?:  .*\n)*?  Memory in use +[\d.]+ \w+ of /).size]).to eq(["", 3])
  end
end
