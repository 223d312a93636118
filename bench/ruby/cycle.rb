# frozen_string_literal: true

require "sgc/cuda"

# One cycle of the soak: it makes and uses an object of every class, and releases none of them.
class Cycle
  include SGC::CU

  ELEMENTS = 16 << 10
  PTX = <<~PTX
    .version 8.0
    .target sm_50
    .address_size 64
    .visible .global .u32 calls;
    .visible .entry touch(.param .u64 memory, .param .u32 value) { ret; }
  PTX
  SOURCE = "__global__ void touch(int* memory, int value) { *memory = value; }"

  def initialize
    @device = CUDevice.get(0)
    @device.select
    @libraries = SGC::CU.libraries.compact.keys
    @libraries |= %i[cublas cusparse] if SGC::CU.simulated?
  end

  # The classes that this machine cannot make.
  def left_out = { nvrtc: CUProgram, cublas: CUBlas, cusparse: CUSparse }.except(*@libraries).values

  # The classes that take microseconds to make.
  def light
    arrays
    host_memory
    queues
    stream_context
    errors
  end

  # Those that take milliseconds.
  def medium
    kernels(CUModule.load_data(PTX).tap { |loaded| loaded.global_array("calls", :uint32).fill(1) })
    CUProgram.compile(SOURCE, arch: "sm_#{@device.arch_version / 10}").load if @libraries.include?(:nvrtc)
    slow_memory
    blas if @libraries.include?(:cublas)
    sparse if @libraries.include?(:cusparse)
    descriptions
  end

  # A context takes a tenth of a second, and hundreds of MiB of the device.
  def heavy
    CUContext.create(@device)
    CUDevice.malloc(1 << 20)
    CUStream.create
    CUContext.pop_current
  end

  private

  def floats(size = ELEMENTS) = CUDeviceArray.zeros(:float, size)

  def arrays
    floats[1..8].write([1.5] * 8).to_a
    CUDeviceArray.random(:float, ELEMENTS, 0.0..1.0).offset(4)
    CUDeviceArray.from(:uint8, "text" * 1024).to_binary
  end

  def host_memory
    Buffer.new(:float, ELEMENTS).fill(1.5).offset(1)
    CUScalar.new(:float, 1.5)
  end

  def queues
    stream = CUStream.create(:NON_BLOCKING)
    array = stream.with { floats }
    CUStream.default.wait_event(CUEvent.create.record(stream))
    CUTimer.measure(stream) { array.fill(1) }
    CUGraph.capture { array.fill(0) }.launch(stream:)
  end

  def stream_context
    CUStreamContext.create.tap(&:event).tap(&:aux_stream).workspace.fetch(:scratch, ELEMENTS)
  end

  def errors
    CUDevice.get(CUDevice.count)
  rescue CUInvalidDeviceError => e
    e.message
  end

  def kernels(loaded) = loaded.function("touch").call(CUDeviceArray.new(:int, 1), 1, grid: 1, block: 1)

  def slow_memory
    CUDevice.malloc(4 << 20)
    floats.read(into: Buffer.new(:float, ELEMENTS, pinned: true))
    CUDeviceArray.zeros(:float, 256, memory: :managed)
    CUDeviceArray.new(:float, ELEMENTS, allocator: CUMemoryPool.create)
    Thread.new { CUStreamContext.local(0).with { floats } }.join
  end

  def descriptions = [CUDeviceGroup.new(@device).inspect, CUTopology.discover.to_json]

  def blas = CUBlas.new.axpy(2, floats, floats)

  def sparse
    library = CUSparse.new
    library.spmv(library.csr(2, 2, [0, 1, 2], [1, 0], floats(2)), floats(2), floats(2))
  end
end
