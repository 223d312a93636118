# frozen_string_literal: true

RSpec.describe "CUKernel", :nvrtc do
  include Blocks

  # On the simulated driver, it also fails on a race or an unset read.
  def checked(&) = SGC::CU.simulated? ? CUSimulator.check(&) : yield

  describe ".times" do
    [[1], [257], [3, 300], [70, 5], [2, 3, 4], [70, 2, 1]].each do |shape|
      it "runs once for each index of #{shape}" do
        visits = CUTensor.zeros(:int32, shape)
        checked { CUKernel.times(*shape) { |*indices| visits[*indices] += 1 } }

        expect(visits.to_a.flatten).to eq([1] * shape.inject(:*))
      end
    end

    it "covers more rows than a grid has", :gpu do
      last = CUDeviceArray.zeros(:int64, 2)
      CUKernel.times(70_000, 300) { |row, column| last.atomic_add(0, 1).then { last.atomic_max(1, row * column) } }

      expect(last.to_a).to eq([21_000_000, 69_999 * 299])
    end

    it "counts past 2**32", :gpu do
      found = CUDeviceArray.zeros(:int64, 1)
      CUKernel.times((2**32) + 5) { found[0] = _1 if _1 == (2**32) + 4 }

      expect(found.first).to eq((2**32) + 4)
    end

    it "does nothing for a size of zero" do
      expect(CUKernel.times(3, 0) { |i, j| 1 / (i * j) }).to be_nil
    end

    it "names what is wrong with its arguments" do
      expect { CUKernel.times { 1 } }.to raise_error(ArgumentError, /one to three sizes, not 0/)
      expect { CUKernel.times(-1) { 1 } }.to raise_error(ArgumentError, /negative/)
      expect { CUKernel.times(2.0) { 1 } }.to raise_error(TypeError, /a size/)
      expect { CUKernel.times(2**25, 2**25) { 1 } }.to raise_error(RangeError, /2\*\*48/)
      expect { CUKernel.times(1) }.to raise_error(ArgumentError, /needs a block/)
      expect { CUKernel.times(1, precision: :half) { 1 } }.to raise_error(ArgumentError, /:double or :single/)
    end

    it "refuses a freed array before any launch" do
      array = CUDeviceArray.new(:int32, 1).tap(&:free)

      expect { CUKernel.times(1) { array[0] = 1 } }.to raise_error(CUStandardError, /freed/)
    end

    it "runs in each context", :no_context do
      results = Array.new(2) do
        CUContext.create(device) { CUDeviceArray.new(:int32, 1).tap { |out| CUKernel.times(1) { out[0] = 7 } }.first }
      end

      expect(results).to eq([7, 7])
    end

    it "compiles inside a capture, which freezes the numbers in", :no_context do
      CUContext.create(device) do
        total = CUDeviceArray.zeros(:int64, 1)
        step = 5
        graph = CUGraph.capture { CUKernel.times(1) { total[_1] += step } }
        step = 100
        2.times { graph.launch }

        expect(total.first).to eq(10)
      end
    end
  end

  describe "with arrays" do
    it "reads and writes from the end, and through a tensor's view" do
      array = CUDeviceArray.ascending(:int16, 6)
      view = CUTensor.zeros(:int16, [3, 4]).transpose[1..2]
      CUKernel.times(*view.shape) { |i, j| view[i, -1 - j] = array[-1 - (i * view.shape[1]) - j] + view.size }

      expect(view.to_a).to eq([[9, 10, 11], [6, 7, 8]])
    end

    %i[int8 uint8 int16 uint16 int32 uint32 int64 uint64 half bfloat16 float double].each do |type|
      it "stores and loads :#{type} as the host does" do
        array = CUDeviceArray.zeros(type, 1)
        back = CUDeviceArray.zeros(:double, 1)
        attempt = ->(&store) { store.call rescue $ERROR_INFO.class } # rubocop:disable Style/RescueModifier
        values = [-1, 127, 128, 256, -32_769, 65_519, 65_520, 2**32, 2**53]
        values += [1.00048828125001, 1.003906250001, 1e39, 1e-8]
        on_host = values.map { |value| attempt.call { (array[0] = value).then { array[0] } } }
        in_block = values.map do |value|
          attempt.call { CUKernel.times(1) { back[0] = (array[0] = value).then { array[0] } }.then { back[0] } }
        end

        expect(in_block).to eq(on_host)
      end
    end

    it "stores booleans" do
      flags = CUDeviceArray.from(:bool, [true, false, true])
      CUKernel.times(3) { flags[_1] = !flags[_1] || _1 == 2 }

      expect(flags.to_a).to eq([false, true, true])
    end

    it "raises for a :uint64 that no Integer of 64 bits holds" do
      array = CUDeviceArray.from(:uint64, [1, 2**63])

      expect { CUKernel.times(2) { array[_1] } }.to raise_error(RangeError, /2\*\*63 or more \(at index 1\)/)
    end

    it "declares an array that it only reads as constant" do
      source, other, target = Array.new(3) { CUDeviceArray.new(:float, 2) }
      cuda = CUKernel.to_cuda { |i| (i.odd? ? other : target)[i] = source[i] }

      expect(cuda.scan(/^ +(.*\*) block0_([a-z]+)/))
        .to contain_exactly(["float*", "other"], ["float*", "target"], ["const float*", "source"])
    end
  end

  describe "with atomics" do
    %i[int32 uint32 int64 uint64 float double].each do |type|
      it "adds, and finds the least and the greatest, in :#{type}" do
        cells = CUDeviceArray.from(type, [0, 500, 0])
        shift = type.start_with?("u") ? 0 : 50
        checked do
          CUKernel.times(100) do |i|
            cells.atomic_add(0, i)
            cells.atomic_min(1, ((i * 37) % 100) - shift)
            cells.atomic_max(-1, ((i * 37) % 100) - shift)
          end
        end

        expect(cells.to_a).to eq([4950, -shift, 99 - shift])
      end
    end

    it "gives the element as it was" do
      counter = CUDeviceArray.zeros(:int32, 2)
      tickets = CUDeviceArray.zeros(:int32, 50)
      CUKernel.times(50) do |i|
        tickets[counter.atomic_add(0, 1)] = counter.compare_and_swap(1, 0, i + 1).zero? ? 100 : 1
      end

      expect(tickets.to_a.tally).to eq(100 => 1, 1 => 49)
    end

    it "raises when a sum leaves its type" do
      cell = CUDeviceArray.from(:int32, [(2**31) - 3])

      expect { CUKernel.times(3) { cell.atomic_add(0, 1) } }.to raise_error(RangeError, /2147483648 is outside/)
    end
  end

  describe ".launch" do
    it "tells each thread its place" do
      places = CUTensor.zeros(:int32, [48, 4])
      CUKernel.launch(grid: [2, 1, 2], block: [3, 2, 2]) do |t|
        places[t.index, 0] = t.x + (t.block_size_x * (t.y + (t.block_size_y * t.z)))
        places[t.index, 1] = t.block_x + (t.grid_size_x * (t.block_y + (t.grid_size_y * t.block_z)))
        places[t.index, 2] = t.lane
        places[t.index, 3] = t.block_size_z + t.grid_size_z
      end

      expect(places.to_a).to eq((0...48).map { [_1 % 12, _1 / 12, _1 % 12, 4] })
    end

    it "shares memory across a barrier, at a size that it has captured" do
      [4, 8].each do |side|
        matrix = CUDeviceArray.ascending(:float, side * side).reshape(side, side)
        transposed = matrix.to_a.transpose
        checked do
          CUKernel.launch(grid: 1, block: [side, side]) do |thread|
            tile = thread.shared(:float, side, side + 1)
            tile[thread.y, thread.x] = matrix[thread.y, thread.x]
            thread.sync
            matrix[thread.y, thread.x] = tile[thread.x, thread.y]
          end
        end

        expect(matrix.to_a).to eq(transposed)
      end
    end

    it "gives each thread zeroed memory of its own, and lets it update by the data" do
      digits = CUDeviceArray.from(:int64, [1213, 77])
      CUKernel.launch(grid: 1, block: 2) do |thread|
        counts = thread.local(:uint8, 10)
        4.times { counts[digits[thread.x] / (10**_1) % 10] += 1 }
        digits[thread.x] = (0..9).max_by { (counts[_1] * 10) + _1 }
      end

      expect(digits.to_a).to eq([1, 7])
    end

    it "sums and shuffles within a warp, whole or not" do
      results = CUTensor.zeros(:double, [40, 3])
      CUKernel.launch(grid: 1, block: 40) do |thread|
        results[thread.x, 0] = thread.warp_sum((thread.x - 20) * (2**40))
        results[thread.x, 1] = thread.warp_sum(thread.x * 0.5)
        results[thread.x, 2] = thread.shuffle(thread.x.odd?, 1) ? thread.shuffle(thread.x, thread.lane ^ 1) : -1
      end

      expected = (0...40).each_slice(32).flat_map do |warp|
        warp.map { [(warp.sum - (20 * warp.size)) << 40, warp.sum * 0.5, _1 ^ 1] }
      end
      expect(results.to_a).to eq(expected)
    end

    it "raises for a lane that has no thread" do
      expect { CUKernel.launch(grid: 1, block: 8) { _1.shuffle(1, 8) } }.to raise_error(IndexError, /lane 8 of/)
    end

    it "stops the others at a barrier when one thread raises, and reports that one" do
      expect do
        CUKernel.launch(grid: 2, block: 64) do |thread|
          ready = thread.shared(:int32, 64)
          ready[thread.x] = 0
          ready[thread.x] = 100 / (thread.index - 100)
          thread.sync
          raise "went on" if ready[36].zero? && thread.block_x == 1
        end
      end.to raise_error(ZeroDivisionError, /at index 100/)
    end

    it "stops the warp likewise" do
      expect { CUKernel.launch(grid: 1, block: 32) { |thread| thread.shuffle(1 / (thread.x - 9), 9) } }
        .to raise_error(ZeroDivisionError, /at index 9/)
    end

    it "refuses memory that cannot be had" do
      expect { CUKernel.launch(grid: 1, block: 1) { _1.shared(:double, 100, 100) } }.to refuse(/80000 bytes of shared/)
      expect { CUKernel.launch(grid: 1, block: 1) { _1.shared(:float, _1.x) } }.to refuse(/must be known before/)
      expect { CUKernel.launch(grid: 1, block: 1) { _1.shared(:string, 1) } }.to refuse(/:string is no plain/)
      expect { CUKernel.launch(grid: 1, block: 1) { _1.local(:int32, 1).atomic_add(0, 1) } }.to refuse(/no atomics/)
    end

    it "has its races found", :simulated do
      total = CUDeviceArray.zeros(:int32, 1)

      expect { checked { CUKernel.launch(grid: 2, block: 1) { total[0] += 1 } } }
        .to raise_error(CUSimulator::HazardError)
    end
  end
end
