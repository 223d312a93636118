# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "Simulated kernels and their process", :simulated do
  include KernelHelpers

  # Runs the script after launching a kernel that never ends.
  def beside_endless_kernel(script)
    result = ruby("-rsgc/cuda", "-e", <<~RUBY)
      include SGC::CU
      CUDevice.get(0).select
      kernels = CUModule.load_data(#{"#{KernelHelpers::HEADER}.entry k() { L: bra L; } .entry brief() { ret; }".dump})
      other = CUStream.create(:NON_BLOCKING)
      kernels.function("k").call(grid: 1000, block: 256)
      #{script}
    RUBY
    [result.out + result.err, result.status.exitstatus]
  end

  describe "a kernel that never ends" do
    it "lets a wait time out, other streams run, and the process exit" do
      expect(beside_endless_kernel(<<~RUBY)).to eq(["SGC::CU::Error::CUTimeoutError true", 0])
        print((CUContext.synchronize(timeout: 0.05) rescue $!.class), " ")
        kernels.function("brief").call(threads: 100_000, stream: other)
        print other.synchronize.query
      RUBY
    end

    it "lets other threads run, and Ctrl-C end a wait or a check" do
      expect(beside_endless_kernel(<<~RUBY)).to eq(["interrupted " * 2, 0])
        require "sgc/cuda/simulator"
        [-> { CUContext.synchronize }, -> { CUSimulator.check { kernels.function("k").call(threads: 1) } }].each do |wait|
          Thread.new { sleep(0.05) && Process.kill(:INT, Process.pid) }
          wait.call
        rescue Interrupt
          print "interrupted "
        end
      RUBY
    end

    it "does not hang a fork" do
      expect(beside_endless_kernel(<<~RUBY)).to eq(["SGC::CU::Error::CUForkError" * 10, 0])
        10.times { Process.wait(fork { print((CUContext.synchronize rescue $!.class)) }) }
      RUBY
    end
  end

  it "runs beside the host, which can end its wait through pinned memory" do
    flag = Buffer.new(:int, 1, pinned: true)
    assemble("L: ld.volatile.u32 a, [x]; setp.eq.u32 p, a, 0; @p bra L; st.u32 [x], 2;").call(flag, threads: 1)
    expect { CUContext.synchronize(timeout: 0.02) }.to raise_error(CUTimeoutError)
    flag[0] = 1
    CUContext.synchronize
    expect(flag[0]).to eq(2)
  end

  it "gives one result on every run, even to a program that races" do
    kernel = assemble(<<~PTX)
      mov.u32 b, 0; L: ld.u32 a, [x]; mad.lo.u32 a, a, 31, %clock; st.u32 [x], a;
      add.u32 b, b, 1; setp.lt.u32 p, b, 2000; @p bra L;
    PTX
    expect(Array.new(3) { result_of(kernel, 1, grid: 3, block: 100) }.uniq.size).to eq(1)
  end

  describe "printf", :nvrtc do
    def run_twice(statement)
      kernel = compile("__global__ void k(int* out, const char* text) { #{statement}; }")
      text = CUDeviceArray.from(:uint8, "unterminated")
      result_of(kernel, 2, text)
    end

    it "prints each thread's line by the next wait, as C does" do
      expect { run_twice(<<~'CUDA') }.to output(<<~TEXT).to_stdout_from_any_process
        printf("%u|%-4d|%+.2f|%5s|%.2s|%c|%llx|%hhd|%*d|%10.3e|%g|%%\n",
               threadIdx.x, -7, 1.005f, "ab", text, 'z', ~0ull, 511, 3, 4, 12345.678, 1e-10)
      CUDA
        0|-7  |+1.00|   ab|un|z|ffffffffffffffff|-1|  4| 1.235e+04|1e-10|%
        1|-7  |+1.00|   ab|un|z|ffffffffffffffff|-1|  4| 1.235e+04|1e-10|%
      TEXT
    end

    {
      'printf("%n", out)' => "has the conversion %n", 'printf("%d %d %d", 1)' => "more arguments than were given",
      'printf("%999999999999d", 1)' => "above 4,096", 'printf("100%")' => "ends inside a conversion",
      'printf("%s", text)' => "0 bytes past the end of argument 2", 'printf("%s", 42ll)' => "null pointer"
    }.each do |statement, words|
      it "refuses #{statement}" do
        expect { run_twice(statement) }.to raise_error(CULaunchFailedError, /in printf, .*#{words}/)
      end
    end
  end
end
