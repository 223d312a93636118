# frozen_string_literal: true

require "sgc/cuda"
require_relative "layers"
require_relative "tokenizer"

# The sentence embedding model all-MiniLM-L6-v2, a BERT of six layers.
module MiniLM
  WIDTH = 384
  HEADS = 12
  DEPTH = 6

  # A weight and a bias. A linear layer's weight has a row for each output.
  Affine = Struct.new(:weight, :bias) do
    def apply(value, column) = (value * weight[column]) + bias[column]

    def multiply(x, into:) = x.matmul(weight.transpose, into:)
  end

  Layer = Struct.new(:attention, :merge, :first_norm, :widen, :narrow, :second_norm)

  # The weights, from a safetensors file of single or half precision.
  class Weights
    attr_reader :words, :positions, :sentence, :norm, :layers

    def initialize(path)
      @tensors = SGC::CU::CUTensor.load_all(path)
      @words, @positions, kinds = %w[word position token_type].map { tensor("embeddings.#{_1}_embeddings.weight") }
      @sentence = kinds[0]
      @norm = affine("embeddings.LayerNorm")
      @layers = Array.new(DEPTH) { layer("encoder.layer.#{_1}") }
    end

    private

    def tensor(name)
      stored = @tensors.delete(name) { raise KeyError, "the weights have no #{name}" }
      stored.type == :float ? stored : stored.gpu.to_array(:float).reshape(stored.shape)
    end

    def affine(name) = Affine.new(tensor("#{name}.weight"), tensor("#{name}.bias"))

    def layer(name)
      rest = %w[attention.output.dense attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm]
      parts = %w[query key value].map { affine("#{name}.attention.self.#{_1}").to_a }
      Layer.new(Affine.new(*parts.transpose.map { stack(_1) }), *rest.map { affine("#{name}.#{_1}") })
    end

    # One product then gives queries, keys and values.
    def stack(parts)
      whole = SGC::CU::CUTensor.new(:float, [parts.size, *parts.first.shape])
      parts.each_with_index { |part, index| whole[index] = part }
      whole.reshape(-1, *parts.first.shape.drop(1))
    end
  end

  # The memory for so many sentences of so many tokens, and all the layers as one graph.
  class Pass
    def initialize(weights, sentences, length)
      @weights = weights
      @length = length
      @tokens, @counts = [sentences * length, sentences].map { SGC::CU::CUDeviceArray.zeros(:int, _1) }
      @x, @update, @mixed, @parts, @wide = [1, 1, 1, 3, 4].map { floats(sentences * length, _1 * WIDTH) }
      @heads = Array.new(3) { |part| by_head(@parts.reshape(-1, 3, WIDTH)[0.., part]) }
      @scores = floats(sentences, HEADS, length, length)
      @result = floats(sentences, WIDTH)
    end

    # The result is overwritten by the next call.
    def call(sentences)
      @tokens[0..] = sentences.flat_map { |tokens| tokens + Array.new(@length - tokens.size, 0) }
      @counts[0..] = sentences.map(&:size)
      @graph ? @graph.launch : run_and_record
      @result
    end

    private

    def floats(*shape) = SGC::CU::CUTensor.new(:float, shape)

    # cuBLAS cannot start inside a capture, so the run comes first.
    def run_and_record
      run
      @graph = SGC::CU::CUGraph.capture { run }
    end

    def run
      Layers.look_up(@update, @tokens, @weights.words, @weights.positions, @length)
      Layers.add_and_normalize(@x.fill(0), @update, @weights.sentence, @weights.norm)
      @weights.layers.each do |layer|
        attend(layer)
        feed_forward(layer)
      end
      Layers.add_up_tokens(@result, @x.reshape(-1, @length, WIDTH), @counts)
      Layers.scale_to_length_one(@result)
    end

    def attend(layer)
      Layers.add_bias(layer.attention.multiply(@x, into: @parts), layer.attention.bias)
      queries, keys, values = @heads
      queries.matmul(keys.transpose(0, 1, 3, 2), into: @scores)
      Layers.softmax(@scores.reshape(-1, @length), @counts, 1 / Math.sqrt(WIDTH / HEADS))
      @scores.matmul(values, into: by_head(@mixed))
      add_to_rows(layer.merge, @mixed, layer.first_norm)
    end

    def feed_forward(layer)
      Layers.add_bias_and_gelu(layer.widen.multiply(@x, into: @wide), layer.widen.bias)
      add_to_rows(layer.narrow, @wide, layer.second_norm)
    end

    def add_to_rows(linear, x, norm)
      Layers.add_and_normalize(@x, linear.multiply(x, into: @update), linear.bias, norm)
    end

    # A view as [sentence, head, token, column].
    def by_head(matrix) = matrix.reshape(-1, @length, HEADS, WIDTH / HEADS).transpose(0, 2, 1, 3)
  end

  # Turns sentences into vectors of length 1, which lie close together when the meanings do.
  class Model
    BATCH = 32
    # Lengths are rounded up to this, so that a few graphs serve all sentences.
    STEP = 8

    attr_reader :tokenizer

    def initialize(folder)
      @tokenizer = Tokenizer.new(File.join(folder, "vocab.txt"))
      weights = Weights.new(File.join(folder, "model.safetensors"))
      @passes = Hash.new { |passes, shape| passes[shape] = Pass.new(weights, *shape) }
    end

    # A tensor with a row for each text.
    def embed(texts)
      result = SGC::CU::CUTensor.new(:float, [texts.size, WIDTH])
      texts.each_slice(BATCH).with_index do |batch, index|
        result[(index * BATCH)...((index * BATCH) + batch.size)] = embed_tokens(batch.map { tokenizer.call(_1) })
      end
      result
    end

    def embed_tokens(sentences)
      length = sentences.map(&:size).max.fdiv(STEP).ceil * STEP
      @passes[[sentences.size, length]].call(sentences)
    end
  end
end
