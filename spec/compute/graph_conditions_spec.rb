# frozen_string_literal: true

RSpec.describe "CUGraph.while and CUGraph.if" do
  include Guarantees

  let!(:saxpy) { kernels.function("saxpy") }
  let!(:one) { CUDeviceArray.fill(:float, 1, 1) }
  let!(:left) { CUDeviceArray.fill(:float, 1, 3) }
  let!(:total) { CUDeviceArray.zeros(:float, 1) }
  let!(:side) { CUStream.create(:NON_BLOCKING) }

  def add(factor, from, to) = saxpy.call(factor, from, to, 1, threads: 1)

  # Runs the block's work with the counter at its value, then at one less, and so on down to one.
  def count_down(counter = left) = CUGraph.while(counter) { |stream| yield(stream) && add(-1, one, counter) }

  def sum_after(graph, start) = left.fill(start) && total.fill(0) && graph.launch && total.first

  describe "while" do
    it "records its block once, and tests the flag before each round" do
      calls = 0
      graph = CUGraph.capture { count_down { (calls += 1) && add(1, left, total) } || add(100, one, total) }

      expect([calls, total.first]).to eq([1, 0])
      expect([4, 0, 1, 1000].map { sum_after(graph, _1) }).to eq([110, 100, 101, 500_600])
    end

    it "makes the body's stream current for the block alone" do
      CUGraph.capture do |outer|
        inner = nil
        expect(CUGraph.if(left) { |stream| expect(inner = CUStream.current).to eq(stream) }).to be_nil
        expect([inner.destroyed?, CUStream.current]).to eq([true, outer])
      end
    end

    it "nests, with fills, copies, new arrays and other graphs inside" do
      child = CUGraph.capture { add(1, one, total) }
      graph = CUGraph.capture do
        count_down do
          inner = left.dup
          count_down(inner) { CUGraph.if(one) { child.launch } || true }
          inner.free || true
        end
      end

      expect([4, 2].map { sum_after(graph, _1) }).to eq([10, 3])
    end

    it "takes forks inside, also of a stream that has forked outside" do
      graph = CUGraph.capture do |outer|
        side.wait(outer)
        count_down { |body| side.wait(body).with { add(1, left, total) } && body.wait(side) }
        side.wait(outer).with { add(1, total, total) }
        outer.wait(side)
      end

      expect(sum_after(graph, 3)).to eq(12)
    end

    it "runs on a fork, after another's work on the arrays that its body uses" do
      amount = CUDeviceArray.zeros(:float, 1)
      graph = CUGraph.capture do |outer|
        side.wait(outer)
        amount.fill(5)
        side.with { count_down { add(1, amount, total) } }
        outer.wait(side)
      end

      expect(sum_after(graph, 3)).to eq(15)
    end

    it "runs in a partition" do
      device.partition(8) do |partition|
        expect(sum_after(partition.with { CUGraph.capture { count_down { add(1, left, total) } } }, 3)).to eq(6)
      end
    end

    it "is updated to and from other work" do
      graph = CUGraph.capture { add(1, left, total) }
      sums = [2, 3].map { |factor| sum_after(graph.update { count_down { add(factor, left, total) } }, 3) }

      expect([*sums, sum_after(graph.update { add(1, left, total) }, 3)]).to eq([12, 18, 3])
    end

    it "lets a wait time out while it loops" do
      graph = CUGraph.capture { count_down { true } }
      left.fill(5000)

      expect { graph.launch(stream: side) && side.synchronize(timeout: 0) }.to raise_error(CUTimeoutError)
      expect(left.to_a).to eq([0])
    end

    it "draws its body" do
      dot = CUGraph.capture { count_down { true } || total.fill(0) }.to_dot

      expect(dot.scan(/label="(\w+)/).flatten).to eq(%w[test_flag while saxpy test_flag fill])
      expect(dot.scan(/step(\d) -> step(\d)(?: \[style=(\w+))?/).map(&:join)).to eq(%w[01 12dashed 23 14])
    end
  end

  describe "if" do
    { bool: [false, true], int8: [0, -128], uint16: [0, 256], int: [0, 1 << 16], int64: [0, -(2**63)],
      half: [-0.0, 0.5], float: [-0.0, Float::NAN], double: [-0.0, 5e-324] }.each do |type, (unset, set)|
      it "tests the first element of an array of #{type}" do
        flag = CUDeviceArray.from(type, [set, unset, set])[1..]
        graph = CUGraph.capture { CUGraph.if(flag) { add(1, one, total) } }

        expect([unset, set, unset].map { flag[0, 1].fill(_1) && graph.launch && total.first }).to eq([0, 1, 1])
      end
    end

    it "may be empty" do
      expect(sum_after(CUGraph.capture { CUGraph.if(left) { nil } || add(1, left, total) }, 2)).to eq(2)
    end
  end

  describe "with blocks", :nvrtc do
    it "runs kernels and enumerators in a loop" do
      numbers = CUDeviceArray.from(:int, [1, 6, 27])
      going = CUDeviceArray.fill(:int64, 1, 1)
      graph = CUGraph.capture do
        CUGraph.while(going) do
          CUKernel.times(3) { |index| numbers[index] /= 2 }
          numbers.gpu.sum(into: going)
        end
      end

      expect(graph.launch && numbers.to_a).to eq([0, 0, 0])
    end

    it "ends every loop round a block that raises, and raises at the next wait" do
      divisor = CUDeviceArray.fill(:int, 1, 3)
      graph = CUGraph.capture do
        CUGraph.while(one) do
          CUGraph.while(one) { CUGraph.if(one) { CUKernel.times(1) { |i| divisor[i] -= 1 + (0 / divisor[i]) } } }
        end
      end

      2.times do
        divisor.fill(3) && graph.launch
        expect { CUStream.current.synchronize }.to raise_error(ZeroDivisionError)
        expect(divisor.to_a).to eq([0])
      end
    end

    it "ends a loop for the last of many streams' blocks" do
      divisors = CUDeviceArray.from(:int, [*[1] * 9, 0])
      out = CUDeviceArray.new(:int, 1)
      graph = CUGraph.capture do
        CUGraph.while(one) do
          10.times { |which| CUGraph.if(one) { CUKernel.times(1) { |i| out[i] = 1 / divisors[which] } } }
        end
      end

      expect { graph.launch && CUStream.current.synchronize }.to raise_error(ZeroDivisionError)
    end
  end

  describe "bad input" do
    def expect_refusal_in_capture(error, reason)
      graph = CUGraph.capture { |stream| expect { yield stream }.to(raise_error(error, reason)) && total.fill(7) }
      expect(graph.launch && total.first).to eq(7)
    end

    it "needs a capture and a block" do
      expect { CUGraph.while(left) { nil } }.to raise_error(CUStreamCaptureUnsupportedError, /CUGraph.while needs/)
      expect_refusal_in_capture(ArgumentError, /block/) { CUGraph.if(left) }
    end

    it "needs a live device array with an element" do
      buffer = Buffer.new(:int, 1, pinned: true)
      expect_refusal_in_capture(TypeError, /CUDeviceArray/) { CUGraph.if(true) { nil } }
      expect_refusal_in_capture(TypeError, /device array/) { CUGraph.if(buffer) { nil } }
      expect_refusal_in_capture(ArgumentError, /empty/) { CUGraph.if(left[0, 0]) { nil } }
      graph = CUGraph.capture { CUGraph.if(left) { nil } }
      left.free
      expect_refusal_in_capture(CUInvalidValueError, /freed/) { CUGraph.if(left) { nil } }
      expect { graph.launch }.to raise_error(CUInvalidValueError, /freed/)
    end

    it "refuses the enclosing stream inside a body" do
      CUGraph.capture do |outer|
        CUGraph.if(left) do |body|
          [-> { outer.with { total.fill(1) } }, -> { body.wait(outer) }, -> { outer.wait(body) }].each do |use|
            expect(&use).to raise_error(CUStreamCaptureUnsupportedError, /enclosing/)
          end
        end
      end
    end

    it "refuses to be copied into another graph" do
      loop = CUGraph.capture { count_down { true } }
      expect_refusal_in_capture(CUStreamCaptureUnsupportedError, /while or an if/) { loop.launch }
    end

    it "names a fork that a body leaves unjoined" do
      expect { CUGraph.capture { CUGraph.if(left) { |body| side.wait(body).with { total.fill(1) } } } }
        .to raise_error(CUStreamCaptureUnjoinedError, /fill/)
    end

    it "gives no graph once a body was left early, even if the program goes on" do
      expect { CUGraph.capture { count_down { raise IOError } } }.to raise_error(IOError)
      expect { CUGraph.capture { catch(:out) { count_down { throw :out } } || total.fill(1) } }
        .to raise_error(CUStreamCaptureInvalidatedError, /left early/)
      expect { CUGraph.capture { |outer| count_down { outer.destroy || true } } }.to raise_error(CUInvalidHandleError)

      expect(sum_after(CUGraph.capture { count_down { add(1, left, total) } }, 3)).to eq(6)
    end

    it "leaves nothing behind, even from a Fiber that is dropped inside a body", :simulated do
      settle
      before = %i[graphs streams].map { census(_1) }
      CUGraph.capture { count_down { true } }.destroy
      expect { CUGraph.capture { count_down { count_down { raise IOError } } } }.to raise_error(IOError)
      sole_survivor { Fiber.new { primary.with { CUGraph.capture { count_down { Fiber.yield } } } }.resume }

      expect(%i[graphs streams].map { census(_1) }).to match(before.map { be <= _1 })
    end

    it "names the version that an old driver lacks", :simulated do
      CUSimulator.hide("cuGraphConditionalHandleCreate") do
        expect_refusal_in_capture(CUNotSupportedError, /CUDA 12\.4/) { CUGraph.if(left) { nil } }
      end
    end

    it "ends a loop whose kernel faults", :simulated do
      CUGraph.capture { CUGraph.while(one) { add(1, nil, total) } }.launch

      expect { CUStream.current.synchronize }.to raise_error(CUIllegalAddressError)
    end
  end

  it "shows the simulated driver each round's launches", :simulated do
    graph = CUGraph.capture { count_down { true } }
    launches = CUSimulator.record(run: true) { graph.launch && CUContext.synchronize }

    expect(launches.map(&:name).tally).to eq("test_flag" => 4, "saxpy" => 3)
  end
end
