# frozen_string_literal: true

require_relative "group"

module Cases
  # A loop of three different kernels, whose arrays change places after each step.
  class Steps < Group
    ELEMENTS = 1024

    # The arrays and the kernels, which it launches through `call`.
    class Solver
      attr_reader :x

      def initialize(kernels)
        @scale, @add, @damp = kernels
        @x, @y = Array.new(2) { SGC::CU::CUDeviceArray.new(:float, ELEMENTS) }
      end

      def step(scaled, number)
        @scale.call(@x, scaled, 3.0, ELEMENTS, grid: 4, block: 256)
        @add.call(scaled, @x, @y, ELEMENTS, grid: 4, block: 256)
        @damp.call(@y, 0.25, number, ELEMENTS, grid: 4, block: 256)
        @x, @y = @y, @x
      end
    end

    # The same through `bind`.
    class BoundSolver < Solver
      def initialize(kernels) = super(kernels.map { |kernel| kernel.bind(grid: 4, block: 256) })

      def step(scaled, number)
        @scale.call(@x, scaled, 3.0, ELEMENTS)
        @add.call(scaled, @x, @y, ELEMENTS)
        @damp.call(@y, 0.25, number, ELEMENTS)
        @x, @y = @y, @x
      end
    end

    def run(...) = stream.with { super }

    def steps = solve(Solver) { |solver, scratch, left| solver.step(scratch, left) while (left -= 1) >= 0 }

    def steps_bound = solve(BoundSolver) { |solver, scratch, left| solver.step(scratch, left) while (left -= 1) >= 0 }

    def steps_with_temporary
      solve(Solver) do |solver, _, left|
        while (left -= 1) >= 0
          temporary = CUDeviceArray.new(:float, ELEMENTS)
          solver.step(temporary, left)
          temporary.free
        end
      end
    end

    def steps_with_read
      first = nil
      solve(Solver) do |solver, scratch, left|
        while (left -= 1) >= 0
          solver.step(scratch, left)
          first = solver.x[0]
        end
      end
      expect(first, 1 + (count / 2))
    end

    # One launch of `count` rounds.
    def device_loop
      left, rounds = kept(:counters) { Array.new(2) { CUDeviceArray.new(:int, 1) } }
      graph = kept(:loop) { loop_graph(kernels.function("count_down"), left, rounds) }
      left.fill(count)
      rounds.fill(0)
      clock { graph.launch && stream.synchronize }
      expect(rounds.first, count)
    end

    private

    def loop_graph(count_down, left, rounds)
      CUGraph.capture { CUGraph.while(left) { count_down.call(left, rounds, grid: 1, block: 1) } }
    end

    def solve(kind)
      solver = kept(kind) { kind.new(%w[scale add damp].map { |name| kernels.function(name) }) }
      scratch = kept(:scratch) { CUDeviceArray.new(:float, ELEMENTS) }
      solver.x.fill(1)
      clock { |left| yield solver, scratch, left }
      expect(solver.x.last, 1 + (count / 2))
    end
  end
end
