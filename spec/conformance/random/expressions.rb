# frozen_string_literal: true

module Conformance
  # Writes CUDA C++ expressions that have no side effects, and one defined value for any input.
  #
  # In a pattern `$u`, `$w`, `$f`, `$d` and `$c` stand for an expression: unsigned of 32 and 64 bits, float, double and
  # condition. `$[a b]` is one of its words.
  class Expressions
    TYPES = { "u" => "u32", "w" => "u64", "f" => "float", "d" => "double" }.freeze
    HOLE = /\$(?:([uwfdc])|\[([^\]]*)\])/

    LEAVES = {
      "u" => ["u$[0 1 2]", "u$[0 1 2]", "u$[0 1 2]", "digest", "$[0 1 2 3 7 31 255 65536 0x80000000 0xffffffff]u",
              "$[threadIdx.x blockIdx.x LANE]"],
      "w" => ["w$[0 1]", "w$[0 1]", "w$[0 1]", "$[1 10 0xffffffff 0x8000000000000000 0x9e3779b97f4a7c15]ull"],
      "f" => ["f$[0 1]", "f$[0 1]", "f$[0 1]", "($[0.0 -0.0 1.0 0.1 -2.5 1e-39 3e38 16777216.0]f)"],
      "d" => ["d$[0 1]", "d$[0 1]", "d$[0 1]", "($[0.0 1.0 0.1 -2.5 1e-310 1e300 4294967296.5])"],
      "c" => ["(u$[0 1 2] & $[1 4 6 64]u) != 0", "u$[0 1 2] < digest", "LANE < $[1 7 16 29]", "f0 < f1", "(i64)w0 < 0"]
    }.freeze

    PATTERNS = {
      "u" => [
        "$u $[+ - * & | ^] $u", "$u $[+ - * & | ^] $u", "$u * $u + $u", "$[~ -]$u", "$u $[<< >>] ($u & 31)",
        "(int)$u >> ($u & 31)", "$u $[<< >>] $[1 5 8 16 31]", "$u $[/ %] divisor($u)", "$u $[/ %] $[3 10 641]u",
        "(int)$u $[/ %] divisor((int)$u)", "(int)$u $[/ %] $[4 7 -3]", "$[min max __umulhi __umul24]($u, $u)",
        "$[min max __mulhi __mul24 __hadd __rhadd]((int)$u, (int)$u)", "$[__popc __clz __ffs __brev]($u)",
        "$[__popcll __clzll __ffsll]($w)", "$[__funnelshift_l __funnelshift_r __funnelshift_lc __usad]($u, $u, $u)",
        "__byte_perm($u, $u, $u & 0x7777)", "$[signed unsigned](($[signed unsigned] $[char short])$u)", "$c ? $u : $u",
        "$c", "$w >> $[0 13 32]", "__float2$[int uint]_$[rn rz ru rd](tame($f))", "bits($[f0 f1 d0 d1])",
        "__double2$[int uint]_$[rn rz ru rd](tame($d))", "constants[$u & 7]", "globals[$u & 7]",
        "$[__vadd2 __vsub4 __vabsdiffu4 __vmaxs2 __vaddus4 __vcmpgtu4]($u, $u)"
      ],
      "w" => [
        "$w $[+ - * & | ^] $w", "$w $[+ - * & | ^] $w", "$w $[<< >>] ($u & 63)", "(i64)$w >> ($u & 63)", "$[~ -]$w",
        "$w $[/ %] divisor($w)", "(i64)$w $[/ %] divisor((i64)$w)", "(i64)$w $[/ %] $[8 1000003 -5]", "$c ? $w : $w",
        "$[min max __umul64hi]($w, $w)", "$[min max __mul64hi]((i64)$w, (i64)$w)", "__brevll($w)", "(u64)$u * $u + $w",
        "(i64)(int)$u * (int)$u", "(u64)$u << 32 | $u", "(int)$u", "__float2$[ll ull]_$[rn rz ru rd](tame($f))",
        "__double2$[ll ull]_$[rn rz ru rd](tame($d))"
      ],
      "f" => [
        "$f $[+ - * /] $f", "$f $[+ - * /] $f", "$f * $f + $f", "fmaf($f, $f, $f)", "-$f", "sqrtf(fabsf($f))",
        "__f$[add sub mul div]_$[rn rz ru rd]($f, $f)", "__fmaf_$[rz ru rd]($f, $f, $f)", "$c ? $f : $f",
        "__f$[rcp sqrt]_$[rn rz ru rd]($f)", "$[floorf ceilf truncf rintf roundf fabsf __saturatef]($f)",
        "$[fminf fmaxf fdimf]($f, $f)", "copysignf($f, tame($f))", "$[through_half through_bfloat16]($f)",
        "(int)$u", "(short)$u", "$w", "$d", "__$[int uint]2float_$[rz ru rd]($u)", "__$[ll ull]2float_$[rz ru rd]($w)",
        "__double2float_$[rz ru rd]($d)", "tame(__uint_as_float($u))", "ldexpf($f, (int)($u & 63) - 40)"
      ],
      "d" => [
        "$d $[+ - * /] $d", "$d $[+ - * /] $d", "$d * $d + $d", "fma($d, $d, $d)", "-$d", "sqrt(fabs($d))",
        "__d$[add sub mul div]_$[rn rz ru rd]($d, $d)", "__fma_$[rz ru rd]($d, $d, $d)", "$c ? $d : $d",
        "__d$[rcp sqrt]_$[rn rz ru rd]($d)", "$[floor ceil trunc rint round fabs]($d)", "$[fmin fmax]($d, $d)",
        "copysign($d, tame($d))", "$f", "$u", "(i64)$w", "__$[ll ull]2double_$[rz ru rd]($w)",
        "tame(__longlong_as_double($w))"
      ],
      "c" => [
        "$u $[< <= > >= !=] $u", "(int)$u $[< >=] (int)$u", "$w $[< >] $w", "(i64)$w <= (i64)$w", "$u % 3 == 0",
        "$f $[< <= > >= == !=] $f", "$d $[< >=] $d", "!($f < $f)", "$c $[&& || !=] $c", "$[isnan isinf isfinite]($f)"
      ]
    }.freeze

    def initialize(random)
      @random = random
    end

    # Only `rand(n)` is used, because its numbers for a seed are the same on every Ruby.
    def pick(choices) = choices[@random.rand(choices.size)]

    def fill(pattern, depth = 2)
      pattern.gsub(HOLE) do
        kind, words = Regexp.last_match.captures
        words ? pick(words.split) : expression(kind, depth)
      end
    end

    private

    def expression(kind, depth)
      return "(#{fill(pick(LEAVES[kind]))})" if depth.zero? || @random.rand(4).zero?

      "((#{TYPES.fetch(kind, "bool")})(#{fill(pick(PATTERNS[kind]), depth - 1)}))"
    end
  end
end
