# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "Loading", :no_context do
  include DriverHelpers

  # Prints whether a device is available, then the class and message of the first call's error.
  let(:attempt) do
    <<~RUBY
      puts SGC::CU.available?
      begin
        CUDevice.count
      rescue CUStandardError => e
        puts e.class.name[/\\w+\\z/], e.message
      end
    RUBY
  end

  def driver_source(version, init: 0)
    "int cuDriverGetVersion(int* out) { *out = #{version}; return 0; } int cuInit(unsigned flags) { return #{init}; }"
  end

  def attempt_with(driver, env = {}) = output_of(attempt, env: { "SGC_CUDA_DRIVER" => driver, **env })

  %w[sgc/cuda sgc-cuda rubycu memory/buffer].each do |feature|
    it "requires #{feature} quietly, without a driver" do
      result = ruby("-w", "-r#{feature}", "-e", <<~RUBY, env: { "SGC_CUDA_DRIVER" => "/nowhere/libcuda.so.1" })
        print SGC::Memory::Buffer.new(:int, 2).to_a, SGC::CU::CULimit[0]
      RUBY
      expect([result.out, result.err]).to eq(["[0, 0]STACK_SIZE", ""])
    end
  end

  it "opens no driver until a call needs it, and initialises none for available?" do
    source = <<~C
      #include <unistd.h>
      __attribute__((constructor)) static void opened(void) { write(1, "opened ", 7); }
      int cuDriverGetVersion(int* out) { *out = 13000; return 0; }
      int cuInit(unsigned flags) { write(1, "initialised", 11); return 100; }
    C
    with_library(source) do |path|
      expect(output_of(<<~RUBY, env: { "SGC_CUDA_DRIVER" => path })).to eq("required opened asked initialised")
        $stdout.sync = true
        print "required "
        SGC::CU.available?
        print "asked "
        CUDevice.count rescue CUNoDeviceError
      RUBY
    end
  end

  it "adds only driver_version to a class that includes SGC::CU" do
    mixins = SGC::CU.ancestors + SGC::CU::Error.ancestors
    expect(mixins.flat_map { _1.instance_methods + _1.private_instance_methods }).to eq([:driver_version])
    expect(SGC::CU.constants.grep_v(/\ACU[A-Z]/)).to match_array(%i[Buffer MemoryPointer Error])
    expect([Buffer, MemoryPointer]).to eq([SGC::Memory::Buffer, SGC::Memory::MemoryPointer])
    expect { SGC::Internal }.to raise_error(NameError, /private/)
  end

  it "names the path tried and the remedy when there is no driver" do
    expect(attempt_with("/nowhere/libcuda.so.1"))
      .to start_with("false\nCULibraryNotFoundError\n").and include("/nowhere/libcuda.so.1", "Install", "=simulated")
  end

  it "never chooses the simulated driver by itself" do
    code = "print SGC::CU.simulated?, ' ', (CUDevice.get(0).name rescue $!.class)"
    expect(output_of(code, env: { "SGC_CUDA_DRIVER" => nil, "CUDA_VISIBLE_DEVICES" => "" }))
      .to match(/\Afalse \S+CU(LibraryNotFound|NoDevice)Error\z/)
  end

  it "says that a file is no library, or a library no driver" do
    expect(attempt_with(fixture("kernels.ptx")))
      .to start_with("false\nCULibraryNotFoundError").and include("kernels.ptx")
    with_library("int other(void) { return 0; }") do |path|
      expect(attempt_with(path)).to start_with("false\nCULibraryNotFoundError").and include(path, "no CUDA driver")
    end
  end

  it "recognises the toolkit's stub library" do
    with_library("int cuDriverGetVersion(int* out) { return 34; } int cuInit(unsigned flags) { return 34; }") do |path|
      expect(attempt_with(path)).to start_with("false\nCUStubLibraryError").and include(path, "stub", "Install")
    end
  end

  it "recognises a stub library that tells a version" do
    with_library(driver_source(13_000, init: 34)) do |path|
      expect(attempt_with(path)).to include("CUStubLibraryError", path, "stub", "Install")
    end
  end

  it "gives both versions for a driver that is too old" do
    with_library(driver_source(11_080)) do |path|
      expect(attempt_with(path)).to start_with("false\nCUNotSupportedError").and include(path, "11.8", "12.0")
    end
  end

  it "names the entry point that a driver lacks" do
    with_library(driver_source(12_000)) do |path|
      expect(attempt_with(path)).to include("CUNotSupportedError", path, "cuDeviceGetCount", "newer")
    end
  end

  it "gives the number of a code that even the driver cannot name" do
    with_library(driver_source(13_000, init: 4242)) do |path|
      expect(attempt_with(path)).to include("CUUnknownError", path, "4242")
    end
  end

  it "says what may hide the devices when there is none" do
    expect(output_of(attempt, env: { "CUDA_VISIBLE_DEVICES" => "" }))
      .to start_with("false\nCUNoDeviceError").and include("CUDA_VISIBLE_DEVICES", "nvidia-smi")
  end

  it "goes on once the program has mended the cause" do
    expect(output_of(<<~RUBY, env: { "SGC_CUDA_DRIVER" => "/nowhere/libcuda.so.1" })).to eq("CULibraryNotFoundError 2")
      CUDevice.count rescue print $!.class.name[/\\w+\\z/], " "
      ENV["SGC_CUDA_DRIVER"] = "simulated"
      print CUDevice.count
    RUBY
  end

  it "initialises the driver once, at the first call that needs it", :simulated do
    expect(output_of(<<~RUBY)).to eq("true 0 1")
      calls = -> { SGC.const_get(:Internal)::Native.calls("cuInit") }
      print SGC::CU.available?, " ", calls.call, " "
      CUDevice.get(0).select
      CUInit.init
      print calls.call
    RUBY
  end

  it "warns once when CUDA_VISIBLE_DEVICES changes too late", :simulated do
    result = script(<<~RUBY)
      CUDevice.get(0)
      ENV["CUDA_VISIBLE_DEVICES"] = "1"
      print Array.new(3) { CUDevice.get(1).ordinal }, CUDevice.count
    RUBY
    expect(result.out).to eq("[1, 1, 1]2")
    expect(result.err.lines).to match([/CUDA_VISIBLE_DEVICES/])
  end

  it "fails only the feature whose entry point is missing", :simulated do
    device.select
    { "cuDeviceGetUuid" => -> { device.uuid }, "cuCtxGetLimit" => -> { CUContext.limits },
      "cuEventCreate" => -> { CUEvent.create }, "cuMemGetInfo" => -> { CUMemory.mem_info },
      "cuCtxCreate" => -> { CUContext.create(device, &:itself) } }.each do |entry_point, feature|
      CUSimulator.hide(entry_point) do
        expect(&feature).to raise_error(CUNotSupportedError, /#{entry_point}.*newer/)
        expect(download(upload("ok"))).to eq("ok".bytes)
      end
      expect(feature.call).to be_truthy
    end
  end

  it "waits for a context on a driver from before cuCtxRecordEvent", :simulated do
    device.select
    CUSimulator.hide("cuCtxRecordEvent") do
      busy { expect { CUContext.synchronize(timeout: 0.01) }.to raise_error(CUTimeoutError) }
      expect(CUContext.synchronize).to be_nil
    end
  end
end
