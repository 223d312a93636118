# frozen_string_literal: true

module Conformance
  # The statements of random kernels. Each is a pattern of {Expressions}, in which `@` is a nested body.
  #
  # How far threads may have diverged decides what a body can hold: in `@block` the whole block is present, in `@team`
  # the lanes that `team` names, and in `@alone` nothing is known.
  module Statements
    SET_U = "u$[0 1 2] = note(digest, "
    ASSIGNMENTS = [
      "#{SET_U}$u);", "#{SET_U}$u);", "w$[0 1] = note(digest, $w);", "f$[0 1] = note(digest, $f);",
      "d$[0 1] = note(digest, $d);"
    ].freeze

    SIMPLE = {
      alone: [
        *ASSIGNMENTS, *ASSIGNMENTS, "own[$u & 7] = $u; #{SET_U}own[$u & 7]);",
        "((unsigned char*)own)[$u & 31] = $u; #{SET_U}(u32)((signed char*)own)[$u & 31]);",
        "#{SET_U}in[$u & 255]);", "{ uint4 v = ((const uint4*)in)[$u & 63]; #{SET_U}v.x + (v.y ^ v.z) * v.w); }",
        "f$[0 1] = note(digest, plain_SEED($u, $w, $f));", "update_SEED(&own[$u & 7], $u);",
        "update_SEED($c ? &own[$u & 7] : $c ? &mine[threadIdx.x] : row, $u);",
        "{ Mixed m = turn_SEED({(unsigned char)$u, $d, {(short)$u, -2}, $w}); d0 = note(digest, m.real); " \
        "w1 = note(digest, m.wide + m.small + m.pair[u0 & 1]); }",
        "atomicAdd(&$[totals sums][0], $u);", "atomicXor(&$[totals sums][1], $u);",
        "atomicMax(&$[totals sums][2], $u);", "atomicMin((int*)&$[totals sums][3], (int)$u);"
      ],
      team: [
        "#{SET_U}__ballot_sync(team, $c));", "#{SET_U}(u32)(__$[any all]_sync(team, $c) != 0));",
        "#{SET_U}__match_any_sync(team, $[u0 u1 w0] & 3));",
        "#{SET_U}__reduce_$[add min max and or xor]_sync(team, $u));",
        "w$[0 1] = note(digest, __shfl_sync(team, $w, __ffs(team) - 1));",
        "f$[0 1] = note(digest, __shfl_sync(team, $f, 31 - __clz(team)));", "__syncwarp(team);"
      ],
      block: [
        "#{SET_U}__shfl_$[up down xor]_sync(ALL, $u, $[1 2 3], $[4 16 32]));",
        "d$[0 1] = note(digest, __shfl_sync(ALL, $d, $u & 31));", "#{SET_U}(u32)__syncthreads_count($c));",
        "#{SET_U}(u32)(__syncthreads_$[and or]($c) != 0));",
        *["tile[threadIdx.x] = $w; __syncthreads(); " \
          "w$[0 1] = note(digest, tile[$u % blockDim.x]); __syncthreads();"] * 3,
        "tile[threadIdx.x] = $w; __syncwarp(); w0 = note(digest, tile[threadIdx.x ^ ($u & 31)]); __syncwarp();"
      ]
    }.freeze

    NESTED = {
      alone: [
        "if ($c) @alone", "if ($c) @alone else @alone", "for (u32 left = $u & 3; left > 0; left--) @alone",
        "for (u32 turn = 0; turn < 5; turn++) { if ($c) $[break continue]; @alone u1 += turn; }",
        "{ u32 left = 4; do @alone while (--left && $c); }",
        "switch ($u % 6) { case 0: @alone case 1: @alone break; case 2: u0++; case 4: u2 ^= u0; break; default: u1--; }"
      ],
      team: [
        "{ bool chosen = $c; u32 yes = __ballot_sync(team, chosen), no = team & ~yes; " \
        "if (chosen) { u32 team = yes; @team } else { u32 team = no; @team } }",
        "for (u32 left = $u & 3, rest = team; rest = __ballot_sync(rest, left > 0), left > 0; left--) " \
        "{ u32 team = rest; @team }"
      ],
      block: [
        "for (u32 pass = 0; pass < 2 + blockIdx.x; pass++) @block",
        "if (__syncthreads_count($c) & 1) @block else @block",
        "if (threadIdx.x / 32 == $[0 1]) @team"
      ]
    }.freeze

    # A body may also hold whatever needs fewer threads.
    ALLOWED = { alone: %i[alone], team: %i[alone team team], block: %i[alone alone team block block] }.freeze
  end
end
