# frozen_string_literal: true

require_relative "../driver/helpers"

RSpec.describe "SGC::CU.profile", :cupti do
  include DriverHelpers
  include Guarantees

  let(:array) { CUDeviceArray.zeros(:int, 1000) }
  let(:kernel) { CUModule.load_data(ptx(name: "_Z4idlev")).function("idle") }

  def profile(...) = SGC::CU.profile(...)

  def range(...) = SGC::CU.range(...)

  def here(offset = 0) = "#{__FILE__}:#{caller_locations(1, 1).first.lineno + offset}"

  def kernels_of(profile) = profile.events.select { _1.kind == :kernel }

  before { [array, kernel] }

  it "gives each launch its shape, its times and its line" do
    found = profile { kernel.call(grid: [3, 2], block: 64) && :done }

    expect(found.events).to match([have_attributes(name: "idle", kind: :kernel, grid: [3, 2, 1], block: [64, 1, 1],
                                                   device: 0, nbytes: nil, location: here(-3))])
    expect(found.events.first).to be_frozen.and have_attributes(
      start: be_between(0, found.duration), duration: be_between(1e-9, found.duration),
      registers: kernel.attribute(:NUM_REGS).then { be_between(_1, _1 + 16) }
    )
    expect(found).to have_attributes(result: :done, dropped: 0, lost: 0, idle: be_between(0, found.duration))
  end

  it "totals each name from each line, the longest first" do
    found = profile do
      3.times { kernel.call(grid: 1, block: 1) }
      kernel.bind(grid: 1, block: 1).call
    end
    thrice = found.events.first(3).map(&:duration)

    expect(found.totals.to_h { [_1.location, _1.calls] }).to eq(here(-5) => 3, here(-4) => 1)
    expect(found.totals.find { _1.calls == 3 })
      .to have_attributes(duration: be_within(1e-9).of(thrice.sum), least: thrice.min, most: thrice.max)
    expect(found.totals.map(&:duration)).to eq(found.totals.map(&:duration).sort.reverse)
    expect(found.idle).to be_within(1e-6).of(found.duration - found.events.sum(&:duration))
  end

  [4, 100_000, 1 << 20, 9 << 20].each do |bytes|
    it "counts every byte of copies of #{bytes}, whatever their route" do
      data = "x" * bytes
      found = profile { CUDeviceArray.from(:uint8, data).dup.to_binary }

      expect(found.totals.to_h { [_1.name, [_1.kind, _1.nbytes, _1.location]] })
        .to eq(["copy to device", "copy on device", "copy to host"].to_h { [_1, [:copy, bytes, here(-3)]] })
    end
  end

  it "sees fills, libraries and other streams" do
    matrix = CUTensor.zeros(:float, [8, 8]).tap { _1.matmul(_1) }
    stream = CUStream.create(:NON_BLOCKING)
    found = profile do
      stream.with { array.fill(0) }
      matrix.matmul(matrix)
    end

    expect(found.events).to include(have_attributes(kind: :fill, nbytes: 4000, location: here(-4)),
                                    have_attributes(kind: :kernel, location: here(-4)))
    expect(found.events.map(&:stream).uniq.size).to eq(2)
  end

  it "names a block's kernel for its place, inside a graph too", :nvrtc do
    numbers = array
    graph = CUGraph.capture do
      CUKernel.times(1000) { numbers[_1] += 1 }
      numbers.gpu.map { _1 * 2 }.into(numbers)
    end
    found = profile { graph.launch }

    expect(kernels_of(found).map { [_1.name, _1.location] })
      .to match([["block at #{here(-6)}", here(-3)], [/\A\w+ of block at #{Regexp.escape(here(-5))}\z/, here(-3)]])
  end

  %w[select partition(8).first.push_current].each do |choice|
    it "sees each round of a loop that was captured before any profile, after #{choice}", :nvrtc do
      expect(output_of(<<~RUBY)).to eq("[6, 6]\n")
        CUDevice.get(0).#{choice}
        left = CUDeviceArray.zeros(:int, 1)
        graph = CUGraph.capture { left.fill(3) && CUGraph.while(left) { CUKernel.times(1) { left[_1] -= 1 } } }
        profiles = Array.new(2) { graph.launch && SGC::CU.profile { 2.times { graph.launch } } }
        p(profiles.map { |profile| profile.events.count { _1.name.start_with?("block at") } })
      RUBY
    end
  end

  it "covers every thread, and waits for unfinished work" do
    stream = CUStream.create(:NON_BLOCKING)
    settle
    thread = queued = nil
    busy(stream) do
      thread = waiter { profile { queued = in_thread { kernel.call(grid: 1, block: 1, stream:) } } }
      expect([eventually { queued }, thread.join(0.05)]).to eq([true, nil])
    end

    expect(thread.value.events).to include(have_attributes(name: "idle", location: here(-4)))
    expect(thread.value.waiting).to be_positive
  end

  it "tells compiling from waiting", :nvrtc do
    found = profile { CUModule.compile("__global__ void fresh() {}", cache: false) }

    expect(found.compiling).to be_between(found.duration / 2, found.duration)
    expect(profile { kernel.call(grid: 1, block: 1) }.compiling).to eq(0)
  end

  it "keeps the totals past its limit, and says what it dropped" do
    found = profile(limit: 10) { 2500.times { range("round") { kernel.call(grid: 1, block: 1) } } }

    expect(found.events.map(&:kind).tally).to eq(kernel: 10, range: 10)
    expect(found.totals.map { [_1.calls, _1.location] }).to eq([[2500, here(-3)]])
    expect(found.to_s).to include("4980 events came after the limit")
  end

  it "prints a table" do
    text = profile { kernel.call(grid: 1, block: 1) && array.to_a }.to_s
    time = /[\d.]+ [nmu]?s/

    expect(text.lines.first.split).to eq(%w[Share Total Calls Mean Least Most GB/s Name Queued at])
    expect(text).to match(/^ *[\d.]+% +#{time} +1( +#{time}){3} +idle +\S*profile_spec.rb:\d+$/)
      .and match(/ [\d.]+ +copy to host /).and match(/idle for #{time} .* waited for #{time} and compiled for 0 ns/)
    expect(profile { nil }.to_s).to start_with("No work ran")
  end

  it "records nothing from before or after" do
    kernel.call(grid: 1, block: 1)
    first = profile { array.fill(0) }
    kernel.call(grid: 1, block: 1)

    expect([first, profile { nil }].map { |found| found.events.map(&:kind) }).to eq([[:fill], []])
  end

  it "leaves graphs and libraries working, and sees them again in later profiles", :nvrtc do
    expect(output_of(<<~RUBY)).to eq("[2, 2, 2, 2]\n[21, 21]\n")
      CUDevice.get(0).select
      x = CUDeviceArray.zeros(:int, 2)
      ones = CUTensor.from(:float, [[1]])
      step = proc { x.gpu.map { _1 + 1 }.into(x) }
      graphs = [CUGraph.capture(&step), SGC::CU.profile { CUGraph.capture(&step).tap(&:launch) }.result]
      seen = Array.new(4) do
        [step.call, graphs.each(&:launch), ones.matmul(ones).to_a]
        SGC::CU.profile { graphs.each(&:launch) && ones.matmul(ones) }.events.count { _1.name.include?("-e:") }
      end
      p seen, x.to_a
    RUBY
  end

  it "ends cleanly however the block ends" do
    expect { profile { kernel.call(grid: 1, block: 1) && raise(IOError, "mine") } }.to raise_error(IOError, "mine")
    expect(catch(:out) { profile { throw :out, 1 } }).to eq(1)
    expect { Timeout.timeout(0.05) { profile { sleep } } }.to raise_error(Timeout::Error)
    expect(profile { array.fill(0) }.events.map(&:kind)).to eq([:fill])
  end

  it "can be interrupted while it starts" do
    20.times do |turn|
      thread = Thread.new { profile { sleep } }
      turn.times { Thread.pass }
      thread.kill.join

      expect(profile { array.fill(0) }.events.map(&:kind)).to eq([:fill])
    end
  end

  it "raises a queued block's error, and ends", :nvrtc do
    numbers = array

    expect { profile { CUKernel.times(1, wait: false) { numbers[_1 + 1000] = 1 } } }.to raise_error(IndexError)
    expect(profile { nil }.events).to be_empty
  end

  it "refuses a second profile, and goes on with the first" do
    found = profile do
      expect { profile { nil } }.to raise_error(CUProfilerAlreadyStartedError, /only one at a time/)
      range("after") { array.fill(0) }
    end

    expect(found.events.map(&:kind)).to contain_exactly(:range, :fill)
  end

  it "refuses bad arguments" do
    expect { profile }.to raise_error(ArgumentError, /needs a block/)
    expect { range("name") }.to raise_error(ArgumentError, /needs a block/)
    expect { range(1) { nil } }.to raise_error(TypeError, /range's name/)
    expect_refusal([-1, 1.5, "1", false], StandardError, /limit:/) { |limit| profile(limit:) { nil } }
    expect { CUGraph.capture { profile { nil } } }.to raise_error(CUStreamCaptureUnsupportedError)
  end

  it "lets a child that is forked inside it end quietly" do
    code = "CUDevice.get(0).select; SGC::CU.profile { (pid = fork) ? Process.wait(pid) : exit(3) }; p $?.exitstatus"

    expect(output_of(code)).to eq("3\n")
  end

  it "says how to install CUPTI", :gpu do
    result = script("SGC::CU.profile {}", env: { "SGC_CUDA_CUPTI" => fixture("missing") })

    expect(result.err).to include("CULibraryNotFoundError", "pip install nvidia-cuda-cupti")
  end

  describe "ranges" do
    it "nest, and end when their block raises" do
      found = profile do
        SGC::CU.range("outer") { SGC::CU.range(:inner) { raise IOError } }
      rescue IOError
        sleep 0.01
      end
      outer, inner = found.events

      expect(found.events.map { [_1.name, _1.kind, _1.location] }).to eq(%w[outer inner].map { [_1, :range, here(-6)] })
      expect(inner.start + inner.duration).to be_between(outer.start, outer.start + outer.duration + 1e-9)
      expect(outer.duration).to be <= found.duration - 0.01
    end

    it "only run their block outside a profile" do
      expect(range("alone") { 7 }).to eq(7)
    end

    it "reach a tool through NVTX, or say once why not" do
      code = '2.times { SGC::CU.range("a\0b") { $stdout.syswrite("work ") } }'
      tool = { "NVTX_INJECTION64_PATH" => "tool.so" }
      with_library(<<~C) do |library|
        #include <stdio.h>
        unsigned long nvtxRangeStartA(const char* name) { dprintf(1, "[%s ", name); return 42; }
        void nvtxRangeEnd(unsigned long range) { dprintf(1, "%lu]", range); }
      C
        expect(output_of(code, env: { "SGC_CUDA_NVTX" => library, **tool })).to eq("[a b work 42]" * 2)
      end
      expect(script(code,
                    env: { "SGC_CUDA_NVTX" => fixture("missing"),
                           **tool }).err.scan("pip install nvidia-nvtx").size).to eq(1)
    end
  end
end
