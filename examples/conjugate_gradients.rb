# frozen_string_literal: true

# Solves Poisson's equation on a square grid by conjugate gradients, with cuSPARSE and cuBLAS and no kernel of its own.
#
#   ruby examples/conjugate_gradients.rb [SIDE]

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

SIDE = Example.size("[SIDE]", gpu: 180, simulated: 60)
UNKNOWNS = SIDE * SIDE
TOLERANCE = 1e-12

# One row of the five-point Laplacian, as values by column.
def stencil(point)
  y, x = point.divmod(SIDE)
  neighbours = { point - SIDE => y.positive?, point - 1 => x.positive?, point + 1 => x < SIDE - 1,
                 point + SIDE => y < SIDE - 1 }
  neighbours.select { |_, inside| inside }.transform_values { -1.0 }.merge(point => 4.0).sort.to_h
end

def upload(sparse, rows)
  offsets = rows.each_with_object([0]) { |row, ends| ends << (ends.last + row.size) }
  sparse.csr(rows.size, rows.size, offsets, rows.flat_map(&:keys), CUDeviceArray.from(:double, rows.flat_map(&:values)))
end

# Solves `matrix * x = b` for a symmetric, positive definite matrix.
class Solver
  attr_reader :x

  def initialize(gpu, matrix, b)
    @blas = gpu.blas
    @sparse = gpu.sparse
    @matrix = matrix
    @x, @product = Array.new(2) { CUDeviceArray.zeros(:double, b.size) }
    @residual, @direction = Array.new(2) { b.dup }
    @first_square = @square = @blas.dot(b, b)
  end

  # The length of the residual, as a fraction of the length of b.
  def error = Math.sqrt(@square / @first_square)

  def step
    @sparse.spmv(@matrix, @direction, @product)
    distance = @square / @blas.dot(@direction, @product)
    @blas.axpy(distance, @direction, @x)
    @blas.axpy(-distance, @product, @residual)
    previous = @square
    @square = @blas.dot(@residual, @residual)
    @blas.scal(@square / previous, @direction)
    @blas.axpy(1, @residual, @direction)
  end
end

# The right-hand side is made on the CPU from a known solution, which the GPU must find again.
random = Random.new(1)
solution = Array.new(UNKNOWNS) { random.rand }
rows = Array.new(UNKNOWNS) { |point| stencil(point) }
b = rows.map { |row| row.sum { |column, value| value * solution[column] } }

CUStreamContext.create(0) do |gpu|
  solver = Solver.new(gpu, upload(gpu.sparse, rows), CUDeviceArray.from(:double, b))
  Example.timed("Solve for #{UNKNOWNS} unknowns") do
    (1..(20 * SIDE)).each do |iteration|
      solver.step
      done = solver.error < TOLERANCE
      puts "Iteration #{iteration}: residual #{format("%.1e", solver.error)}" if done || (iteration % 100).zero?
      break if done
    end
  end
  Example.check("all #{UNKNOWNS} unknowns", solver.x.to_a, solution, tolerance: 1e-6)
end
