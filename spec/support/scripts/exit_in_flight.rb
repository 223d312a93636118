# frozen_string_literal: true

# Usage: exit_in_flight.rb ENDING ACTIVITY...
# Starts each activity in a Thread, and ends the process while they go on.
require_relative "prelude"

ending, *names = ARGV
context = device.select
stream = CUStream.create(:NON_BLOCKING)
array = CUDeviceArray.zeros(:uint8, 32 << 20)
bytes = array.to_binary
doomed = [CUDevice.malloc(16), Buffer.new(:int, 4, pinned: true)]
KEPT = [kernels, CUEvent.create.record, CUGraph.capture do
  array.fill(1)
end, CUMemoryPool.create, CUStreamContext.local].freeze
source = Array.new(300) { |index| "__global__ void k#{index}(float* x) { *x = sinf(*x) * #{index}; }" }.join("\n")

activities = {
  "wait" => -> { stream.synchronize },
  "release" => -> { doomed.each(&:free) },
  "load" => -> { CUModule.load(fixture("kernels.ptx")) },
  "upload" => -> { loop { array.write(bytes) } },
  "download" => -> { loop { array.to_binary } },
  "compile" => -> { loop { CUProgram.compile(source, arch: "sm_90", cache: false) } },
  "create" => -> { loop { CUContext.create(device).destroy } },
  "capture" => -> { CUGraph.capture { sleep } }
}

# The Fiber is never resumed, so the stream stays busy to the end.
HOLDER = Fiber.new { context.with { busy(stream) { Fiber.yield } } }
HOLDER.resume if names.intersect?(%w[wait release load])
threads = names.map { |name| Thread.new { context.with { activities.fetch(name).call } } }
# Sleeping, unlike passing, also gets the GVL back from a Thread that never has to wait.
sleep 0.02
abort "an activity has ended" unless threads.all?(&:alive?)

at_exit { puts "at_exit ran" }
case ending
when "exit" then exit 7
when "raise" then raise "the program's own error"
when "signal" then Process.kill("TERM", Process.pid) && sleep
end
