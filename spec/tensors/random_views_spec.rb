# frozen_string_literal: true

# The model of a view is nested Arrays of its elements' positions in the memory.
RSpec.describe "Random views of a tensor" do
  let(:random) { Random.new(RSpec.configuration.seed) }

  def subscript(size, whole:)
    return random.rand(size) if !whole && random.rand(4).zero?

    first, last = Array.new(2) { random.rand(size) }.sort
    [0.., first..last, (first - size)...(last + 1), (first..).step(random.rand(1..3))].sample(random:)
  end

  def slice(model, (index, *rest))
    return model unless index

    index.is_a?(Integer) ? slice(model[index], rest) : model[index].map { slice(_1, rest) }
  end

  def build(shape, index = [], &)
    index.size == shape.size ? yield(index) : Array.new(shape[index.size]) { |at| build(shape, [*index, at], &) }
  end

  def sliced(view, model)
    where = view.shape.each_with_index.map { |size, axis| subscript(size, whole: axis.zero?) }
    [view[*where], slice(model, where)]
  end

  def transposed(view, model)
    axes = view.shape.each_index.to_a.shuffle(random:)
    [view.transpose(axes), build(view.shape.values_at(*axes)) { |at| model.dig(*axes.zip(at).sort.map(&:last)) }]
  end

  # Splitting a dimension never needs a copy.
  def reshaped(view, model)
    *outer, last = view.shape
    factor = (1..last).select { (last % _1).zero? }.sample(random:)
    flat = model.flatten
    [view.reshape(*outer, factor, -1), build([*outer, factor, last / factor]) { flat.shift }]
  end

  def random_view(memory, shape)
    positions = (0...memory.size).to_a
    Array.new(3) { %i[sliced transposed reshaped].sample(random:) }
         .inject([memory.reshape(shape), build(shape) { positions.shift }]) { |pair, step| send(step, *pair) }
  end

  %i[uint8 int16 float int64].each do |type|
    it "of #{type} read and write the elements that nested Arrays would" do
      40.times do
        shape = Array.new(random.rand(1..3)) { [1, 2, 3, 4, 8].sample(random:) }
        values = Array.new(shape.inject(:*)) { random.rand(200) }
        memory = CUDeviceArray.from(type, values)
        view, model = random_view(memory, shape)
        expect(view.to_a).to eq(build(view.shape) { values[model.dig(*_1)] }), view.inspect
        expect(view.contiguous?).to be(model.flatten.each_cons(2).all? { |a, b| b == a + 1 })

        if random.rand(2).zero?
          view.fill(201)
          model.flatten.each { values[_1] = 201 }
        else
          view[] = build(view.shape) { values[model.dig(*_1)] = random.rand(200) }
        end
        expect(memory.to_a).to eq(values), view.inspect
      end
    end
  end
end
