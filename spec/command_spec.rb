# frozen_string_literal: true

require "json"

RSpec.describe "The sgc-cuda command" do
  let(:executable) { File.join(Subprocess::ROOT, "exe/sgc-cuda") }
  let(:no_driver) { { "SGC_CUDA_DRIVER" => fixture("missing/libcuda.so.1") } }
  let(:no_nvrtc) { { "SGC_CUDA_NVRTC" => fixture("missing") } }

  # `before` is Ruby to run first, with the gem loaded on the simulated driver.
  def command(*arguments, before: nil, env: {}, **options)
    return ruby(executable, *arguments, env:, **options) unless before

    ruby("-rsgc/cuda/simulator", "-e", "include SGC::CU; #{before}; load #{executable.dump}", "--", *arguments,
         env: { "SGC_CUDA_DRIVER" => "simulated", **env }, **options)
  end

  def printed(...)
    result = command(...)
    expect([result.err, result.status.exitstatus]).to eq(["", 0])
    result.out
  end

  def verdicts(text) = text.scan(/^(ok|skip|warn|FAIL) +(.{14})/).to_h { |verdict, label| [label.strip, verdict] }

  def widest(text) = text.lines(chomp: true).map(&:size).max

  describe "info" do
    it "is the default, and shows each device with its limits within 80 columns" do
      text = printed

      CUDevice.all.each { |gpu| expect(text).to include("Device #{gpu.ordinal}: #{gpu.name}", gpu.uuid) }
      expect(text).to match(/^ +STACK_SIZE +1024 \(1 KiB\)$/).and match(/^  Cache config +PREFER_NONE$/)
      expect(text).to include("1024 threads, within 1024 x 1024 x 64", "Peer access", "Memory in use")
      expect(text).not_to include("WARP_SIZE", "\e")
      expect(widest(text)).to be <= 80
    end

    it "gives exact numbers as JSON" do
      report = JSON.parse(printed("info", "--json", "--all", "--device", "0"))

      expect(report["driver"]).to include("simulated" => SGC::CU.simulated?)
      expect(report["devices"]).to contain_exactly(
        include("ordinal" => 0, "uuid" => device.uuid, "total_mem" => device.total_mem, "cache_config" => "PREFER_NONE",
                "limits" => include("STACK_SIZE" => 1024), "attributes" => include("WARP_SIZE" => 32))
      )
    end

    it "lists each attribute once, aligned, and without the old names", :simulated do
      rows = printed("--all", "--device", "1")[/^  Attributes\n(.*?)\n\n/m, 1].lines
      names = rows.map { |row| row.split.first.to_sym }
      number = CUDeviceAttribute.method(:[])

      expect(names.map(&number)).to match_array(device.attributes.keys.map(&number).uniq)
      expect(names).not_to include(:SHARED_MEMORY_PER_BLOCK, :MAXINUM_TEXTURE1D_LAYERED_LAYERS)
      expect(rows.map { |row| row[/\A +\w+ +-?\d+/].size }.uniq.size).to eq(1)
      expect(rows).to include(/ CLOCK_RATE +1980000 \(1.98 GHz\)$/, / COMPUTE_MODE +0 \(DEFAULT\)$/, / WARP_SIZE +32$/)
    end

    it "fits 16 devices into 80 columns", :simulated do
      text = printed("--all", env: { "SGC_CUDA_SIMULATED_DEVICES" => "16" })

      expect(text.scan(/^Device \d+/).size).to eq(16)
      expect(text.lines.last.split).to eq(["15", *["yes"] * 15, "-"])
      expect(widest(text)).to be <= 80
    end

    it "goes on past a device that refuses a context", :simulated do
      refusing = <<~RUBY
        CUContext.singleton_class.prepend(Module.new do
          def create(device) = device.ordinal.zero? ? raise(CUDeviceUnavailableError, "it is busy") : super
        end)
      RUBY
      first, second = printed(before: refusing).split(/^Device /).drop(1)

      expect(first).to match(/No context +it is busy/).and include("Kernel limits")
      expect(second).to include("Context limits")
    end
  end

  it "prints the topology" do
    expect(CUTopology.from_json(printed("topology"))).to eq(CUTopology.discover)
  end

  describe "doctor" do
    it "passes, and launches a kernel" do
      expect(verdicts(printed("doctor"))).to include(
        "Driver" => "ok", "Devices" => "ok", "Context" => "ok", "Copy" => "ok", "Cache" => "ok",
        "PTX launch" => "ok", "NVRTC" => SGC::CU.libraries[:nvrtc] ? "ok" : "warn"
      )
    end

    it "tries each library that there is" do
      names = %w[cuBLAS cuSPARSE cuFFT CUPTI NVML]
      found = names.map { |name| SGC::CU.libraries[name.downcase.to_sym] || SGC::CU.simulated? }
      text = printed("doctor", env: no_nvrtc)

      expect(verdicts(text).values_at(*names)).to eq(found.map { _1 ? "ok" : "skip" })
      expect(text.scan(/gave\s+the\s+right\s+result$/).size).to eq(found.count(&:itself))
    end

    it "warns about a library that gives a wrong result", :simulated do
      breakage = "$VERBOSE = nil; CUBlas.define_method(:dot) { |*| 0.0 }; CUSparse.define_method(:spmv) { |*, y| y }"
      text = printed("doctor", before: breakage, env: no_nvrtc)

      expect(text.scan(/^warn +(\w+) +it gave a wrong result/).flatten).to eq(%w[cuBLAS cuSPARSE])
    end

    it "fails without a driver, and still checks the compiler", :nvrtc, :simulated do
      result = command("doctor", env: no_driver)

      expect(verdicts(result.out)).to include("Driver" => "FAIL", "Devices" => "skip", "NVRTC" => "ok")
      expect(result.out).to include("SGC_CUDA_DRIVER").and end_with("the Driver check failed.\n")
      expect(result.status.exitstatus).to eq(1)
    end

    {
      "Devices" => 'ENV["SGC_CUDA_SIMULATED_DEVICES"] = "0"',
      "Context" => 'CUSimulator.fail_next("cuDevicePrimaryCtxRetain", :ERROR_DEVICE_UNAVAILABLE)',
      "Copy" => 'CUDeviceArray.define_method(:to_binary) { "\0" * nbytes }',
      "PTX launch" => "CUDeviceArray.define_method(:to_a) { [0] * size }"
    }.each do |label, breakage|
      it "exits 1 with a remedy when the #{label} check fails", :simulated do
        result = command("doctor", before: "$VERBOSE = nil; #{breakage}", env: no_nvrtc)

        expect(verdicts(result.out).select { |_, verdict| verdict == "FAIL" }.keys).to eq([label])
        expect(result.out).to match(/Remedy: |nvidia-smi/)
        expect([result.err, result.status.exitstatus]).to eq(["", 1])
      end
    end

    it "only warns about a missing NVRTC and an unsafe cache", :simulated do
      Dir.mktmpdir do |parent|
        FileUtils.mkdir(shared = File.join(parent, "cache"))
        File.chmod(0o777, shared)
        text = printed("doctor", env: { "SGC_CUDA_CACHE_DIR" => shared, **no_nvrtc })

        expect(verdicts(text)).to include("NVRTC" => "warn", "Headers" => "skip", "Cache" => "warn")
        expect(text).to include("pip install", "SGC_CUDA_CACHE_DIR")
      end
    end
  end

  describe "console" do
    it "starts irb with SGC::CU included and device 0 selected" do
      Dir.mktmpdir do |home|
        env = { "HOME" => home, "IRBRC" => nil, "XDG_CONFIG_HOME" => nil }
        result = command("console", stdin_data: "CUContext.current\nCUDeviceArray.from(:int, 1..9).sum\n", env:)

        expect(result.out).to include("#<CUContext primary device=0").and match(/^(=> )?45$/)
        expect(result.status).to be_success
      end
    end

    it "says how to get irb", :simulated do
      Dir.mktmpdir do |folder|
        File.write(File.join(folder, "irb.rb"), 'raise LoadError, "cannot load such file -- irb"')
        result = command("console", before: "$LOAD_PATH.unshift(#{folder.dump})")

        expect(result.err).to start_with("sgc-cuda: the console needs irb").and include("gem install irb")
        expect(result.status.exitstatus).to eq(1)
      end
    end
  end

  describe "any command", :simulated do
    %w[info topology doctor console].each do |name|
      it "takes --help, --version and --simulated, as #{name}" do
        expect(printed(name, "--help", env: no_driver)).to start_with("Usage: sgc-cuda").and include("  #{name} ")
        expect(printed(name, "--version", env: no_driver)).to eq("sgc-cuda #{SGC::VERSION}\n")
        expect(command(name, "--simulated", env: no_driver, stdin_data: "").out).to include("Simulated H200")
      end
    end

    {
      %w[infos] => "unknown command: infos", %w[info more] => "unexpected argument: more",
      %w[--colour] => "invalid option: --colour", %w[--device] => "missing argument: --device",
      %w[--device=-1] => "invalid argument: --device=-1", %w[doctor --json] => "only info takes this option: --json"
    }.each do |arguments, message|
      it "refuses `#{arguments.join(" ")}` with status 2" do
        result = command(*arguments)

        expect([result.out, result.err.lines.first, result.status.exitstatus]).to eq(["", "sgc-cuda: #{message}\n", 2])
      end
    end

    it "fails with one message and no backtrace" do
      absent = command("--device", "2")
      driverless = command("topology", env: no_driver)

      expect(absent.err).to eq("sgc-cuda: there is no device 2; choose from 0, 1\n")
      expect(driverless.err).to start_with("sgc-cuda: ").and include("missing/libcuda.so.1")
      expect(driverless.err).not_to match(/\.rb:\d+/)
      expect([absent, driverless].map { [_1.out, _1.status.exitstatus] }).to all(eq(["", 1]))
    end

    it "ends quietly when its reader has gone" do
      result = command("--all", before: "IO.pipe { |_, writer| $stdout.reopen(writer) }")

      expect([result.err, result.status.termsig]).to eq(["", Signal.list["PIPE"]])
    end

    it "ends quietly on Ctrl-C" do
      interrupting = 'trap("INT", "DEFAULT"); def CUDevice.all = Process.kill("INT", Process.pid) && sleep'
      result = command(before: "$VERBOSE = nil; #{interrupting}")

      expect([result.err, result.status.termsig]).to eq(["", Signal.list["INT"]])
    end

    it "is not loaded with the gem" do
      expect(output_of("p $LOADED_FEATURES.grep(%r{cuda/command|/optparse})")).to eq("[]\n")
    end
  end
end
