# frozen_string_literal: true

require "sgc/cuda/enumerator"

# Compares chains on the GPU with the same chains on an Array.
#
# Each new block or element type costs a compile, so the examples run few chains over many inputs.
module EnumerableHelpers
  ENUMERATION = SGC.const_get(:Internal)::Enumeration

  # What Array lacks.
  module Oracle
    def running_sum = scan(0) { |a, b| a + b }

    def scan(*initial)
      each_with_object(initial.dup) { |value, all| all << (all.empty? ? value : yield(all.last, value)) }.last(size)
    end
  end

  def array(type, values) = CUDeviceArray.from(type, values)

  def random = @random ||= Random.new(13)

  def integers(size, range = -1000..1000) = Array.new(size) { random.rand(range) }

  # Their sums are exact in any order.
  def quarters(size) = integers(size).map { |number| number / 4.0 }

  def oracle(values) = values.dup.extend(Oracle)

  # `inspect` tells 0 from 0.0 and -0.0, shows a Hash's order, and lets NaN match.
  def outcome
    result = yield
    ((result in CUEnumerator) ? result.to_a : result).inspect
  rescue ArgumentError => e
    e.message[/comparison of/] || raise
  end

  # Each input is a list of elements. The block gets an enumerator, and then an Array.
  def expect_like_ruby(type, *inputs)
    inputs.each do |values|
      on_device = array(type, values)
      expect(outcome { yield on_device.gpu }).to eq(outcome { yield oracle(on_device.to_a) })
    end
  end

  # A GPU has compute-sanitizer for this.
  def checked(&) = SGC::CU.simulated? ? CUSimulator.check(&) : yield

  def around_edges(*edges) = [0, 1, *edges.flat_map { |edge| [edge - 1, edge, edge + 1] }]

  def launches(&) = CUSimulator.record(run: true, &).map(&:name)
end
