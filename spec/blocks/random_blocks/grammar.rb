# frozen_string_literal: true

module RandomBlocks
  # The forms that a block is made of, by the type of their value.
  #
  # - `<INT>` is a hole for a form of that type. NUM is an Integer or a Float, and MAYBE an Integer or nil.
  # - `<BODY INT break FLOAT>` is an inner block that gives an INT, and whose `break` takes a FLOAT.
  # - `#` makes a name unique. A body can read `k#` as an INT and `f#` as a FLOAT, but cannot reach a counter.
  # - `whole(...)` and the other methods of {Limits} mark where the GPU must raise. It gets the brackets alone.
  # - A nil that may be misused depends on `row` alone, since a value that is always nil would be refused.
  module Grammar
    def self.forms(text) = text.lines(chomp: true).flat_map { _1.split(" ¦ ") }.freeze

    # Each of these can stand for any type.
    CHOICES = forms(<<~FORMS)
      (<BOOL> ? <SAME> : <SAME>) ¦ (<DO>; <SAME>) ¦ (unless <BOOL> then <SAME> else <SAME> end)
      (if <BOOL> then <SAME> elsif <BOOL> then <SAME> else <SAME> end) ¦ (<BOOL> && <SAME> || <SAME>)
      (case <INT> when 0, 1 then <SAME> when 2, 3, -1 then <SAME> else <SAME> end)
      (case <NUM> when ..-1 then <SAME> when 0...2.5, <INT> then <SAME> else <SAME> end)
      strict([<SAME>, <SAME>, <SAME>])[<SMALL> - 1] ¦ <INT>.then { |k#| <BODY SAME break SAME> }
      (c# = 0; loop { break <TEST SAME> if (c# += 1) > 3; <BODY break SAME> })
      (g# = ->(k#) { <LAMBDA SAME> }; g#.call(<INT>); g#.(<INT>))
    FORMS

    # Some versions of Ruby round a multiple of ten up to the next one beyond 2**62, so `ceil` stays below that.
    INTEGERS = forms(<<~FORMS)
      whole(<INT> + <INT>) ¦ whole(<INT> - <INT>) ¦ whole(<INT> * <INT>) ¦ whole(<INT> / <INT>) ¦ (<INT> % <INT>)
      whole(<INT> / 3) ¦ (<INT> % 1000) ¦ whole(-(<INT>)) ¦ (~<INT>) ¦ (<INT> | <INT>) ¦ (<INT> ^ <INT>) ¦ (i & j)
      whole(<INT> << (<INT> % 80 - 8)) ¦ whole(<INT> >> (<INT> % 80 - 8)) ¦ whole(<INT> ** (<SMALL> - 1))
      whole(<INT> ** 2) ¦ (<BITS> & 0xffff_ffff) ¦ (0x7fff_ffff_ffff_ffff & <BITS>) ¦ (<BITS> & (j & 0xfff))
      (whole(i * j) & -256) ¦ whole(<INT>.abs) ¦ whole(<INT>.succ) ¦ <INT>.bit_length ¦ <INT>.clamp(-9, 9)
      <INT>.clamp(<INT>, <INT>) ¦ <INT>[<SMALL>] ¦ whole(<INT>.round(-1)) ¦ whole(<INT>.floor(-2))
      (<INT> >> 2).ceil(-1) ¦ (<INT> >> 2).truncate(-1) ¦ whole(<NUM>.floor) ¦ whole(<NUM>.ceil) ¦ whole(<NUM>.round)
      whole(<FLOAT>.truncate) ¦ whole(<NUM>.to_i) ¦ whole(<NUM>.div(<NUM>)) ¦ [<INT>, <INT>].min
      [<INT>, <INT>, <INT>].max ¦ (i = <INT>) ¦ ((<NUM> <=> <NUM>) || 2) ¦ integers[<SMALL> - 2] ¦ integers[<INT>]
      integers.size ¦ cells[row, <SMALL> - 1] ¦ cells.shape[1] ¦ (<MAYBE> || <INT>) ¦ <MAYBE>.to_i
      (n ? whole(n + <INT>) : <INT>) ¦ (n ||= <INT>) ¦ whole((row < 4 ? nil : j) + 1)
      whole(<INT> * (row > 19 ? nil : j)) ¦ summed(<RANGE>).sum { |k#| <BODY INT break INT> }
      <RANGE>.count { |k#| <BODY BOOL break INT> } ¦ <RANGE>.count(&:even?)
      <RANGE>.inject(<INT>) { |t#, k#| t# ^ (<BODY INT break INT>) } ¦ summed([<INT>, <INT>]).sum ¦ <RANGE>.size
      <SMALL>.times { |k#| <BODY break INT> } ¦ twice(<INT>) { |k#| <BODY INT break INT> }
    FORMS

    FLOATS = forms(<<~FORMS)
      (<FLOAT> + <NUM>) ¦ (<NUM> - <FLOAT>) ¦ (<FLOAT> * <NUM>) ¦ (<NUM> / <FLOAT>) ¦ (<FLOAT> / <INT>)
      (<FLOAT> % <NUM>) ¦ (<FLOAT> * <FLOAT> + <FLOAT>) ¦ (-(<FLOAT>)) ¦ <FLOAT>.abs ¦ <NUM>.to_f ¦ (<FLOAT> ** 2)
      (x = <FLOAT>) ¦ Math.sqrt(<NUM>) ¦ Math.sqrt(<FLOAT>.abs) ¦ exact([<INT>, <INT>]).then { |a#, b#| a#.fdiv(b#) }
      <FLOAT>.fdiv(<NUM>) ¦ <FLOAT>.round(2) ¦ <FLOAT>.clamp(-1.0, 1.0) ¦ [<FLOAT>, <FLOAT>].min
      [<FLOAT>, <FLOAT>, <FLOAT>].max ¦ floats[<SMALL> - 2] ¦ floats[<INT>] ¦ <COMPLEX>.real ¦ <COMPLEX>.imag
      <COMPLEX>.abs2 ¦ Math.ldexp(<FLOAT>, <SMALL>) ¦ <RANGE>.sum(0.0) { |k#| <BODY FLOAT break FLOAT> }
      [<FLOAT>, <FLOAT>, <FLOAT>].sum
    FORMS

    NUMBERS = forms(<<~FORMS)
      <INT> ¦ <FLOAT> ¦ (<BOOL> ? <INT> : <FLOAT>) ¦ whole(<NUM> + <NUM>) ¦ whole(<NUM> - <NUM>) ¦ whole(<NUM> * <NUM>)
      whole(<NUM>.abs) ¦ whole(-(<NUM>)) ¦ (<NUM> % <NUM>) ¦ [<NUM>, 0].max ¦ [<NUM>, <NUM>].min ¦ <NUM>.clamp(0, 2.5)
      <NUM>.clamp(<NUM>..) ¦ summed(<RANGE>).sum { |k#| <BODY NUM break NUM> } ¦ summed([<NUM>, <NUM>, <NUM>]).sum
    FORMS

    BOOLEANS = forms(<<~FORMS)
      (<INT> < <INT>) ¦ (<INT> == <INT>) ¦ (<FLOAT> <= <FLOAT>) ¦ (<INT> >= <FLOAT>) ¦ (<NUM> > <NUM>)
      (<NUM> != <NUM>) ¦ (<BOOL> && <BOOL>) ¦ (<BOOL> || <BOOL>) ¦ (<BOOL> && <BOOL> || <BOOL>) ¦ (not(<BOOL>))
      (<BOOL> ^ <BOOL>) ¦ (<BOOL> & <BOOL>) ¦ (<BOOL> == <BOOL>) ¦ <INT>.even? ¦ <NUM>.zero? ¦ <NUM>.positive?
      <NUM>.negative? ¦ <FLOAT>.nan? ¦ <NUM>.finite? ¦ <NUM>.between?(<NUM>, <NUM>) ¦ <RANGE>.cover?(<NUM>)
      [<INT>, <FLOAT>].include?(<INT>) ¦ <MAYBE>.nil? ¦ (!<MAYBE>) ¦ (<MAYBE> == <MAYBE>)
      (<INT> < (row == 6 ? nil : j)) ¦ (<COMPLEX> == <COMPLEX>) ¦ <RANGE>.any? { |k#| <BODY BOOL break BOOL> }
      <RANGE>.all? { |k#| <BODY BOOL break BOOL> }
    FORMS

    MAYBES = forms(<<~FORMS)
      <INT> ¦ (<INT> if <BOOL>) ¦ (<MAYBE> && <INT>) ¦ (<MAYBE> || <MAYBE>) ¦ <MAYBE>&.bit_length ¦ <INT>.nonzero?
      [(j if row > 2), <INT>].max ¦ <RANGE>.min ¦ <RANGE>.max ¦ <RANGE>.find { |k#| <BODY BOOL break MAYBE> }
      (case <INT> when 1..3 then <INT> end) ¦ <RANGE>.max_by { |k#| <BODY INT break MAYBE> }
      <RANGE>.min_by { |k#| <BODY FLOAT break MAYBE> } ¦ (c# = 0; while (c# += 1) < 4 do <BODY break MAYBE> end)
    FORMS

    COMPLEXES = forms(<<~FORMS)
      Complex(<FLOAT>, <FLOAT>) ¦ (<COMPLEX> + <COMPLEX>) ¦ (<COMPLEX> - <FLOAT>) ¦ (<COMPLEX> * <COMPLEX>)
      (<FLOAT> * <COMPLEX>) ¦ (<COMPLEX> / <COMPLEX>) ¦ (<COMPLEX> + <INT>) ¦ <COMPLEX>.conj ¦ (-<COMPLEX>)
    FORMS

    FORMS = {
      "INT" => INTEGERS + CHOICES, "FLOAT" => FLOATS + CHOICES, "NUM" => NUMBERS + CHOICES,
      "BOOL" => BOOLEANS + CHOICES.first(4), "MAYBE" => MAYBES, "COMPLEX" => COMPLEXES,
      "DO" => forms(Statements::ASSIGNMENTS + Statements::BRANCHES + Statements::LOOPS),
      "SMALL" => ["(<INT> % 5)", "<INT>.clamp(0, 3)"],
      "RANGE" => ["(<SMALL>..<SMALL>)", "(-1...<SMALL>)"],
      # Whatever is directly under a mask is exact.
      "BITS" => forms(<<~FORMS),
        (<BITS> + <BITS>) ¦ (<BITS> - <BITS>) ¦ (<BITS> * <BITS>) ¦ (<BITS> << 13) ¦ (<BITS> ^ <BITS>)
        (<INT> % 99_999_999_977)
      FORMS
      # These may differ in their last bits, so nothing else depends on them.
      "NEAR" => forms(<<~FORMS)
        Math.exp(<NUM>) ¦ Math.log(<NUM>) ¦ Math.atan(<FLOAT>) ¦ Math.hypot(x, <NUM>) ¦ real(<FLOAT> ** <NUM>)
      FORMS
    }.freeze
  end
end
