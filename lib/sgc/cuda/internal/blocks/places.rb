# frozen_string_literal: true

require "zlib"

module SGC
  module Internal
    module Blocks
      # Where in the program each kernel's blocks stand. A profiler knows a kernel only by its symbol.
      module Places
        Known = Struct.new(:name, :places)

        @known = {}

        class << self
          # It depends on the source alone, so that the compile cache still serves a block that has moved.
          def symbol(name, source, place)
            return "ruby_#{name}" unless place

            format("ruby_%<name>s_%<sum>08x", name:, sum: Zlib.crc32(source)).tap do |symbol|
              (@known[symbol] ||= Known.new(name, [])).places |= [Internal.legible(place)]
            end
          end

          # Equal blocks share a symbol. The line that queued the kernel may tell them apart.
          def title(symbol, location)
            known = @known[symbol] or return symbol
            places = known.places.include?(location) ? [location] : known.places
            "#{"#{known.name} of " unless known.name == "block"}block at #{places.join(" or ")}"
          end
        end
      end
    end
  end
end
