# frozen_string_literal: true

# Random operands, and answers in double precision on the CPU.
module Matrices
  # Of the largest value in the answer.
  TOLERANCES = { double: 1e-13, float: 1e-5, half: 4e-3, bfloat16: 3e-2 }.freeze

  def generator = @generator ||= Random.new(20)

  def random_array(type, size) = CUDeviceArray.generate(type, size) { generator.rand(-1.0..1.0) }

  # The rows of a row-major matrix with that many columns.
  def rows_of(array, columns) = array.to_a.each_slice(columns).to_a

  def inner_product(x, y) = x.zip(y).sum { |a, b| a * b }

  def matrix_product(a, b) = a.product(b.transpose).map { |row, column| inner_product(row, column) }

  def combination(alpha, x, beta, y) = x.zip(y).map { |a, b| (alpha * a) + (beta * b) }

  def expect_close(array, answer)
    tolerance = TOLERANCES.fetch(array.type) * [1, *answer.map(&:abs)].max
    expect(array.size).to eq(answer.size)
    expect(array.to_a.zip(answer).reject { |got, wanted| (got - wanted).abs <= tolerance }.first(5)).to eq([])
  end
end
