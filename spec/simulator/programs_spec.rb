# frozen_string_literal: true

require_relative "helpers"

# On the simulated driver each runs inside a check, so none may be flagged either.
RSpec.describe "Kernels in CUDA C++", :nvrtc do
  include KernelHelpers

  before { skip "these kernels need sm_80" if device.arch_version < 800 }

  def kernel(file, name, **options)
    CUModule.compile_file(File.join(__dir__, "kernels", "#{file}.cu"), **options).function(name.to_s)
  end

  fibonacci = ->(n) { n < 2 ? n : fibonacci[n - 1] + fibonacci[n - 2] }
  language = {
    recursion: ->(i) { fibonacci[i % 12] },
    function_pointers: ->(i) { i.even? ? 2 * i : i * i },
    virtual_calls: ->(i) { i.odd? ? 3 : i },
    structs_by_value: ->(i) { ((i % 3) + 1) * (i % 9 == i % 3 ? 2 : 1) },
    generic_addresses: ->(i) { [i, i + 1000, i + 2000, 200][i % 4] },
    dynamic_stack: ->(i) { (1..(i % 5) + 1).sum },
    maths: ->(i) { (1000 * (Math.sin((i * 1e9) + 0.5) + Math.cos(i) + (1.1**i) + Math.erf(i / 32.0))).round },
    small_floats: ->(i) { (6 * i) + 4 },
    packed_bytes: ->(i) { (4 * (i - 10).abs) + [i + 240, 255].min + [i, 20].max },
    divergent_shuffle: ->(i) { i.odd? ? i - 1 : -10 * (i + 1) },
    votes_after_exits: ->(i) { i < 40 ? 10 : 0 },
    lock_within_warp: ->(_) { (0...64).sum },
    compare_and_swap_loop: ->(_) { 128 },
    same_value_from_all: ->(_) { 7 }
  }
  groups = {
    small_tiles: ->(i) { (i / 8 * 64) + 28 + (1000 * ((i % 8) + 1)) },
    large_tiles: ->(i) { (i / 64 * 4096) + 2016 },
    labelled_groups: ->(i) { i % 32 / 4 },
    copy_by_group: ->(i) { 127 - i },
    split_barrier: ->(i) { (i + 99) % 128 },
    bulk_copy: ->(i) { 127 - i },
    pipeline: ->(i) { 127 - i },
    release_and_acquire: ->(_) { 5 },
    tensor_cores: ->(i) { (0...16).sum { |k| ((i / 16) + k) * (k + (i % 16)) } }
  }
  cub = {
    block_reduce: ->(i) { i.zero? ? 4950 : 0 },
    raking_reduce: ->(i) { i.zero? ? 4950 : 0 },
    block_scan: ->(i) { (0..i).sum },
    radix_sort: ->(i) { (2 * i) + 1 },
    merge_sort: ->(i) { (2 * i) + 1 },
    histogram: ->(i) { i < 64 ? 3 : 1 },
    partial_tile: ->(i) { i < 50 ? (2 * i) + 1 : -1 },
    warp_scan: ->(i) { 2 * (i % 16) },
    warp_reduce: ->(i) { (i % 32).zero? ? 7 : 0 },
    warp_sort: ->(i) { i % 32 }
  }

  { language: [language, 64], groups: [groups, 128], cub: [cub, 128] }.each do |file, (table, threads)|
    table.each do |name, expected|
      it "computes #{name.to_s.tr("_", " ")}, from #{file}.cu" do
        if file == :cub && SGC::CU.libraries[:nvrtc][:version].to_i < 13
          skip "CUDA 12's CUB may need the host's headers"
        end

        expect(checked { result_of(kernel(file, name), threads) }).to eq(Array.new(threads, &expected))
      end
    end
  end

  it "gives the same results when compiled for debugging" do
    debugged = CUModule.compile_file(File.join(__dir__, "kernels/language.cu"), options: ["-G"])
    language.each do |name, expected|
      expect([name, result_of(debugged.function(name.to_s), 64)]).to eq([name, Array.new(64, &expected)])
    end
  end

  it "lets a block wait for an earlier one, or for a later one that is resident" do
    chains = [1, -1].map do |step|
      checked { result_of(kernel(:language, :chain), 50, CUDeviceArray.zeros(:int, 50), step, grid: 50, block: 1) }
    end
    expect(chains).to eq([[*1..50], [*1..50].reverse])
  end

  it "synchronises a cooperative grid" do
    values = checked { result_of(kernel(:groups, :whole_grid), 3840, grid: 40, block: 96, cooperative: true) }
    expect(values).to eq([*0...3840].rotate(200))
  end
end
