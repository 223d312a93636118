# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about the cost of one call.
  class Latency
    include Words

    def trials
      [context_calls, context_objects, buffer_elements, launches, struct_launches, first_launches, waits, graph,
       allocation]
    end

    private

    def context_work = { current: "CUContext.current", limit: "CUContext.limit", push_pop: "push and pop" }

    def context_calls
      latency(context_work.map { |name, work| row(work, ruby(name), bindings(name), FASTER) }, batch: 2000)
    end

    def context_objects
      rows = context_work.map do |name, work|
        row("#{work}, allocated", ruby("#{name}_objects"), nil, Target.new(:==, 0), unit: OBJECTS)
      end
      Trial.new(rows, rounds: 3, batch: 1000)
    end

    def buffer_elements
      current = ruby(:current, as: "CUContext.current")
      latency([row("Buffer#[]", ruby(:buffer_get), current, at_most(2)),
               row("Buffer#[]=", ruby(:buffer_set), current, at_most(2))], batch: 5000)
    end

    def launches
      grid = call_rows("call, grid: and block:", :call_grid)
      latency([row("launch_kernel", ruby(:launch_kernel), cpp(:launch), at_most(1.1)),
               *grid, *call_rows("call, threads:", :call_threads),
               row_like(grid.first, "call with a CUScalar", ruby(:call_scalar), cpp(:launch))], batch: 500)
    end

    def struct_launches
      plain = ruby(:call_grid, as: "plain arguments")
      latency([row("call with a struct", ruby(:call_struct), plain, at_most(1.05)),
               row("call with a struct, as a new Hash", ruby(:call_hash), plain)], batch: 500)
    end

    def call_rows(work, name)
      [row(work, ruby(name), cpp(:launch), at_most(1.15)),
       *[cupy(:launch), core(:launch)].map { |peer| row(work, ruby(name), peer, FASTER) }]
    end

    def first_launches
      plain = row("one call, after a launch", *sides_after(:launch))
      others = %i[wait copy collection].map { row_like(plain, "one call, after a #{_1}", *sides_after(_1)) }
      latency([plain, *others], batch: 40)
    end

    def sides_after(what)
      [in_worker(:ruby_with_guest, "after_#{what}"), in_worker(:ruby_with_guest, "cpp_after_#{what}", as: "C++")]
    end

    def waits
      work = "launch, CUStream#synchronize"
      latency([row(work, ruby(:launch_sync), cpp(:launch_sync), at_most(1.1)),
               *[cupy(:launch_sync), core(:launch_sync)].map { |peer| row(work, ruby(:launch_sync), peer) },
               row("launch, CUContext.synchronize", ruby(:launch_context_sync), cpp(:launch_context_sync),
                   at_most(1.1))], batch: 200)
    end

    def graph
      latency([row("replay a graph of 100, wait", ruby(:graph, 100), cpp(:graph, 100), at_most(1.02))], batch: 20)
    end

    def allocation
      work = "array new and free, mixed sizes"
      ours = ruby(:allocate, as: "pool allocation")
      latency([row(work, ours, cupy(:allocate, as: "cupy.empty"), at_most(1 / 2.5)),
               row(work, ours, cpp(:allocate, as: "C++ pool")),
               row("workspace hit", ruby(:workspace_hit, MIB), ours, FASTER)], batch: 500)
    end
  end
end
