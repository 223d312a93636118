# frozen_string_literal: true

module SGC
  module Internal
    # The index of a model that is split over several safetensors files.
    module Shards
      LARGEST_INDEX = 100 << 20
      FILE_NAME = %r{\A(?!\.\.?\z)[^/\0]+\z}

      class << self
        def index?(path) = File.extname(path).casecmp?(".json")

        # The path of each tensor's shard, by the tensor's name.
        def read(path)
          parse(path) => { weight_map: Hash => names }
          names.to_h { |name, shard| [name.to_s, beside(path, name, shard)] }
        rescue NoMatchingPatternError
          Files.refuse(path, %(it is no index of shards: it has no "weight_map"))
        end

        private

        def parse(path)
          require "json"
          Internal.check_size(Files.open(path, &:size), LARGEST_INDEX, path, CU::CUFileFormatError)
          JSON.parse(File.read(path, mode: "rb:bom|utf-8"), symbolize_names: true)
        rescue JSON::ParserError, EncodingError => e
          Files.refuse(path, "it is no valid JSON: #{e.message.scrub[0, 80].inspect}")
        end

        def beside(path, name, shard)
          return File.join(File.dirname(path), shard) if (shard in String) && FILE_NAME.match?(shard.b)

          Files.refuse(path, "it puts tensor #{name.to_s.inspect} in #{shard.inspect}, " \
                             "which is no file in its own folder")
        end
      end
    end
  end
end
