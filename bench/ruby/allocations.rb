# frozen_string_literal: true

require_relative "group"

module Cases
  # Arrays of 34 sizes, from 4 bytes to 6 MiB. Eight are alive, and each turn frees one and makes another in its place.
  #
  # The slot and the size come from C++'s `minstd_rand`, which is short enough for every side to have the same.
  class Allocations < Group
    SIZES = Enumerator.produce(1) { |elements| (elements * 3 / 2) + 1 }.take(34).freeze
    ALIVE = 8

    def run(...) = stream.with { super }

    def allocate
      slots, sizes = kept([:turns, count]) { turns.transpose.map(&:reverse) }
      alive = Array.new(ALIVE) { CUDeviceArray.new(:float, 1) }
      clock { |left| replace(alive, slots, sizes, left) }
      expect(alive[slots.first].size, sizes.first)
      alive.each(&:free)
    end

    private

    def turns
      random = Enumerator.produce(1) { |state| state * 48_271 % 2_147_483_647 }.take((2 * count) + 1).drop(1)
      random.each_slice(2).map { |slot, size| [slot % ALIVE, SIZES[size % SIZES.size]] }
    end

    def replace(alive, slots, sizes, left)
      while (left -= 1) >= 0
        slot = slots[left]
        alive[slot].free
        alive[slot] = CUDeviceArray.new(:float, sizes[left])
      end
    end
  end
end
