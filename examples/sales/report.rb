# frozen_string_literal: true

# What the two sales reports share: the data, the same report on the CPU, and the printing.

require_relative "../support"
include SGC::CU # rubocop:disable Style/MixinUsage

STORES = 500
PRODUCTS = 20_000
LAST_QUARTER = 274
PERCENTILES = [50, 90, 99].freeze

Sales = Struct.new(:day, :store, :product, :quantity, :cents)
Report = Struct.new(:orders, :revenue, :by_store, :best_products, :percentiles)

# A column for each field. Low product numbers sell best, and one sale in twenty is a return.
def invent_sales(rows, seed: 1)
  sales = CUEnumerator.range(0...rows, seed:).map do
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

# A million rows at a time, so that they need not all be Ruby objects at once.
def each_late_order(shards)
  shards.each do |sales|
    0.step(sales.day.size - 1, 1 << 20) do |start|
      days, *others = sales.map { |column| column[start, 1 << 20].to_a }
      days.zip(*others) do |day, store, product, quantity, cents|
        yield store, product, quantity * cents if day >= LAST_QUARTER && quantity.positive?
      end
    end
  end
end

def report_on_cpu(shards)
  by_store, by_product, amounts = [STORES, PRODUCTS, 0].map { |size| Array.new(size, 0) }
  each_late_order(shards) do |store, product, amount|
    by_store[store] += amount
    by_product[product] += amount
    amounts << amount
  end
  best = by_product.each_with_index.min_by(10) { |total, product| [-total, product] }
  Report.new(amounts.size, amounts.sum, by_store, best, percentiles(amounts.sort!))
end

def dollars(cents) = format("$%.2f", cents / 100.0)

def check(report, expected)
  Report.members.each { Example.check(_1.to_s.tr("_", " "), [*report[_1]].flatten, [*expected[_1]].flatten) }
end

def print_report(report)
  total, store = report.by_store.each_with_index.max
  puts "The last quarter had #{report.orders} orders, worth #{dollars(report.revenue)}.",
       "Store #{store} sold most: #{dollars(total)}."
  report.best_products.each { |cents, product| puts "  product #{product.to_s.ljust(8)}#{dollars(cents)}" }
  report.percentiles.zip(PERCENTILES) { |cents, percent| puts "#{percent}% of orders are at most #{dollars(cents)}." }
end
