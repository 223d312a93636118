# frozen_string_literal: true

# A report over a year of sales: a filter, totals by key, a top ten and percentiles, all in Ruby blocks.
#
#   ruby examples/sales_report.rb [ROWS]
#
# The same report is then made on the CPU, which takes far longer.

require "sgc/cuda"
require_relative "sales/report"

def report_on_gpu(sales)
  orders = late_orders(sales)
  by_store = orders.sum_by_key(STORES) { |store, _product, amount| [store, amount] }
  by_product = orders.sum_by_key(PRODUCTS) { |_store, product, amount| [product, amount] }
  amounts = orders.map { |_store, _product, amount| amount }.sort.to_array
  best = by_product.gpu.with_index.max_by(10) { |total, _product| total }
  Report.new(amounts.size, amounts.gpu.sum, by_store.to_a, best, percentiles(amounts))
end

rows = Example.size("[ROWS]", gpu: 50_000_000, simulated: 20_000)
CUDevice.get(0).select
sales = Example.timed("Invent #{rows} sales") { invent_sales(rows) }
Example.timed("Report, compiling") { report_on_gpu(sales) }
report = Example.timed("Report") { report_on_gpu(sales) }
expected = Example.timed("The same on the CPU") { report_on_cpu([sales]) }
check(report, expected)
print_report(report)
