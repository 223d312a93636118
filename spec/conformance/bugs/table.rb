# frozen_string_literal: true

bugs = Conformance::Bug
illegal = { error: "CUIllegalAddressError", tool: "memcheck" }
race = { error: "CUSimulator::HazardError", tool: "racecheck" }
global_race = { **race, unseen: "racecheck watches shared memory only" }
unset_read = { error: "CUSimulator::HazardError", tool: "initcheck" }

bugs.plant("read_past_end", **illegal, result: (1..100).map { 2 * _1 } + ([0] * 28)) do
  call(numbers(100), zeros(128), 100, grid: 2, block: 64)
end

bugs.plant("read_before_start", **illegal, result: [1] * 100) do
  call(numbers(100), zeros(100), 100, grid: 2, block: 64)
end

bugs.plant("one_byte_too_far", **illegal, result: "abcdefghijkl\0".bytes) do
  call(array(:int8, [1] * 13), 13, block: 32)
end

bugs.plant("freed_memory", **illegal, result: [*1..32] * 2) do
  rows = [numbers(32), numbers(32)]
  arguments = [array(:uint64, rows.map(&:address)), zeros(64)]
  rows.last.free if planted
  call(*arguments, grid: 2, block: 32)
end

bugs.plant("null_pointer", **illegal, result: (1..32).map { 3 * _1 }) { call(numbers(32), nil, zeros(32), block: 32) }

bugs.plant("host_pointer", **illegal, result: [*2..21]) do
  kept << [*1..20].pack("l*")
  call(planted ? [kept.last, 20].pack("Pq") : [numbers(20).address, 20].pack("Qq"), zeros(20), block: 32)
end

bugs.plant("outside_shared", **illegal, result: [*1..128].reverse) { call(numbers(128), zeros(128), block: 128) }

bugs.plant("outside_local", **illegal, result: [0, 1, 0, 2, 0, 0, 0, 1, 0, 0]) do
  call(array(:int, [3, 7, 1, 4003]), zeros(10), 4, block: 10)
end

bugs.plant("misaligned_vector", error: "CUMisalignedAddressError", tool: "memcheck",
                                result: (2..129).each_slice(4).map(&:sum)) do
  call(numbers(132), zeros(32), block: 32)
end

bugs.plant("failed_assert", error: "CUAssertError", tool: "memcheck", result: [*1..32].rotate,
                            unseen: "memcheck reports it inside __assertfail, with no line") do
  call(numbers(32), zeros(32), 32, block: 32)
end

bugs.plant("trap", error: "CULaunchFailedError", tool: "memcheck", result: [2, -2, 4, 8, -5, 7],
                   unseen: "memcheck reports it at the line of the first case") do
  call(numbers(6), zeros(6), block: 6)
end

bugs.plant("endless_barrier", error: "CULaunchFailedError", tool: nil, result: [*1..32].reverse,
                              unseen: "it would hang a GPU, so only its twin is run on one") do
  call(numbers(32), zeros(32), block: 64)
end

bugs.plant("missing_barrier", **race, result: [*1..128].reverse) { call(numbers(128), zeros(128), block: 128) }

bugs.plant("tile_reused_early", **race, result: (1..64).map { (3 * _1) + 192 }.reverse) do
  call(numbers(192), zeros(64), 3, block: 64)
end

bugs.plant("warp_in_lockstep", **race, result: [528]) { call(numbers(32), zeros(1), block: 32) }

bugs.plant("lost_update", **global_race, result: [64] * 4) { call(numbers(256), zeros(4), grid: 4, block: 64) }

bugs.plant("missing_fence", **global_race, result: [8256]) do
  call(numbers(128), zeros(4), zeros(1, :uint32), zeros(1), grid: 4, block: 32)
end

bugs.plant("plain_flag", **global_race, result: [299]) { call(numbers(1000), zeros(1), 1000, 300, grid: 2, block: 64) }

bugs.plant("unset_global", **unset_read, result: (1..64).each_slice(2).map(&:sum)) do
  call(numbers(64), unset(32), block: 32)
end

bugs.plant("unset_shared", **unset_read, result: [1275], unseen: "initcheck watches global memory only") do
  call(numbers(50), zeros(1), 50, block: 64)
end
