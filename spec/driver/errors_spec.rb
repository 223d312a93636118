# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "Errors" do
  include DriverHelpers

  def named(name) = SGC::CU::Error.const_get("CU#{name}Error")

  {
    Device: %i[DeviceNotInitialized DeviceDeinitialized NoDevice InvalidDevice PeerAccessUnsupported],
    Context: %i[InvalidContext ContextAlreadyCurrent ContextAlreadyInUse UnsupportedLimit PrimaryContextActive
                ContextIsDestroyed],
    Launch: %i[LaunchFailed IllegalAddress LaunchOutOfResources LaunchTimeout LaunchIncompatibleTexturing],
    Parameter: %i[InvalidValue InvalidHandle],
    Memory: %i[OutOfMemory],
    PeerAccess: %i[PeerAccessAlreadyEnabled PeerAccessNotEnabled],
    Map: %i[MapFailed UnMapFailed ArrayIsMapped AlreadyMapped NotMapped NotMappedAsArray NotMappedAsPointer],
    Library: %i[SharedObjectSymbolNotFound SharedObjectInitFailed LibraryNotFound],
    Hardware: %i[ECCUncorrectable],
    File: %i[NoBinaryForGPU FileNotFound InvalidSource InvalidImage],
    Reference: %i[ReferenceNotFound],
    Profiler: %i[ProfilerDisabled ProfilerNotInitialized ProfilerAlreadyStarted ProfilerAlreadyStopped],
    Other: %i[AlreadyAcquired NotReady OperatingSystem NotSupported Fork Timeout],
    Unknown: []
  }.each do |family, members|
    it "have the #{family} family" do
      expect(named(family).superclass).to be(CUStandardError)
      expect(members.map { named(_1) }).to all(be < named(family))
    end
  end

  it "are RuntimeErrors that SGC::CU shows too, and that take just a message" do
    SGC::CU::Error.constants.each do |name|
      expect { raise SGC::CU.const_get(name, false), "mine" }.to raise_exactly(SGC::CU::Error.const_get(name), "mine")
      expect(SGC::CU.const_get(name)).to be < RuntimeError
    end
  end

  it "count an illegal address as a failed launch" do
    expect(CUIllegalAddressError.new("x")).to be_a(CULaunchFailedError).and have_attributes(code: 700)
    expect(CULaunchFailedError.new("x")).to have_attributes(code: 719, name: :ERROR_LAUNCH_FAILED)
  end

  it "are exactly what `rescue SGC::CU::Error` catches, even once Object includes it" do
    expect(output_of(<<~RUBY)).to eq("ours other other ")
      include SGC::CU::Error
      [CUNoDeviceError, RuntimeError, TypeError].each do |kind|
        raise kind, "x"
      rescue SGC::CU::Error
        print "ours "
      rescue StandardError
        print "other "
      end
    RUBY
  end

  it "tell the code, its name, the attempt with its values, and the driver's answer" do
    expect { device.attribute(9999) }.to raise_error(CUInvalidValueError) do |error|
      expect(error).to have_attributes(code: 1, name: :ERROR_INVALID_VALUE)
      expect(error.message).to include("attribute", "9999", "CUDA_ERROR_INVALID_VALUE", "argument")
    end
  end

  describe "from the driver", :simulated do
    def error_for(code)
      CUSimulator.fail_next("cuCtxGetCacheConfig", code)
      CUContext.cache_config
    rescue CUStandardError => e
      e
    end

    it "have a class of their own for every code" do
      # These end the process's use of CUDA.
      faults = [214, 220, 226, 700, 702, 710, *714..719, 721, 810]
      names = CUResult.symbols.reject { [0, *faults].include?(CUResult[_1]) }
      errors = names.map { error_for(_1) }
      expect(errors.map { [_1.name, _1.code] }).to eq(names.map { [_1, CUResult[_1]] })
      expect(errors.map(&:class).uniq.size).to eq(names.size)
    end

    it "have the classes that old programs rescue" do
      classes = { 1 => :InvalidValue, 2 => :OutOfMemory, 3 => :DeviceNotInitialized, 4 => :DeviceDeinitialized,
                  100 => :NoDevice, 101 => :InvalidDevice, 200 => :InvalidImage, 201 => :InvalidContext,
                  206 => :UnMapFailed, 209 => :NoBinaryForGPU, 215 => :UnsupportedLimit, 301 => :FileNotFound,
                  400 => :InvalidHandle, 500 => :ReferenceNotFound, 600 => :NotReady, 701 => :LaunchOutOfResources,
                  709 => :ContextIsDestroyed, 801 => :NotSupported, 999 => :Unknown }
      expect(classes.keys.map { error_for(_1).class }).to eq(classes.values.map { named(_1) })
    end

    it "give an unknown code as CUUnknownError with its number, and the program goes on" do
      [12_345, (2**31) - 1].each do |code|
        expect(error_for(code)).to be_an_instance_of(CUUnknownError).and have_attributes(code:, message: /#{code}/)
      end
      expect([CUContext.cache_config, SGC::CU.healthy?]).to eq([:PREFER_NONE, true])
    end

    it "leave nothing behind when a creation fails" do
      image = ptx
      { "cuCtxCreate" => -> { CUContext.create(device) }, "cuMemAlloc" => -> { CUDevice.malloc(8) },
        "cuStreamCreateWithPriority" => -> { CUStream.create }, "cuEventCreate" => -> { CUEvent.create },
        "cuMemHostAlloc" => -> { Buffer.new(:int, 1 << 24, pinned: true) },
        "cuModuleLoadDataEx" => -> { CUModule.load_data(image) } }.each do |entry_point, create|
        CUSimulator.fail_next(entry_point, :ERROR_OPERATING_SYSTEM)
        expect(&create).to raise_error(CUOperatingSystemError, /#{entry_point}/)
        expect(CUContext.stack).to eq([device.primary_context])
      end
    end
  end
end
