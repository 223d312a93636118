# frozen_string_literal: true

# Runs lambdas on the device and in plain Ruby, which is the oracle.
module Blocks
  TYPES = { Integer => :int64, Float => :double, TrueClass => :bool, FalseClass => :bool }.freeze
  INTEGERS = (-(2**63)...(2**63))

  def on_device(values) = CUDeviceArray.from(TYPES.fetch(values.first.class), values)

  # What a block must give for these arguments: Ruby's numbers and booleans, or the class of an error.
  def in_ruby(function, arguments)
    results = [function.call(*arguments)].flatten
    results.all? { TYPES.key?(_1.class) && (!_1.is_a?(Integer) || INTEGERS.cover?(_1)) } ? results : RangeError
  rescue StandardError => e
    e.class
  end

  # The function gives a number, a boolean or an Array of those, for every combination of the inputs.
  def expect_as_ruby(*inputs, ulps: 0, **options, &function)
    cases = inputs.first.product(*inputs.drop(1))
    expected = cases.map { in_ruby(function, _1) }
    actual = on_gpu(function, cases, expected, **options)
    wrong = cases.zip(expected, actual).reject { |_, ruby, gpu| alike?(ruby, gpu, ulps) }

    expect(wrong.first(5).map { |arguments, ruby, gpu| { arguments:, ruby:, gpu: } }).to eq([])
  end

  def refuse(message) = raise_error(CUUnsupportedCodeError, message)

  private

  # Each case runs alone, so that each can raise.
  def on_gpu(function, cases, expected, **options)
    types = expected.grep(Array).transpose.map { |all| all.any?(Float) ? :double : TYPES.fetch(all.first.class) }
    outputs = types.map { CUDeviceArray.new(_1, 1) }
    cases.map do |arguments|
      store_results(function, arguments, outputs, options)
      outputs.map(&:first)
    rescue RangeError, IndexError, ZeroDivisionError, ArgumentError, TypeError, NameError, Math::DomainError => e
      e.class
    end
  end

  def store_results(function, arguments, outputs, options)
    CUKernel.times(1, **options) do
      *results = function.call(*arguments)
      outputs.each_with_index { |output, index| output[0] = results[index] }
    end
  end

  def alike?(ruby, gpu, ulps)
    return ruby == gpu unless ruby.is_a?(Array) && gpu.is_a?(Array)

    ruby.zip(gpu).all? { |a, b| a.is_a?(Float) ? same_float?(a, b, ulps) : a == b }
  end

  def same_float?(a, b, ulps)
    return b.nan? if a.nan?

    ([a].pack("d").unpack1("q") - [b].pack("d").unpack1("q")).abs <= ulps
  end
end
