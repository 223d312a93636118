# frozen_string_literal: true

require "json"

# What the specs in spec/guarantees share.
module Guarantees
  # The reports of scripts, each of which several examples read.
  def self.reports = @reports ||= {}

  def primary = device.primary_context

  # The value of a block that runs in a new Thread.
  def in_thread(&) = quiet_thread(&).value

  # Runs the block in the current context, on a stack that then vanishes. Only its value stays reachable.
  def sole_survivor(&)
    context = CUContext.current
    in_thread { context.with(&) }.tap { settle }
  end

  # Collects garbage, and waits for the releases: a context works them off in order.
  def settle
    GC.start
    primary.with { CUDevice.malloc(1).free }
  end

  # Like `busy`, but no earlier release is left that could wait inside the driver.
  def held(stream, &)
    settle
    busy(stream, &)
  end

  # A Thread that has started the block and now waits in it. Its value is the block's, or the error that ended it.
  def waiter
    thread = quiet_thread do
      yield
    rescue StandardError => e
      e
    end
    Thread.pass while (status = thread.status) == "run"
    raise "the call did not wait, and gave #{thread.value.inspect[0, 300]}" unless status

    thread
  end

  def census(kind) = native.census.to_h.fetch(kind.to_s)

  # What a script in spec/support/scripts prints as JSON. It runs once, and must end quietly.
  def report_of(name, *arguments)
    result = Guarantees.reports[[name, *arguments]] ||= run_script(name, *arguments)
    expect([result.err, result.status.exitstatus]).to eq(["", 0])
    JSON.parse(result.out, symbolize_names: true)
  end

  def run_script(name, *arguments) = ruby("#{__dir__}/scripts/#{name}.rb", *arguments.map(&:to_s))

  private

  def quiet_thread
    Thread.new do
      Thread.current.report_on_exception = false
      yield
    end
  end
end
