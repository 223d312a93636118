# frozen_string_literal: true

module RandomBlocks
  # The forms of the {Grammar} whose value is dropped.
  module Statements
    ASSIGNMENTS = <<~FORMS
      i = <INT> ¦ j = <INT> ¦ x = <FLOAT> ¦ y = <FLOAT> ¦ m = <NUM> ¦ ok = <BOOL> ¦ n = <MAYBE> ¦ z = <COMPLEX>
      whole(i += <INT>) ¦ j ^= <INT> ¦ y -= <NUM> ¦ x *= <FLOAT> ¦ whole(m += <NUM>) ¦ ok &&= <BOOL> ¦ n &&= <INT>
      i, j = j, <INT> ¦ x, y, m = y, <FLOAT>, x ¦ i, (j, m), n = j, [<INT>, <NUM>], i ¦ j, n = <INT>, <MAYBE>, <FLOAT>
      i, *, x = <INT>, <BOOL>, <FLOAT> ¦ j, n = [<INT>] ¦ i, j = whole(<INT>.divmod(<INT>))
      j, m = whole(<FLOAT>.divmod(<NUM>)) ¦ cells[row, <SMALL> - 1] = <INT> ¦ cells[row, 0] += <SMALL>
      cells[row, 1], cells[row, 2] = cells[row, 2], <SMALL>
    FORMS

    BRANCHES = <<~FORMS
      <DO>; <DO> ¦ <DO>; <DO>; <DO> ¦ (<DO>) if <BOOL> ¦ (<DO>) unless <BOOL> ¦ if <BOOL> then <DO> else <DO> end
      <BOOL> and (<DO>) ¦ if <MAYBE> then <DO> end ¦ case when <BOOL> then <DO> when <BOOL> then <DO> end
      case <NUM> when 0 then <DO> when 1, 2.0 then <DO> else <DO> end
      raise ArgumentError, "unwanted" if <BOOL> && i > j ¦ (<BOOL> || x < y) or raise Rejected
      raise "no" if <INT> == 3
    FORMS

    # Each has a counter or a short range that its body cannot change, so it ends.
    LOOPS = <<~FORMS
      c# = 0; while (c# += 1) < 4 && <TEST BOOL> do <BODY break INT> end
      c# = 0; while <TEST BOOL> && c# < 3 do c# += 1; <BODY> end
      c# = 0; until (c# += 1) > 3 || <TEST BOOL> do <BODY> end
      c# = 0; while (c# += 1) < 2 || (c# < 5 && <TEST BOOL>) do <BODY> end
      c# = 0; begin <BODY> end while (c# += 1) < 3 && <TEST BOOL>
      c# = 0; begin <BODY> end until <TEST BOOL> || (c# += 1) > 2
      c# = 0; while true do break if (c# += 1) > 3; <BODY> end
      c# = 0; (<BODY>) while (c# += 1) < 3
      c# = 0; loop do break if (c# += 1) > 3; <BODY break FLOAT> end
      <SMALL>.times { |k#| <BODY> } ¦ <SMALL>.upto(<SMALL>) { |k#| <BODY> } ¦ <SMALL>.downto(-1) { |k#| <BODY> }
      t# = <INT>; t#.upto(whole(t# + 2)) { |k#| <BODY> } ¦ t# = <INT>; t#.step(whole(t# - 4), -3) { |k#| <BODY> }
      <SMALL>.step(by: 2, to: 5) { |k#| <BODY> } ¦ (<SMALL> * 0.1).step(0.7, 0.2) { |f#| <BODY> }
      <RANGE>.each { |k#| <BODY> } ¦ <RANGE>.step(2) { |k#| <BODY> } ¦ <RANGE>.reverse_each { |k#| <BODY> }
      [<FLOAT>, <FLOAT>].each_with_index { |f#, k#| <BODY> } ¦ for k# in <RANGE> do <BODY> end
    FORMS
  end
end
