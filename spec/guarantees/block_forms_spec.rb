# frozen_string_literal: true

RSpec.describe "A block form that is interrupted at any moment" do
  include Guarantees

  # Interrupts the block at its first call or return of a method, then at its second, and so on until it gets through.
  # Those are the moments at which Ruby looks for interrupts.
  def expect_always(check, &)
    yield
    GC.disable
    expect((1..).find { |moment| gets_through?(moment, &).tap { check.call } }).to be > 2
  ensure
    GC.enable
  end

  def gets_through?(moment, &)
    thread = Thread.current
    trace = TracePoint.new(:return, :c_return, :b_return) do
      thread.raise(IOError) if Thread.current == thread && (moment -= 1).zero?
    end
    trace.enable(&)
    moment.positive?
  rescue IOError
    false
  end

  forms = {
    "CUStream.create" => ->(body) { CUStream.create(&body) }, "CUEvent.create" => ->(body) { CUEvent.create(&body) },
    "CUMemoryPool.create" => ->(body) { CUMemoryPool.create(&body) },
    "CUStreamContext.create" => ->(body) { CUStreamContext.create(&body) },
    "CUGraph.capture" => ->(body) { CUGraph.capture(&body) },
    "CUDevice#partition" => ->(body) { CUDevice.get(0).partition(8, &body) },
    "CUGraph.if" => ->(body) { CUGraph.capture { CUGraph.if(CUDeviceArray.zeros(:int, 1), &body) } }
  }
  forms.each do |name, form|
    it "releases what #{name} made, and restores the stack" do
      made = []
      body = ->(object) { made << object << (object.stream if object.is_a?(CUStreamContext)) }

      expect_always(-> { expect([made.compact.reject(&:destroyed?), CUContext.stack]).to eq([[], [primary]]) }) do
        form.call(body)
      end
    end
  end

  it "destroys the context of CUContext.create", :simulated do
    before = census(:contexts)

    expect_always(-> { expect(eventually { census(:contexts) <= before }).to be(true) }) do
      CUContext.create(device) do
        1
      end
    end
  end

  it "leaves no stream behind, even one that the block never saw", :simulated do
    graph = CUGraph.capture { nil }
    settle
    before = census(:streams)

    expect_always(-> { expect(census(:streams)).to be <= before }) { CUStream.create { graph.update { nil } } }
  end

  it "leaves no capture open, so that free gives memory back" do
    array = CUDeviceArray.zeros(:int, 4)
    graph = CUGraph.capture { array.fill(1) }
    gives_back = lambda do
      pointer = CUDevice.malloc(64 << 20)
      expect { pointer.free }.to(change { CUMemory.mem_info[:free] })
    end

    expect_always(gives_back) { graph.update { array.fill(2) } }
  end

  it "lets the collector end the capture of a Fiber that is dropped" do
    expect(output_of(<<~RUBY)).to eq("true")
      CUDevice.get(0).select
      Thread.new { CUDevice.get(0).select && Enumerator.new { |out| CUGraph.capture { out << 1 } }.next }.join
      GC.start
      pointer = CUDevice.malloc(64 << 20)
      taken = CUMemory.mem_info[:free]
      pointer.free
      print CUMemory.mem_info[:free] > taken
    RUBY
  end

  it "ends the simulator's own blocks", :simulated do
    saxpy = kernels.function("saxpy")
    array = CUDeviceArray.fill(:float, 1, 1)
    runs_at_once = -> { expect { saxpy.call(1, array.fill(1), array, 1, threads: 1) }.to change(array, :first).to(2) }

    expect_always(-> { array.fill(1) && runs_at_once.call }) do
      CUSimulator.hide("cuLaunchKernel") { CUSimulator.hold { CUSimulator.record { CUSimulator.check { nil } } } }
    end
  end
end
