# frozen_string_literal: true

# A Thread that only watches can see work half done only if the worker has let go of the GVL.
RSpec.describe "During slow driver calls, other threads run", :simulated do
  include Guarantees

  def slowed(entry_point, seconds)
    native.set_delay(entry_point, (seconds * 1e6).round)
    yield
  ensure
    native.set_delay(entry_point, 0)
  end

  # All that another Thread got from `look` while the block ran.
  def seen_by_bystander(look)
    seen = []
    bystander = Thread.new { loop { seen.push(look.call) && sleep(0.001) } }
    yield
    seen
  ensure
    bystander.kill.join
  end

  it "while plain memory is allocated" do
    settle
    before = native.calls("cuMemAlloc")
    array = nil
    is_under_way = -> { native.calls("cuMemAlloc") > before && array.nil? }
    seen = seen_by_bystander(is_under_way) do
      slowed("cuMemAlloc", 0.3) { array = CUDeviceArray.new(:int, 4, allocator: :plain) }
    end

    # Ruby may switch threads once between the call's end and the assignment.
    expect(seen.count(true)).to be > 2
  end

  it "while a collection's garbage is released" do
    skip "this Ruby takes no interrupt between postponed jobs" if RUBY_VERSION < "3.3"

    settle
    context = CUContext.current
    kept = []
    in_thread { context.with { 160.times { kept << CUEvent.create } } }
    destroyed = -> { native.calls("cuEventDestroy") }
    before = destroyed.call
    seen = seen_by_bystander(destroyed) { slowed("cuEventDestroy", 0.002) { kept.clear && GC.start } }

    expect(destroyed.call - before).to be > 140
    expect(seen.uniq.grep((before + 1)..(before + 140)).size).to be > 2
  end
end
