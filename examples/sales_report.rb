# frozen_string_literal: true

# A report over a year of sales: a filter, totals by key, a top ten and percentiles, all in Ruby blocks.
#
#   ruby examples/sales_report.rb [ROWS]
#
# The same report is then made on the CPU, which takes far longer.

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

STORES = 500
PRODUCTS = 20_000
LAST_QUARTER = 274
PERCENTILES = [50, 90, 99].freeze

Sales = Struct.new(:day, :store, :product, :quantity, :cents)
Report = Struct.new(:orders, :revenue, :by_store, :best_products, :percentiles)

# A column for each field. Low product numbers sell best, and one sale in twenty is a return.
def invent_sales(rows)
  sales = CUEnumerator.range(0...rows, seed: 1).map do
    product = ((rand**3) * PRODUCTS).floor
    [rand(365), rand(STORES), product, rand < 0.05 ? -1 : rand(1..8), 199 + (product * 7919 % 9800)]
  end
  Sales.new(*sales.to_array(:int16, :int16, :int, :int8, :int))
end

def percentiles(sorted) = sorted.empty? ? [] : PERCENTILES.map { |percent| sorted[(sorted.size - 1) * percent / 100] }

# This runs nothing: each result below fuses these steps into its own kernel.
def late_orders(sales)
  sales.day.gpu.zip(sales.store, sales.product, sales.quantity, sales.cents)
       .select { |day, _store, _product, quantity| day >= LAST_QUARTER && quantity.positive? }
       .map { |_day, store, product, quantity, cents| [store, product, quantity * cents] }
end

def report_on_gpu(sales)
  orders = late_orders(sales)
  by_store = orders.sum_by_key(STORES) { |store, _product, amount| [store, amount] }
  by_product = orders.sum_by_key(PRODUCTS) { |_store, product, amount| [product, amount] }
  amounts = orders.map { |_store, _product, amount| amount }.sort.to_array
  best = by_product.gpu.with_index.max_by(10) { |total, _product| total }
  Report.new(amounts.size, amounts.gpu.sum, by_store.to_a, best, percentiles(amounts))
end

# A million rows at a time, so that they need not all be Ruby objects at once.
def each_late_order(sales)
  0.step(sales.day.size - 1, 1 << 20) do |start|
    days, *others = sales.map { |column| column[start, 1 << 20].to_a }
    days.zip(*others) do |day, store, product, quantity, cents|
      yield store, product, quantity * cents if day >= LAST_QUARTER && quantity.positive?
    end
  end
end

def report_on_cpu(sales)
  by_store, by_product, amounts = [STORES, PRODUCTS, 0].map { |size| Array.new(size, 0) }
  each_late_order(sales) do |store, product, amount|
    by_store[store] += amount
    by_product[product] += amount
    amounts << amount
  end
  best = by_product.each_with_index.min_by(10) { |total, product| [-total, product] }
  Report.new(amounts.size, amounts.sum, by_store, best, percentiles(amounts.sort!))
end

def dollars(cents) = format("$%.2f", cents / 100.0)

rows = Example.size("[ROWS]", gpu: 50_000_000, simulated: 20_000)
CUDevice.get(0).select
sales = Example.timed("Invent #{rows} sales") { invent_sales(rows) }
Example.timed("Report, compiling") { report_on_gpu(sales) }
report = Example.timed("Report") { report_on_gpu(sales) }
expected = Example.timed("The same on the CPU") { report_on_cpu(sales) }
Report.members.each { |part| Example.check(part.to_s.tr("_", " "), [*report[part]].flatten, [*expected[part]].flatten) }

puts "The last quarter had #{report.orders} orders, worth #{dollars(report.revenue)}."
total, store = report.by_store.each_with_index.max
puts "Store #{store} sold most: #{dollars(total)}."
report.best_products.each { |cents, product| puts "  product #{product.to_s.ljust(8)}#{dollars(cents)}" }
report.percentiles.zip(PERCENTILES) { |cents, percent| puts "#{percent}% of orders are at most #{dollars(cents)}." }
