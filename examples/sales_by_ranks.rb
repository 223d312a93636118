# frozen_string_literal: true

# The sales report, with its rows spread over several GPUs. Each rank sums its own, and NCCL adds the sums up.
#
#   ruby examples/sales_by_ranks.rb [ROWS]                   a thread for each GPU of this machine
#   sgc-cuda run -n 2 examples/sales_by_ranks.rb [ROWS]      a process for each; or torchrun, mpirun or srun

require "sgc/cuda"
require_relative "sales/report"

# No order is worth more, in cents.
AMOUNTS = 80_000

def shard(rows, rank, size) = invent_sales((rows + rank) / size, seed: rank + 1)

# Counts of each amount add up across ranks, which sorted lists do not.
def percentiles_of(counts, orders)
  up_to = counts.gpu.running_sum.to_array
  PERCENTILES.map { |percent| (orders - 1) * percent / 100 }.map { |place| up_to.gpu.find_index { _1 > place } }.compact
end

def sums_over(world, orders)
  sums = [orders.sum_by_key(STORES) { |store, _product, amount| [store, amount] },
          orders.sum_by_key(PRODUCTS) { |_store, product, amount| [product, amount] },
          orders.sum_by_key(AMOUNTS) { |_store, _product, amount| [amount, 1] }]
  CUCommunicator.group { sums.map { |partial| world.all_reduce(partial, :sum) } }
end

def report_over(world, rows)
  by_store, by_product, counts = sums_over(world, late_orders(shard(rows, world.rank, world.size)))
  orders = counts.gpu.sum
  best = by_product.gpu.with_index.max_by(10) { |total, _product| total }
  Report.new(orders, by_store.gpu.sum, by_store.to_a, best, percentiles_of(counts, orders))
end

def work(world, rows)
  report = report_over(world, rows)
  return unless world.rank.zero?

  puts "Ranks: #{world.size}"
  check(report, report_on_cpu(Array.new(world.size) { |rank| shard(rows, rank, world.size) }))
  print_report(report)
end

rows = Example.size("[ROWS]", gpu: 10_000_000, simulated: 20_000)
CUCommunicator.join(timeout: 120) do |launched|
  next work(launched, rows) if launched.size > 1

  worlds = CUDeviceGroup.all.communicators(timeout: 120)
  worlds.map { |world| Thread.new { world.context.with { work(world, rows) } } }.each(&:join)
  worlds.each(&:destroy)
end
