# frozen_string_literal: true

module SGC
  module Internal
    # Reads the files that programs name.
    module Files
      class << self
        # Refuses a pipe, a device or a huge file before reading any of it.
        def read(path, limit:, irregular:, too_large:)
          path = File.path(path)
          check(File.stat(path), path, limit, irregular, too_large)
          File.binread(path)
        rescue SystemCallError => e
          raise CU::CUFileNotFoundError, "cannot read #{path}: #{SystemCallError.new(nil, e.errno).message}"
        end

        private

        def check(stat, path, limit, irregular, too_large)
          raise irregular, "#{path} is no regular file: its type is #{stat.ftype}" unless stat.file?

          Internal.check_size(stat.size, limit, path, too_large)
        end
      end
    end
  end
end
