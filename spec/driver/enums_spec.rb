# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "Enums", :no_context do
  include DriverHelpers

  {
    CUContextFlags => { SCHED_AUTO: 0, SCHED_SPIN: 1, SCHED_YIELD: 2, SCHED_BLOCKING_SYNC: 4, BLOCKING_SYNC: 4,
                        MAP_HOST: 8, LMEM_RESIZE_TO_MAX: 16 },
    CULimit => { STACK_SIZE: 0, PRINTF_FIFO_SIZE: 1, MALLOC_HEAP_SIZE: 2, PERSISTING_L2_CACHE_SIZE: 6 },
    CUFunctionCache => { PREFER_NONE: 0, PREFER_SHARED: 1, PREFER_L1: 2, PREFER_EQUAL: 3 },
    CUDeviceAttribute => { MAX_THREADS_PER_BLOCK: 1, SHARED_MEMORY_PER_BLOCK: 8, REGISTERS_PER_BLOCK: 12,
                           MAXIMUM_TEXTURE2D_ARRAY_WIDTH: 27, MAXIMUM_TEXTURE2D_ARRAY_HEIGHT: 28,
                           MAXIMUM_TEXTURE2D_ARRAY_NUMSLICES: 29, MAXINUM_TEXTURE1D_LAYERED_LAYERS: 43,
                           COMPUTE_CAPABILITY_MAJOR: 75, MEMORY_POOLS_SUPPORTED: 115, CLUSTER_LAUNCH: 120 },
    CUResult => { SUCCESS: 0, ERROR_INVALID_VALUE: 1, ERROR_NOT_FOUND: 500, ERROR_LAUNCH_FAILED: 719,
                  ERROR_UNKNOWN: 999 },
    CUComputeMode => { DEFAULT: 0, EXCLUSIVE: 1, PROHIBITED: 2, EXCLUSIVE_PROCESS: 3 },
    CUEventFlags => { DEFAULT: 0, BLOCKING_SYNC: 1, DISABLE_TIMING: 2, INTERPROCESS: 4 },
    CUStreamFlags => { DEFAULT: 0, NON_BLOCKING: 1 },
    CUFunctionAttribute => { MAX_THREADS_PER_BLOCK: 0, SHARED_SIZE_BYTES: 1, NUM_REGS: 4, BINARY_VERSION: 6 },
    CUMemoryType => { HOST: 1, DEVICE: 2, ARRAY: 3, UNIFIED: 4 },
    CUPointerAttribute => { CONTEXT: 1, MEMORY_TYPE: 2, DEVICE_POINTER: 3, HOST_POINTER: 4 }
  }.each do |enum, members|
    it "#{enum.name[/\w+\z/]} has CUDA's numbers, and maps each symbol both ways" do
      expect(enum).to be_a(Class)
      expect(enum.symbols).to include(*members.keys)
      expect(members.to_h { |name, _| [name, enum[name]] }).to eq(members)
      enum.symbols.each do |name|
        expect([enum[name.downcase], enum[enum[enum[name]]], enum.value(name)]).to all(eq(enum[name]))
        expect(name).to eq(name.upcase)
      end
    end
  end

  it "give a number's current name, not its old one" do
    expect([CUContextFlags[4], CUDeviceAttribute[8], CUDeviceAttribute[43]])
      .to eq(%i[SCHED_BLOCKING_SYNC MAX_SHARED_MEMORY_PER_BLOCK MAXIMUM_TEXTURE1D_LAYERED_LAYERS])
  end

  it "give nil for anything else" do
    expect([:NOPE, 77, -1, 2**70, 1.0, "MAP_HOST", nil, *strangers].map { CUContextFlags[_1] }).to all(be_nil)
  end

  it "OR symbols, integers and nested arrays" do
    expect(CUContextFlags.value(:SCHED_SPIN, [8, %i[lmem_resize_to_max MAP_HOST]])).to eq(25)
    expect(CUEventFlags.value(0)).to eq(0)
  end

  it "list the valid symbols for no flag or an unknown one" do
    expect_refusal([[], [[]], [:NOPE], [%i[DEFAULT NOPE]]], ArgumentError, /:DEFAULT, :BLOCKING_SYNC/) do |flags|
      CUEventFlags.value(*flags)
    end
  end

  it "refuse flags of another class or out of range" do
    expect_refusal([nil, 1.0, "DEFAULT", *strangers], TypeError, /CUEventFlags/) { CUEventFlags.value(_1) }
    expect_refusal([*out_of_range, 2**32], RangeError) { CUEventFlags.value(_1) }
  end

  it "are not changed through the list of symbols" do
    CULimit.symbols.then { _1.clear unless _1.frozen? }
    expect(CULimit.symbols).to include(:STACK_SIZE)
  end

  it "list only context flags that the driver takes" do
    # The core dump flags act on the whole process, and leave a pipe in its folder.
    untried = SGC::CU.simulated? ? CUContextFlags.symbols : CUContextFlags.symbols.select { CUContextFlags[_1] > 16 }
    in_folder do |folder|
      expect(output_of(<<~RUBY)).to eq("true" * untried.size)
        Dir.chdir(#{folder.dump})
        #{untried}.each { |flag| print CUContext.create(flag, CUDevice.get(0), &:current?) }
      RUBY
    end
  end
end
