# frozen_string_literal: true

module Conformance
  # The error that the PTX manual allows an approximate instruction. It is counted from the exact value, which the GPU
  # misses by up to that much, so a correctly rounded result is within this and one more step of the GPU's.
  Tolerance = Struct.new(:ulps, :relative, :absolute, keyword_init: true) do
    def allows?(float, expected, actual)
      wanted, got = [expected, actual].map { |bits| float.decode(bits) }
      return wanted.nan? == got.nan? if wanted.nan? || got.nan?
      # Only an absolute error can change the sign of a zero.
      return expected == actual || !absolute.nil? if wanted == got

      float.steps(expected, actual) <= ulps.to_i + 1 || near?(wanted, got, float)
    end

    private

    def near?(wanted, got, float)
      step = Math.ldexp(wanted.abs, -float.fraction_bits)
      wanted.finite? && (wanted - got).abs <= [absolute.to_f, relative.to_f * wanted.abs].max + step
    end
  end

  # Tells how a form's results differ from the GPU's.
  class Comparison
    SHOWN = 4

    def initialize(form)
      @form = form
    end

    # Nothing if they agree, and otherwise a few cases with their operands and both values.
    def report(expected, actual)
      return if expected == actual

      cases = @form.rows.zip(@form.unpack(expected), @form.unpack(actual)).each_with_index
      wrong = cases.reject { |(row, wanted, got), _| agree?(row, wanted, got) }
      return if wrong.empty?

      shown = wrong.first(SHOWN).map { |values, index| describe(values, index) }
      ["#{@form.name}: #{wrong.size} of #{cases.size} cases differ", *shown].join("\n")
    end

    private

    def agree?(row, expected, actual)
      @form.outputs.values.zip(expected, actual).all? do |kind, wanted, got|
        wanted == got || (kind.float && kind.floats(wanted).zip(kind.floats(got)).all? { close?(kind.float, row, *_1) })
      end
    end

    def close?(float, row, wanted, got)
      return float.nan?(wanted) && float.nan?(got) && rival_nans?(row) unless @form.tolerance
      return false if @form.name.include?(".ftz") && float.subnormal?(got)

      @form.tolerance.allows?(float, wanted, got)
    end

    # A double result keeps the payload of a NaN operand. Which of several is ptxas's choice, as it may swap them.
    def rival_nans?(row)
      @form.inputs.values.zip(row).count { |kind, bits| kind.float&.width == 64 && kind.float.nan?(bits) } > 1
    end

    def describe((row, expected, actual), index)
      "  lane #{index % Form::WARP} of warp #{index / Form::WARP}: #{show(@form.inputs, row)}\n    " \
        "the GPU gave #{show(@form.outputs, expected)}\n    this gave    #{show(@form.outputs, actual)}"
    end

    def show(registers, values)
      registers.zip(values).map do |(name, kind), bits|
        "#{name}=#{kind.show(bits)}"
      end.join(" ")
    end
  end
end
