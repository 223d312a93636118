# frozen_string_literal: true

# The least that Ruby accepts as a Fiber scheduler. It polls, which is good enough for a test.
class FiberScheduler
  NAP = 0.001

  # Runs the block in a new Thread that has a scheduler, and then the Fibers that it scheduled.
  def self.run
    Thread.new do
      Thread.current.report_on_exception = false
      Fiber.set_scheduler(new)
      yield.tap { Fiber.set_scheduler(nil) }
    end.value
  end

  def initialize
    @wake_times = {}
  end

  def fiber(&) = Fiber.new(blocking: false, &).tap(&:resume)

  def kernel_sleep(duration = nil) = block(nil, duration)

  def block(_blocker, timeout = nil)
    @wake_times[Fiber.current] = timeout ? now + timeout : Float::INFINITY
    Fiber.yield
    true
  ensure
    @wake_times.delete(Fiber.current)
  end

  def unblock(_blocker, fiber) = (@wake_times[fiber] = now if @wake_times.key?(fiber))

  # Claims that the IO is ready after a nap. If it is not, Ruby asks again.
  def io_wait(_io, events, _timeout) = kernel_sleep(NAP) && events

  def fiber_interrupt(fiber, error) = fiber.raise(error)

  def close
    until @wake_times.empty?
      due = @wake_times.select { |_, time| time <= now }.keys
      due.empty? ? sleep(NAP) : due.each(&:resume)
    end
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
end
