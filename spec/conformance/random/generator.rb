# frozen_string_literal: true

require_relative "expressions"
require_relative "statements"

module Conformance
  # Writes the CUDA C++ kernel of a seed. It has no race and no undefined behaviour, so it has one right result.
  class Generator
    include Statements

    VARIABLES = "u32 digest = a, u0 = a, u1 = (u32)b, u2 = bits(c); u64 w0 = b, w1 = ~b * a; " \
                "float f0 = c, f1 = (short)b * 0.01f; double d0 = c, d1 = (int)a * 1e-3;"

    # Recursion comes after the last barrier. ptxas 13.0 assumes that a warp is whole again once lanes have recursed to
    # different depths, and an H100 then faults at the barrier.
    FRAME = <<~CUDA.freeze
      __device__ __noinline__ float plain_SEED(u32 a, u64 b, float c) {
        #{VARIABLES}
        if ($c) return tame($f);
        return tame($f);
      }
      __device__ __noinline__ float recursive_SEED(u32 a, u64 b, float c) {
        #{VARIABLES}
        return a == 0 ? c : tame(recursive_SEED(a - 1, $w, tame($f)) $[+ - *] $f);
      }
      __device__ __noinline__ void update_SEED(u32* at, u32 x) { *at = *at * $[3 5 33] $[+ - ^] x; }
      __device__ __noinline__ Mixed turn_SEED(Mixed m) {
        return {(unsigned char)(m.pair[0] + m.wide), m.real * m.small, {m.pair[1], (short)m.small}, m.wide $[+ * ^] m.pair[0]};
      }
      extern "C" __global__ void kernel_SEED(const u32* in, u32* out, u32* totals) {
        __shared__ u64 tile[96];
        __shared__ u32 mine[96], sums[4];
        u32 id = blockIdx.x * blockDim.x + threadIdx.x, team = ALL, *row = out + 4 * id, a = in[id];
        u64 b = (u64)in[id + 1] << 32 | in[255 - id];
        float c = (int)in[id + 2] * 1e-7f;
        #{VARIABLES}
        u32 own[8] = {u0, u1, u2, 3, 4, 5, 6, id};
        mine[threadIdx.x] = id;
        if (threadIdx.x < 4) sums[threadIdx.x] = 0;
        __syncthreads();
        @block @block @block
        __syncthreads();
        row[1] = digest ^ sums[id & 3] ^ mine[threadIdx.x];
        __syncthreads();
        if ($c) return;
        @alone
        if ($c) f0 = note(digest, recursive_SEED($u & 3, $w, $f));
        u1 = note(digest, functions[$u % 3]($u, $w));
        for (u32 value : own) note(digest, value);
        row[2] = digest;
        row[3] = u0 + 3 * u1 + 5 * u2 + bits(w0 + 3 * w1) + bits(f0) + 3 * bits(f1) + bits(d0) + 3 * bits(d1);
      }
    CUDA

    def initialize(seed)
      @seed = seed
      @random = Random.new(seed)
      @expressions = Expressions.new(@random)
    end

    def source = expand(FRAME, 2).gsub("SEED", @seed.to_s)

    private

    def expand(pattern, depth)
      @expressions.fill(pattern).gsub(/@(\w+)/) { body(Regexp.last_match(1).to_sym, depth) }
    end

    def body(level, depth)
      statements = Array.new(1 + @random.rand(depth + 1)) do
        table = depth.positive? && @random.rand(3).zero? ? NESTED : SIMPLE
        expand(@expressions.pick(table[@expressions.pick(ALLOWED[level])]), depth - 1)
      end
      "{\n#{statements.join("\n")}\n}"
    end
  end
end
