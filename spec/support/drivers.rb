# frozen_string_literal: true

# Lets one example run on the real driver and on the simulated one.
module Drivers
  # Seconds after which an example counts as hung.
  PATIENCE = 120
  FIXTURES = File.expand_path("../fixtures", __dir__)
  # Ends when the host sets the flag, or by itself after five seconds.
  GATE = <<~PTX
    .version 8.0
    .target sm_50
    .address_size 64
    .visible .entry gate(.param .u64 flag) {
      .reg .pred %p; .reg .b32 %open; .reg .b64 %flag, %end, %now;
      ld.param.u64 %flag, [flag];
      mov.u64 %end, %globaltimer;
      add.u64 %end, %end, 5000000000;
    POLL:
      ld.volatile.u32 %open, [%flag];
      mov.u64 %now, %globaltimer;
      setp.eq.u32 %p, %open, 0;
      setp.lt.and.u64 %p, %now, %end, %p;
      @%p bra POLL;
      ret;
    }
  PTX

  def device = CUDevice.get(0)

  def fixture(name) = File.join(FIXTURES, name)

  # The fixture kernels, in the context that is current at the first call.
  def kernels = @kernels ||= CUModule.load(fixture("kernels.ptx"))

  # The extension's private functions. On the simulated driver: `calls(entry_point)`, `census` and `misuses`.
  def native = SGC.const_get(:Internal)::Native

  # Keeps the stream busy while the block runs. Loading a module waits for the device, so do that before.
  def busy(stream = CUStream.current, &)
    return CUSimulator.hold(stream, &) if SGC::CU.simulated?

    # A release that began after the gate was launched would wait for it inside the driver.
    stream.with { GC.start || CUDevice.malloc(1).free }
    gate, flag = stream.with { [CUModule.load_data(GATE).function("gate"), Buffer.new(:int, 1, pinned: true)] }
    gate.call(flag, grid: 1, block: 1, stream:)
    begin
      yield
    ensure
      # After its context is destroyed the flag is out of reach, and the kernel ends by itself.
      flag[0] = 1 unless flag.freed?
    end
  end

  # Polls until the block is true, for what another thread or the garbage collector is about to do.
  def eventually
    sleep 0.005 until yield
    true
  end
end
