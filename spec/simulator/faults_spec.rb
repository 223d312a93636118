# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "A fault of a simulated kernel", :simulated do
  include KernelHelpers

  def fault_of(kernel, *arguments, size: 4, **shape)
    result_of(kernel, size, *arguments, block: 1, **shape)
    raise "no fault"
  rescue CULaunchFailedError => e
    [e.class.name[/CU(\w+)Error\z/, 1], e.message]
  end

  let(:store_through_null) { assemble("mov.u64 x, 0; st.u32 [x], 1;") }

  it "names the line, the thread and the argument", :nvrtc do
    saxpy = CUModule.compile(<<~CUDA).function("saxpy")
      __global__ void saxpy(float a, const float* x, float* y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] += a * x[i];
      }
    CUDA
    x, y = [0, 1].map { CUDeviceArray.zeros(:float, 100_000 + _1) }
    saxpy.call(2, x, y, y.size, threads: y.size, block: 1024)
    expect { y.first }.to raise_error(CUIllegalAddressError, <<~TEXT.tr("\n", " ").strip)
      saxpy (kernel.cu:3), block (97, 0, 0), thread (672, 0, 0): a read of 4 bytes,
      0 bytes past the end of argument 2 (400,000 bytes)
    TEXT
  end

  it "names the line of a header too, and the variable as the source does", :nvrtc do
    kernel = compile(<<~CUDA, headers: { "put.h" => "\n__device__ void put(int* p, int i) { p[i] = 1; }" })
      #include "put.h"
      __global__ void k(int* out, int i) {
        __shared__ int first[4], second[4];
        put(second, i);
        *out = first[i] + second[0];
      }
    CUDA
    expect(fault_of(kernel, -1).last).to start_with("k (kernel.cu:4, in put.h:2), ")
      .and end_with("a write of 4 bytes, 4 bytes before the start of the shared variable second (16 bytes)")
  end

  {
    "ld.u8 a, [x+16];" => ["IllegalAddress", "a read of 1 byte, 0 bytes past the end of argument 1 (16 bytes)"],
    "ld.u8 a, [x+99999999];" => ["IllegalAddress", "99,999,983 bytes past the end of argument 1"],
    "ld.u8 a, [0xdeadbeef000];" => ["IllegalAddress", "at 0xdeadbeef000, which is not memory of this device"],
    "ld.u8 a, [-1];" => ["IllegalAddress", "at 0xffffffffffffffff"],
    "atom.add.u32 a, [x+2], 1;" => ["MisalignedAddress", "at byte 2 of argument 1 (16 bytes), which is not aligned"],
    "ld.u32 a, [table+4]; ld.u64 y, [table+8];" => ["IllegalAddress", "the variable table (12 bytes), which ends 4"],
    "ld.shared.u8 a, [dynamic];" => ["IllegalAddress", "past the end of dynamic shared memory (0 bytes)"],
    "ld.shared.u8 a, [0x7fffffff];" => ["IllegalAddress", "outside shared memory"],
    ".local .b8 l[4]; ld.local.u8 a, [l+4];" => ["IllegalAddress", "past the end of the thread's local memory"],
    ".shared .b8 s[4]; cvta.shared.u64 x, s; ld.global.u8 a, [x];" => ["IllegalAddress", "is not global memory"],
    "ld.param.u32 a, [out+8];" => ["IllegalAddress", "past the end of the kernel's parameters (8 bytes)"],
    "trap;" => ["LaunchFailed", "a trap"],
    "bar.sync 0, 64;" => ["LaunchFailed", "a barrier that can never complete: 1 thread waits here"],
    "mov.u32 a, 16; bar.sync a;" => ["IllegalInstruction", "barrier 16"],
    "call endless;" => ["HardwareStack", "a call of endless at a depth of 257"],
    "alloca.u64 y, 0x100000000;" => ["HardwareStack", "an alloca of 4,294,967,296 bytes"],
    "P: .callprototype _ (); call x, P;" => ["InvalidPC", "which is the address of no function"],
    "T: .branchtargets L; L: brx.idx 1, T;" => ["InvalidPC", "entry 1 of a table of 1"],
    "call free, (x);" => ["LaunchFailed", "which malloc did not give"],
    "call (y), malloc, (8); call free, (y); ld.u8 a, [y];" => ["IllegalAddress", "which was freed"],
    "call (y), malloc, (1 << 40); st.u8 [y], 1;" => ["IllegalAddress", "through a null pointer"]
  }.each do |body, (error, words)|
    it "is a CU#{error}Error for #{body}" do
      kernel = assemble(body, before: <<~PTX)
        .global .align 8 .b8 table[12]; .extern .shared .b8 dynamic[]; .func endless() { call endless; }
        .extern .func (.param .b64 p) malloc(.param .b64 n); .extern .func free(.param .b64 p);
      PTX
      expect(fault_of(kernel)).to match([error, start_with("k (line ").and(include(words))])
    end
  end

  it "lets calls go deeper in a context with a larger stack" do
    CUContext.create(device) do
      CUContext.set_limit(:STACK_SIZE, 8192)
      kernel = assemble("call endless;", before: ".func endless() { call endless; }")
      expect(fault_of(kernel).last).to include("at a depth of 2,049")
    end
  end

  it "names both places where a warp's lanes wait for each other" do
    kernel = assemble("mov.u32 a, %tid.x; setp.lt.u32 p, a, 8;\n@p bar.warp.sync -1;\nbar.sync 0;")
    expect(fault_of(kernel, block: 32).last).to include("(line 6 of the PTX)", "(line 7 of the PTX)", "never complete")
  end

  it "finds an overrun of pinned memory that fills its pages" do
    buffers = Array.new(3) { Buffer.new(:uint8, 4096, pinned: true) }
    assemble("ld.u8 a, [x+4096];").call(buffers[1], threads: 1)
    expect { CUContext.synchronize }.to raise_error(CUIllegalAddressError, /0 bytes past the end of argument 1/)
  end

  it "finds the memory of an array that was freed, however small" do
    address = CUDeviceArray.zeros(:int, 1).then { |array| array.address.tap { array.free } }
    expect(fault_of(assemble("ld.u8 a, [#{address}];")).last).to include("freed")
  end

  it "finds another device's memory that is not shared" do
    theirs = CUContext.create(CUDevice.get(1)).then { CUDevice.malloc(4) }
    CUContext.create(device)
    expect(fault_of(assemble("ld.u8 a, [#{theirs.address}];")).last).to end_with("which this device may not read")
  end

  it "is raised once, by any kind of wait, and leaves the context usable" do
    array = CUDeviceArray.from(:int, [1, 2])
    waits = [-> { CUContext.synchronize }, -> { CUStream.current.synchronize }, -> { array.to_a },
             -> { CUEvent.create.record.synchronize }, lambda {
                                                         CUSimulator.check do
                                                           store_through_null.call(nil, threads: 1)
                                                         end
                                                       }]
    waits.each_with_index do |wait, index|
      store_through_null.call(array, threads: 1) if index < 4
      expect(&wait).to raise_error(CUIllegalAddressError, /null pointer/)
      expect([array.to_a, SGC::CU.healthy?]).to eq([[1, 2], true])
    end
  end

  it "outlives the allocations and releases that come before the wait" do
    store_through_null.call(nil, threads: 1)
    Thread.new { device.select && 50.times { CUDeviceArray.new(:int, 8) } }.join
    GC.start
    expect { CUContext.synchronize }.to raise_error(CUIllegalAddressError)
  end

  it "is raised by a graph's replay, and not by its capture" do
    kernel = store_through_null
    graph = CUGraph.capture { kernel.call(nil, threads: 1) }
    CUContext.synchronize
    graph.launch
    expect { CUContext.synchronize }.to raise_error(CUIllegalAddressError)
  end

  describe "an instruction that is not simulated" do
    it "is named at the launch, and spares the module's other kernels" do
      kernels = CUModule.load_data(<<~PTX)
        #{KernelHelpers::HEADER}.func helper() { barrier.cluster.arrive; }
        .entry refused() { call helper; }
        .entry spared() { ret; }
      PTX
      expect { kernels.function("refused").call(threads: 1) }
        .to raise_error(CUNotSupportedError, /the instruction barrier.cluster.arrive \(line 4 of the PTX\)/)
      expect(CUSimulator.record { kernels.function("refused").call(threads: 1) }.size).to eq(1)
      expect { kernels.function("spared").call(threads: 1) && CUContext.synchronize }.not_to raise_error
    end

    it "is named with its special register" do
      expect { assemble("mov.u32 a, %clusterid.x;").call(nil, threads: 1) }
        .to raise_error(CUNotSupportedError, /mov.u32 with %clusterid.x \(line 5/)
    end

    ["wgmma.fence.sync.aligned;", "mapa.shared::cluster.u32 a, a, 1;",
     "tex.1d.v4.s32.s32 {a, a, a, a}, [x, {b}];",
     "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [x, {a}], [b];"].each do |body|
      it "includes #{body}" do
        expect { assemble(body).call(nil, threads: 1) }.to raise_error(CUNotSupportedError, /#{body[/[\w.:]+/]} /)
      end
    end
  end

  describe "PTX that is not valid" do
    {
      "frobnicate.u32 a;" => "frobnicate", "add.u32 a, b;" => "Arguments mismatch", "add.u32 a, b, c;" => "symbol 'c'",
      "add.u64 a, a, a;" => "Arguments mismatch", "bra NOWHERE;" => "NOWHERE", "add.u32 a b;" => "syntax error",
      "mov.u32 1, a;" => "Arguments mismatch", "@a ret;" => "Arguments mismatch", "L: L: ret;" => "Duplicate"
    }.each do |body, words|
      it "is refused at load: #{body}" do
        expect { assemble(body) }.to raise_error(CUInvalidPTXError, /line [45];.*#{words}/)
      end
    end
  end
end
