# frozen_string_literal: true

RSpec.describe "CUTensorMap", :nvrtc do
  let(:matrix) { CUTensor.from(:float, (0...512).each_slice(32).to_a) }
  let(:load_tile) do
    CUModule.compile(<<~'CUDA', arch: "sm_90a").function("load_tile")
      #include <cuda.h>
      __global__ void load_tile(const __grid_constant__ CUtensorMap map, int column, int row, float* out) {
        __shared__ alignas(128) float tile[4 * 8];
        __shared__ alignas(8) unsigned long long arrived;
        unsigned barrier = __cvta_generic_to_shared(&arrived), place = __cvta_generic_to_shared(tile), is_done = 0;
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;\n fence.proxy.async.shared::cta;" :: "r"(barrier) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 128;" :: "r"(barrier) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     :: "r"(place), "l"(&map), "r"(column), "r"(row), "r"(barrier) : "memory");
        for (int tries = 0; tries < 100 && !is_done; tries++) {
          asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                       : "=r"(is_done) : "r"(barrier) : "memory");
        }
        for (int i = 0; i < 32; i++) out[i] = is_done ? tile[i] : -1;
      }
    CUDA
  end

  before { skip "this needs Hopper" unless device.arch_version == 900 }

  it "loads a tile of a view", :gpu do
    tile = CUTensor.new(:float, [4, 8])
    load_tile.call(CUTensorMap.tiled(matrix[2.., 4..], box: [4, 8]), 8, 3, tile, grid: 1, block: 1)

    expect(tile.to_a).to eq(matrix[5...9, 12...20].to_a)
  end

  it "is an argument whose tensor is checked", :simulated do
    map = CUTensorMap.tiled(matrix, box: [4, 8], swizzle: 32)
    launch, = CUSimulator.record { load_tile.call(map, 8, 3, nil, grid: 1, block: 1) }
    matrix.free

    expect([launch.arguments[-16..].unpack("l2"), map.box]).to eq([[8, 3], [4, 8]])
    expect { CUSimulator.record { load_tile.call(map, 0, 0, nil, threads: 1) } }.to raise_error(/argument 1.*freed/)
  end

  it "names the rule that is broken" do
    {
      [matrix.reshape(1, 1, 1, 1, 16, 32), [1] * 6] => /1 to 5 dimensions/, [matrix[0...0], [1, 4]] => /1 to 2\*\*32/,
      [matrix.transpose, [4, 4]] => /must have stride 1/, [matrix[0.., 1..], [4, 4]] => /start at a multiple of 16/,
      [CUTensor.new(:float, [2, 6]), [1, 4]] => /outer stride.*not 24/, [matrix, [4]] => /needs 2 sizes/,
      [matrix, [257, 4]] => /of 1 to 256/, [matrix, [4, 3]] => /multiple of 16 bytes, not 12/,
      [matrix, [4, 4], 16] => /nil, 32, 64 or 128/, [matrix, [4, 16], 32] => /64 bytes, more than its swizzle/
    }.each do |(tensor, box, swizzle), rule|
      expect { CUTensorMap.tiled(tensor, box:, swizzle:) }.to raise_error(ArgumentError, rule)
    end
  end
end
