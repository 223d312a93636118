# frozen_string_literal: true

RSpec.describe "CUTensor#matmul" do
  include Matrices

  let(:random) { Random.new(RSpec.configuration.seed) }
  let(:square) { CUTensor.from(:float, [[1, 2], [3, 4]]) }

  # Small integers, whose products and sums every type holds exactly.
  def tensor(*shape, type: :float)
    CUDeviceArray.generate(type, shape.inject(1, :*)) { random.rand(-3..3) }.reshape(shape)
  end

  def depth(nested) = nested.is_a?(Array) ? 1 + depth(nested.first) : 0

  def product(a, b)
    case [depth(a), depth(b)]
    in [2, 2] then matrix_product(a, b).each_slice(b.first.size).to_a
    in [left, right] if left > right then product(a, [b])
    in [left, right] if left < right then product([a], b)
    else paired(a, b).map { product(*_1) }
    end
  end

  def paired(a, b) = Array.new([a.size, b.size].max) { [a[_1 % a.size], b[_1 % b.size]] }

  def any(*choices) = choices.sample(random:)

  # A view of that shape, whose dimensions lie in any order, some padded and some with gaps.
  def scattered(shape, type)
    parts = shape.map { |size| any(1, 1, 1, 2).then { (0...(size * _1)).step(_1) } }
    shuffled(parts.map { _1.end + any(0, 0, 1) }, type)[*parts]
  end

  def shuffled(shape, type)
    axes = shape.each_index.to_a
    order = any(axes, axes.shuffle(random:))
    tensor(*shape.values_at(*order), type:).transpose(axes.map { order.index(_1) })
  end

  it "multiplies matrices" do
    expect(square.matmul(CUTensor.from(:float, [[1, 0, 2], [0, 1, 3]])).to_a).to eq([[1, 2, 8], [3, 4, 18]])
  end

  it "takes a vector as a row on the left, and as a column on the right" do
    vector = square[0.., 1]

    expect([vector.matmul(square).to_a, square.matmul(vector).to_a]).to eq([[14, 20], [10, 22]])
    expect(vector.matmul(vector)).to have_attributes(shape: [], to_a: [20])
    expect(square.reshape(2, 1, 2).matmul(vector).to_a).to eq([[10], [22]])
  end

  %i[float double half bfloat16].each do |type|
    it "of #{type} agrees with plain Ruby on random views and batches, into random views" do
      20.times do
        m, n, k, *batch = Array.new(random.rand(3..5)) { random.rand(1..3) }
        left, right = Array.new(2) { batch.last(random.rand(0..batch.size)).map { any(1, _1, _1) } }
        a = scattered([*left, m, k], type)
        b = scattered([*right, k, n], type)
        fresh = a.matmul(b)
        into = scattered(fresh.shape, type)

        expect(a.matmul(b, into:)).to be(into)
        expect([fresh.to_a, into.to_a]).to all(eq(product(a.to_a, b.to_a))), [a, b, into].inspect
      end
    end
  end

  it "writes nothing between the elements of a view" do
    whole = CUTensor.zeros(:float, [3, 3])
    square.matmul(square, into: whole[1.., ..1].transpose)

    expect(whole.to_a).to eq([[0, 0, 0], [7, 15, 0], [10, 22, 0]])
  end

  it "may write over a factor" do
    expect(square.matmul(square, into: square).to_a).to eq([[7, 10], [15, 22]])
  end

  it "gives a float result of half inputs, which half could not hold" do
    %i[half bfloat16].each do |type|
      row = CUTensor.from(type, [[256, 1]])

      expect(row.matmul(row.transpose, type: :float)).to have_attributes(type: :float, to_a: [[65_537]])
      expect(row.matmul(row.transpose, into: CUTensor.new(:float, [1, 1])).to_a).to eq([[65_537]])
    end
  end

  it "gives zeros for an empty sum, and nothing for an empty batch" do
    expect(tensor(2, 0).matmul(tensor(0, 2), into: square).to_a).to eq([[0, 0], [0, 0]])
    expect(tensor(0, 1, 2).matmul(square).shape).to eq([0, 1, 2])
  end

  it "copies nothing for the heads of an attention layer, and is replayed in a graph" do
    queries, keys = Array.new(2) { tensor(5, 6).reshape(5, 3, 2) }
    scores = queries.transpose(1, 0, 2).matmul(keys.transpose(1, 2, 0))
    mixed = CUTensor.new(:float, [5, 3, 2]).transpose(1, 0, 2)
    graph = CUGraph.capture do
      queries.transpose(1, 0, 2).matmul(keys.transpose(1, 2, 0), into: scores)
      scores.matmul(keys.transpose(1, 0, 2), into: mixed)
    end
    queries[] = tensor(5, 3, 2)
    graph.launch

    expect(graph.to_dot.scan(/matmul|allocate/)).to eq(%w[matmul matmul])
    expected = product(queries.transpose(1, 0, 2).to_a, keys.transpose(1, 2, 0).to_a)
    expect(mixed.to_a).to eq(product(expected, keys.transpose(1, 0, 2).to_a))
  end

  it "is recorded in a loop's body and in an embedded graph, though cuBLAS wants a workspace" do
    wide = CUDeviceArray.fill(:half, 16 * 8192, 0.5).reshape(16, 8192)
    results = Array.new(2) { wide.matmul(wide.transpose, into: CUTensor.new(:float, [16, 16])).fill(0) }
    flag = CUDeviceArray.fill(:int, 1, 1)
    child = CUGraph.capture { wide.matmul(wide.transpose, into: results.first) }
    CUGraph.capture do
      child.launch
      CUGraph.while(flag) { wide.matmul(wide.transpose, into: results.last) && flag.fill(0) }
    end.launch

    expect(results.map { _1.flatten.uniq }).to eq([[2048], [2048]])
  end

  it "gives a graph's products one workspace, which goes with the graph", :simulated do
    result = square.matmul(square)
    used = -> { CUContext.synchronize.then { CUMemoryPool.default.stats[:used] } }
    GC.start
    before = used.call
    graph = CUGraph.capture { 20.times { square.matmul(square, into: result) } }

    expect(used.call - before).to be_between(1, 1 << 20)
    graph.destroy
    expect(used.call).to be <= before
  end

  it "queues on the current stream" do
    square.matmul(square).to_a
    CUStream.create(:NON_BLOCKING) do |stream|
      result = busy(stream) { stream.with { square.matmul(square) }.tap { expect(CUStream.default.query).to be(true) } }
      expect(result.to_a).to eq([[7, 10], [15, 22]])
    end
  end

  it "starts cuBLAS once for a context, whatever the stream, and not in a capture" do
    CUContext.create(device) do
      result = CUTensor.zeros(:float, square.shape)
      expect { CUGraph.capture { square.matmul(square, into: result) } }
        .to raise_error(CUStreamCaptureError, /cuBLAS for the first time/)
      CUStream.create { |stream| stream.with { square.matmul(square) } }
      CUGraph.capture { square.matmul(square, into: result) }.launch

      expect(result.to_a).to eq([[7, 10], [15, 22]])
    end
  end

  it "names what does not fit" do
    expect { square.matmul(tensor(3, 2)) }
      .to raise_error(ArgumentError, "cannot multiply [2, 2] by [3, 2]: the left has 2 columns, and the right 3 rows")
    expect { tensor(2, 1, 1).matmul(tensor(3, 1, 1)) }.to raise_error(ArgumentError, /leading sizes 2 and 3/)
    expect { square.matmul(tensor) }.to raise_error(ArgumentError, /at least one dimension/)
    expect { square.matmul(square.flatten) }.to raise_error(TypeError, /must be a CUTensor/)
    expect { square.matmul(square, into: tensor(4)) }.to raise_error(ArgumentError, /the product has \[2, 2\]/)
    expect { square.matmul(tensor(2, type: :half)) }.to raise_error(TypeError, /right factor .* half; .* float/)
    expect { tensor(2, type: :int).then { _1.matmul(_1) } }.to raise_error(TypeError, /left factor .* int32/)
    expect { square.matmul(square, type: :double) }.to raise_error(TypeError, /result .* double/)
    expect { square.matmul(square, into: square, type: :half) }.to raise_error(TypeError, /not of :half/)
    expect { square.matmul(square.dup.tap(&:free)) }.to raise_error(CUInvalidValueError, /freed/)
  end
end
