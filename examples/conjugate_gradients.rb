# frozen_string_literal: true

# Solves Poisson's equation on a square grid by conjugate gradients, with cuSPARSE and a few small kernels. The whole
# solve is one launch of a graph, which loops on the device until it has converged.
#
#   ruby examples/conjugate_gradients.rb [SIDE]

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

SIDE = Example.size("[SIDE]", gpu: 180, simulated: 60)
UNKNOWNS = SIDE * SIDE
TOLERANCE = 1e-12
MOST_ROUNDS = 20 * SIDE
BLOCK = 256

SOURCE = <<~CUDA.freeze
  #define EACH int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n)

  __global__ void add_dot(const double* a, const double* b, int n, double* sum) {
    double part = 0;
    EACH part = a[i] * b[i];
    for (int gap = 16; gap > 0; gap /= 2) part += __shfl_down_sync(~0u, part, gap);
    if (threadIdx.x % 32 == 0) atomicAdd(sum, part);
  }

  __global__ void advance(const double* square, const double* curvature, const double* direction, const double* product,
                          double* x, double* residual, int n) {
    double distance = *square / *curvature;
    EACH x[i] += distance * direction[i], residual[i] -= distance * product[i];
  }

  __global__ void turn(const double* square, const double* previous, const double* residual, double* direction, int n) {
    EACH direction[i] = residual[i] + *square / *previous * direction[i];
  }

  __global__ void judge(const double* square, double goal, int* rounds, bool* unfinished) {
    *unfinished = ++*rounds < #{MOST_ROUNDS} && *square > goal;
  }
CUDA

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
    @sparse = gpu.sparse
    @matrix = matrix
    @kernels = CUModule.compile(SOURCE)
    @x = CUDeviceArray.zeros(:double, b.size)
    @residual, @direction, @product = Array.new(3) { b.dup }
    @first_square = gpu.blas.dot(b, b)
    @square = CUDeviceArray.from(:double, [@first_square])
    @rounds = CUDeviceArray.zeros(:int, 1)
    # A matrix's first product cannot be recorded.
    @sparse.spmv(@matrix, @direction, @product)
  end

  # The length of the residual, as a fraction of the length of b.
  def error = Math.sqrt(@square.first / @first_square)

  def rounds = @rounds.first

  def graph
    CUGraph.capture do
      unfinished = CUDeviceArray.fill(:bool, 1, true)
      CUGraph.while(unfinished) do
        step
        @kernels.function("judge").call(@square, goal, @rounds, unfinished, grid: 1, block: 1)
      end
    end
  end

  private

  def goal = @first_square * (TOLERANCE**2)

  # Every number stays on the device, so nothing here waits.
  def step
    @sparse.spmv(@matrix, @direction, @product)
    run("advance", @square, dot(@direction, @product), @direction, @product, @x, @residual, @x.size)
    square = dot(@residual, @residual)
    run("turn", square, @square, @residual, @direction, @x.size)
    @square.write(square)
  end

  def dot(a, b) = CUDeviceArray.zeros(:double, 1).tap { |sum| run("add_dot", a, b, a.size, sum) }

  def run(name, *arguments) = @kernels.function(name).call(*arguments, threads: @x.size, block: BLOCK)
end

# The right-hand side is made on the CPU from a known solution, which the GPU must find again.
random = Random.new(1)
solution = Array.new(UNKNOWNS) { random.rand }
rows = Array.new(UNKNOWNS) { |point| stencil(point) }
b = rows.map { |row| row.sum { |column, value| value * solution[column] } }

CUStreamContext.create(0) do |gpu|
  solver = Solver.new(gpu, upload(gpu.sparse, rows), CUDeviceArray.from(:double, b))
  graph = solver.graph
  Example.timed("Solve for #{UNKNOWNS} unknowns") { graph.launch && gpu.synchronize }
  puts "Residual #{format("%.1e", solver.error)} after #{solver.rounds} rounds"
  Example.check("all #{UNKNOWNS} unknowns", solver.x.to_a, solution, tolerance: 1e-6)
end
