# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # The kernels of a sort. They hold no block, and depend only on how many bytes a key and a payload have.
      module SortKernels
        BITS = { 1 => "unsigned char", 2 => "unsigned short", 4 => "unsigned", 8 => "Word", nil => "NoPayload" }.freeze
        ORDER_PARAMETERS = ["Word flipped", "Word magnitude", "Word infinity", "Word second_zero"].freeze
        ORDER = "Order<Key> order = {Key(flipped), Key(magnitude), Key(infinity), Key(second_zero)};"

        # The tile of one pass.
        Tile = Struct.new(:threads, :items) do
          def blocks(size) = [(size + (threads * items) - 1) / (threads * items), 1].max
        end

        MADE = {} # rubocop:disable Style/MutableConstant

        class << self
          def count(bytes, aligned)
            MADE[[:count, bytes, aligned]] ||=
              survey("count_digits", Tiles::DIGITS, bytes, aligned, "count_digits(input, span, (Word*)out);")
          end

          def leaders(bytes, aligned)
            MADE[[:leaders, bytes, aligned]] ||=
              survey("find_leaders", Tiles::LEADERS, bytes, aligned, "find_leaders(input, span, order, (Key*)out);")
          end

          def pass(bytes, payload_bytes) = MADE[[:pass, bytes, payload_bytes]] ||= make_pass(bytes, payload_bytes)

          private

          def blockless = Blocks::Program.new([], EXACT)

          def survey(name, tile, bytes, aligned, call)
            geometry = Geometry.new(tile, [bytes], aligned:)
            parameters = ["const void* column", "Index size", "Index span", *ORDER_PARAMETERS, "void* out"]
            program = blockless
            body = <<~CUDA
              using Key = #{BITS[bytes]};
              #{ORDER}
              int nan_site = #{program.site(ArgumentError, Fields::NAN_COMPARED)};
              auto input = keys<#{geometry}>(run, size, (const Key*)column, order, nan_site);
              #{call}
            CUDA
            Launcher.new(program, geometry, headers: %w[keys.cuh], name:, bounds: tile.threads, parameters:, body:)
          end

          def make_pass(bytes, payload_bytes)
            tuning = payload_bytes ? Tiles::SORT_PAIRS : Tiles::SORT_KEYS
            tile = Tile.new(tuning.threads, [tuning.items, tuning.bytes / [bytes, *payload_bytes].max].min)
            parameters = ["const void* from", "const void* payload", "void* to", "void* payload_to", "Index size",
                          *ORDER_PARAMETERS, "int place", "Word* scratch"]
            bounds = "#{tile.threads}, #{tuning.blocks}"
            body = pass_body(tile, bytes, payload_bytes)
            Launcher.new(blockless, tile, headers: %w[sort.cuh], name: "sort_pass", parameters:, bounds:, body:)
          end

          def pass_body(tile, bytes, payload_bytes)
            <<~CUDA
              using Key = #{BITS[bytes]};
              using Payload = #{BITS[payload_bytes]};
              #{ORDER}
              Word *counts = scratch, *counters = counts + sizeof(Key) * digits, *totals = counters + sizeof(Key);
              SortPass<#{tile.threads}, #{tile.items}, #{Tiles::SORT_WINDOW}, Key, Payload> pass = {
                (const Key*)from, (Key*)to, (const Payload*)payload, (Payload*)payload_to, size, order, place, counts, totals};
              pass.sort(claim_tile(counters + place));
            CUDA
          end
        end
      end
    end
  end
end
