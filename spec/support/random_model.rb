# frozen_string_literal: true

# What CUDeviceArray.random must give for a seed: ext/driver/kernels/generators.cu in exact arithmetic.
class RandomModel
  WORD = 2**64

  def self.split_mix(seed, index)
    bits = (seed + ((index + 1) * 0x9e3779b97f4a7c15)) % WORD
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9 % WORD
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb % WORD
    bits ^ (bits >> 31)
  end

  def initialize(type, range, seed)
    @type = type
    @range = range
    @seed = self.class.split_mix(seed, 0)
  end

  def at(index)
    return real((self.class.split_mix(@seed, index / 2) << (32 * (index % 2))) % WORD) if @type == :float

    bits = self.class.split_mix(@seed, index)
    ElementTypes::INTEGERS.key?(@type) ? integer(bits) : real(bits)
  end

  def first(count) = Array.new(count) { |index| at(index) }

  private

  def integer(bits)
    span = @range.size
    return [bits].pack("Q").unpack1(ElementTypes::DIRECTIVES.fetch(@type)) if span == WORD

    (0..).each do |attempt|
      return @range.begin + (bits * span / WORD) if bits * span % WORD >= WORD % span

      bits = self.class.split_mix(bits, attempt)
    end
  end

  def real(bits)
    working = @type == :float ? :float : :double
    digits = ElementTypes::REALS.fetch(working).first
    value = interpolate(working, Rational(bits >> (64 - digits), 2**digits))
    ElementTypes.round(@type, value.clamp(*outermost))
  end

  # Two fused multiply-adds, each rounded once.
  def interpolate(working, part)
    from, to = [@range.begin, @range.end].map { |number| ElementTypes.round(working, number).to_r }
    ElementTypes.round(working, (part * to) + ElementTypes.round(working, from - (part * from)).to_r)
  end

  def outermost
    @outermost ||= [
      ElementTypes.round(@type, @range.begin, :ceil),
      ElementTypes.round(@type, @range.end.to_r - (@range.exclude_end? ? 2r**-1080 : 0), :floor)
    ]
  end
end
