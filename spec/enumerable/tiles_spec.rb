# frozen_string_literal: true

require_relative "helpers"

# On a GPU, also run this file under compute-sanitizer, once with each of its tools. The last example takes 40 GB and
# is too slow for racecheck, so the tag leaves it out:
#
#   compute-sanitizer --tool racecheck --error-exitcode 1 ruby -S rspec --tag ~gpu spec/enumerable/tiles_spec.rb
RSpec.describe "CUEnumerator's algorithms at the edges of their tiles", :nvrtc do
  include EnumerableHelpers

  tiles = EnumerableHelpers::ENUMERATION::Tiles
  geometry = EnumerableHelpers::ENUMERATION::Geometry

  def expect_clean(sizes, &)
    sizes.each { |size| checked { expect_like_ruby(:float, quarters(size), &) } }
  end

  # A vector, a warp's load and a block's load.
  def short_edges(tile) = around_edges(4, 128, 256, *[4, 8, 16].map { tile.threads * _1 })

  def expect_sums(size, keys, room)
    pairs = integers(size, 0...keys).zip(quarters(size))
    sums = checked { array(:int, pairs.map(&:first)).gpu.zip(array(:float, pairs.map(&:last))).sum_by_key(room).to_a }
    expect(sums).to eq(pairs.each_with_object([0] * room) { |(key, amount), all| all[key] += amount })
  end

  describe "as they are tuned" do
    look_back = geometry.new(tiles::LOOK_BACK, [4], aligned: true, waiting: [4])
    look_back_edges = [look_back.loads * 128, look_back.items * 32, look_back.items * look_back.threads]

    it("maps") { expect_clean(short_edges(tiles::COPY)) { |all| all.map { _1 * 2 } } }

    it("sums") { expect_clean(short_edges(tiles::REDUCE), &:sum) }

    it("finds extremes") { expect_clean(short_edges(tiles::REDUCE), &:minmax) }

    it("selects") { expect_clean(around_edges(4, 128, *look_back_edges)) { |all| all.select(&:positive?) } }

    it "keeps running sums" do
      around_edges(4, 128, *look_back_edges).each do |size|
        values = quarters(size)
        expect(checked { array(:float, values).gpu.running_sum.to_array.to_a }).to eq(oracle(values).running_sum)
      end
    end

    it("sorts") { expect_clean(around_edges(32, tiles::SORT_KEYS.threads * tiles::SORT_KEYS.items), &:sort) }

    it "sorts pairs, and groups" do
      expect_clean(around_edges(tiles::SORT_PAIRS.threads * tiles::SORT_PAIRS.items), &:tally)
    end

    it("finds the first n") { expect_clean(around_edges(128 * 9, 128 * 16)) { |all| all.max(2) } }

    it "sums by key" do
      short_edges(tiles::KEYED).product([10, 9000]) { |size, keys| expect_sums(size, keys, keys) }
      around_edges(tiles::KEYED_BYTES / 8).drop(1).each { |keys| expect_sums(3000, keys, keys) }
    end

    it "counts in bins" do
      short_edges(tiles::KEYED).each do |size|
        values = integers(size, 0..7)
        expect(checked { array(:uint8, values).gpu.histogram(3, 1..6).to_a })
          .to eq([1..2, 3..4, 5..6].map { values.grep(_1).size })
      end
    end
  end

  # Small inputs then go where only large ones do: round the loops, and back past many tiles that are not yet complete.
  describe "with small tiles that start in reverse" do
    before do
      prefix = EnumerableHelpers::ENUMERATION.name
      small = { COPY: tiles::Tile.new(64, 32), REDUCE: tiles::Tile.new(64, 64, 70),
                DIGITS: tiles::Tile.new(64, 64, 2), LOOK_BACK: tiles::Tile.new(64, 64), WAITING_BYTES: 1024,
                SORT_KEYS: tiles::Sort.new(256, 1, 8, 1), DEVICE_WARPS: 1 }
      small.each { |name, value| stub_const("#{prefix}::Tiles::#{name}", value) }
      stub_const("#{prefix}::Plan::ROOTS", {}.compare_by_identity)
      stub_const("#{prefix}::SortKernels::MADE", {})
      allow(EnumerableHelpers::ENUMERATION::Launcher).to receive(:new).and_wrap_original do |new, *given, body:, **rest|
        new.call(*given, body: body.sub(/claim_tile\(.*?\)/, "gridDim.x - 1 - blockIdx.x"), **rest)
      end
    end

    it "maps in a grid of two dimensions" do
      stub_const("#{EnumerableHelpers::ENUMERATION}::Job::WIDEST_GRID", 3)
      expect_clean(around_edges(3 * 512, 6 * 512)) { |all| all.map { _1 * 2 } }
    end

    it("sums") { expect_clean([(70 * 1024) + 1], &:sum) }

    it("selects") { expect_clean([33 * 256, (70 * 256) + 1]) { |all| all.select(&:positive?) } }

    it "scans in order" do
      compose = proc { |(a, b), (c, d)| [a * c % 1009, ((b * c) + d) % 1009] }
      lines = Array.new((70 * 64) + 1) { [random.rand(1..1008), random.rand(1009)] }
      slopes, offsets = lines.transpose.map { array(:int, _1) }
      scanned = checked { slopes.gpu.zip(offsets).scan([3, 4], &compose).to_a }

      expect(scanned).to eq(oracle(lines).scan([3, 4], &compose))
    end

    it("sorts") { expect_clean([(11 * 256) + 1], &:sort) }
  end

  describe "past 2**32 elements", :gpu do
    let(:size) { (2**32) + 5 }

    it "reduces, selects, scans and sorts" do
      last = size - 1
      bytes = CUEnumerator.range(0...size).map { |index| index == last ? 0 : 1 + (index % 2) }.to_array(:uint8)

      expect(bytes.gpu.sum).to eq(last * 3 / 2)
      expect(bytes.gpu.find_index(0)).to eq(last)
      expect(bytes.gpu.select(&:positive?).to_array.size).to eq(last)
      expect(bytes.gpu.running_sum.to_array.last).to eq(last * 3 / 2)
      expect(bytes.gpu.sort.to_array.then { [_1[0], _1[last / 2], _1[(last / 2) + 1], _1[last]] }).to eq([0, 1, 2, 2])
    end
  end
end
