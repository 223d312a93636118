# frozen_string_literal: true

require_relative "../../examples/semantic_search/download"
require_relative "../../examples/semantic_search/model"
require_relative "group"

module Cases
  # The example's model, from tokens on the host to a vector on the host. python/with_minilm.py has the same.
  class Model < Group
    # "How do I bake bread?", and the first number of its vector.
    TOKENS = [101, 2129, 2079, 1045, 8670, 3489, 7852, 1029, 102].freeze
    FIRST = 0.0422

    def embed
      model = kept(:model) { MiniLM::Model.new(MiniLM::Download.folder) }
      vector = nil
      clock { |left| vector = model.embed_tokens([TOKENS]).to_binary while (left -= 1) >= 0 }
      expect(vector.unpack1("f"), FIRST, within: 1e-3)
    end
  end
end
