# frozen_string_literal: true

# Spreads heat through a square plate whose surroundings stay cold. Each block of threads copies its tile of the plate
# to shared memory first, and many steps are captured once as a graph.
#
#   ruby examples/heat.rb [SIDE]

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

SIDE = Example.size("[SIDE]", gpu: 2048, simulated: 48)
TILE = 16
# A tile has a border of its neighbours' cells, which it reads and does not write.
INNER = TILE - 2
STEPS = 10
REPLAYS = 3
RATE = 0.2

def inside?(row, column) = row.between?(0, SIDE - 1) && column.between?(0, SIDE - 1)

# Hot and cold squares.
def at_first(row, column) = ((row / 8) + (column / 8)).even? ? 100.0 : 0.0

# The block gives a cell's temperature.
def diffused(row, column)
  around = yield([row - 1, column]) + yield([row + 1, column]) + yield([row, column - 1]) + yield([row, column + 1])
  ((1 - (4 * RATE)) * yield([row, column])) + (RATE * around)
end

def cell_of(thread) = [(thread.block_y * INNER) + thread.y - 1, (thread.block_x * INNER) + thread.x - 1]

def advance_cell(thread, before, after)
  y = thread.y
  x = thread.x
  row, column = cell_of(thread)
  tile = thread.shared(:double, TILE, TILE)
  tile[y, x] = inside?(row, column) ? before[row, column] : 0.0
  thread.sync
  return unless inside?(row, column) && y.between?(1, INNER) && x.between?(1, INNER)

  after[row, column] = diffused(y, x) { |cell| tile[*cell] }
end

def advance(before, after)
  tiles = SIDE.fdiv(INNER).ceil
  CUKernel.launch(grid: [tiles, tiles], block: [TILE, TILE]) { |thread| advance_cell(thread, before, after) }
end

CUDevice.get(0).select
plate, spare = Array.new(2) { CUTensor.new(:double, [SIDE, SIDE]) }
CUKernel.times(SIDE, SIDE) { |row, column| plate[row, column] = at_first(row, column) }

graph = CUGraph.capture do
  (STEPS / 2).times do
    advance(plate, spare)
    advance(spare, plate)
  end
end
Example.timed("#{STEPS * REPLAYS} steps of #{SIDE} by #{SIDE}") do
  REPLAYS.times { graph.launch }
  CUContext.synchronize
end

# Ruby works out only the cells that the checked ones depend on.
history = Hash.new do |known, (step, row, column)|
  next 0.0 unless inside?(row, column)

  known[[step, row, column]] = step.zero? ? at_first(row, column) : diffused(row, column) { known[[step - 1, *_1]] }
end
checked = Example.sample(SIDE * SIDE, 8).map { |at| at.divmod(SIDE) }
puts format("The corner has cooled from 100 to %.3f", plate[0, 0])
Example.check("#{checked.size} cells", checked.map { plate[*_1] }, checked.map { history[[STEPS * REPLAYS, *_1]] })
