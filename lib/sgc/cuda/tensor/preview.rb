# frozen_string_literal: true

module SGC
  module Internal
    # The corners of a tensor, on one line.
    module Preview
      # How many entries of each dimension show, innermost first. Further dimensions show one.
      SHOWN = [6, 4, 2].freeze

      class << self
        def of(tensor)
          tensor.shape.empty? ? Elements.show(tensor[]) : entries(tensor)
        rescue StandardError => e
          "(#{Internal.short_name(e.class)})"
        end

        private

        def entries(part)
          return Elements.show(part) unless part in CU::CUTensor

          shown = indices(part.shape.first, SHOWN.fetch(part.shape.size - 1, 1))
          "[#{shown.map { |index| index ? entries(part[index]) : "..." }.join(", ")}]"
        end

        # nil stands for those left out.
        def indices(size, most) = size <= most ? (0...size).to_a : [*0...[most - 2, 1].max, nil, *(-1 if most > 1)]
      end
    end
  end
end
