# frozen_string_literal: true

require "json"
require "stringio"
require_relative "values"

module SGC
  module Internal
    module Topology
      # Turns JSON text into Ruby values, and refuses text from which something would be lost.
      module Document
        MAX_BYTES = 16 * 1024 * 1024

        # What File.read and sockets give when they do not know the encoding.
        UNKNOWN_ENCODINGS = [Encoding::BINARY, Encoding::US_ASCII].freeze

        # Older versions of json have no `allow_duplicate_key`, and keep the last value without a word.
        class UniqueKeys < Hash
          def []=(key, value)
            raise JSON::ParserError, "duplicate key #{key.inspect}" if key?(key)

            super
          end
        end

        # json calls this for each number that has a point or an exponent.
        module ExactNumber
          def self.try_convert(text)
            float = text.to_f if text.size <= Values::MAX_NUMBER_LENGTH
            exact = float&.finite? && significant_digits(float.to_s) == significant_digits(text)
            exact ? float : CU::CUTopology::Decimal.__send__(:new, text)
          end

          def self.significant_digits(number) = number[/[\d.]+/].delete(".")[/[1-9](\d*[1-9])?/]
        end

        class << self
          def parse(text)
            raise TypeError, "expected a String of JSON, got #{text.class}" unless text.is_a?(String)

            refuse("has #{text.bytesize} bytes, over the limit of 16 MiB") if text.bytesize > MAX_BYTES
            parse_utf8(decode(text))
          end

          private

          def parse_utf8(text)
            refuse("is empty") unless text.b.match?(/\S/)
            JSON.parse(text, max_nesting: Values::MAX_LEVELS, decimal_class: ExactNumber,
                             object_class: UniqueKeys, allow_duplicate_key: false)
          rescue JSON::NestingError
            refuse("is more than #{Values::MAX_LEVELS} levels deep")
          rescue JSON::ParserError => e
            complaint = Values.excerpt(e.message.scrub, 120).gsub(/\s+/, " ").sub(/\A\d+: /, "")
            refuse("is malformed: #{complaint}#{comma_hint(text)}")
          end

          # The commonest slip in an edited file, for which older versions of json point at the top of the document.
          def comma_hint(text)
            comma = text.b.match(/,\s*+[\]}]/)
            " (check line #{comma.pre_match.count("\n") + 1} for a trailing comma)" if comma
          end

          # Text that is not valid UTF-8 is refused later, with the path to it.
          def decode(text)
            bytes = StringIO.new(text.b)
            encoding = bytes.set_encoding_by_bom || (text.encoding unless UNKNOWN_ENCODINGS.include?(text.encoding))
            bytes.read.encode(Encoding::UTF_8, encoding || Encoding::UTF_8)
          rescue EncodingError
            refuse("is not valid #{encoding}; save it as UTF-8")
          end

          # Without its cause, whose message may quote the whole document.
          def refuse(problem) = raise(ArgumentError, "invalid topology: the JSON #{problem}", cause: nil)
        end
      end
    end
  end
end
