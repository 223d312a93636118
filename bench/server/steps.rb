# frozen_string_literal: true

require "timeout"
require_relative "machine"

module Server
  class WrongValue < StandardError; end

  # What requests are made of. Each step is an operation under the Watch, named after its request.
  module Steps
    private

    def filled(value = @token) = step("fill") { SGC::CU::CUDeviceArray.fill(:int, 64, value) }

    def add(...) = step("launch") { @machine.add(...) }

    def io = @watch.doing("I/O") { sleep @random.rand(0.001..0.015) }

    def step(name, &) = @watch.doing("#{@kind}: #{name}", &)

    def giving_up
      yield
    rescue Timeout::Error, SGC::CU::CUTimeoutError
      nil
    end

    def expect_all(array, value) = expect(step("to_a") { array.to_a }.uniq, [value])

    def expect(actual, wanted)
      raise WrongValue, "#{@kind} gave #{actual.inspect[0, 80]}, not #{wanted.inspect[0, 80]}" unless actual == wanted
    end
  end
end
