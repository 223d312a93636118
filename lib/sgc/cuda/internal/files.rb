# frozen_string_literal: true

module SGC
  module Internal
    # Reads and writes the files that programs name.
    module Files
      class << self
        # Refuses a pipe, a device or a huge file before reading any of it.
        def read(path, limit:, irregular:, too_large:)
          path = File.path(path)
          Files.open(path, irregular:) do |file|
            Internal.check_size(file.size, limit, path, too_large)
            file.read
          end
        end

        # Opening a pipe would wait for its writer.
        def open(path, irregular: CU::CUFileFormatError, &block)
          stat = File.stat(path)
          raise irregular, "#{path} is no regular file: its type is #{stat.ftype}" unless stat.file?

          File.open(path, "rb", &block)
        rescue SystemCallError => e
          raise CU::CUFileNotFoundError, "cannot read #{path}: #{SystemCallError.new(nil, e.errno).message}"
        end

        def refuse(path, cause)
          raise CU::CUFileFormatError, "cannot load #{path.dup.force_encoding("UTF-8")}: #{cause}", cause: nil
        end

        # A String or a Symbol, in UTF-8 as the files have it.
        def text(given, what)
          string = (given in Symbol) ? given.name : Internal.check_type(given, String, what)
          string.encoding == Encoding::BINARY ? string.dup.force_encoding("UTF-8") : string.encode("UTF-8")
        end

        def format_of(path, formats, advice = nil)
          File.extname(path).downcase.delete_prefix(".").tap do |format|
            next if formats.include?(format)

            raise ArgumentError,
                  "cannot save #{path}: its name must end in .#{formats.join(" or .")}#{"; #{advice}" if advice}"
          end
        end

        # Yields a new file, which takes the old one's place and permissions only once it is whole.
        def replacing(path)
          require "tempfile"
          target = File.realdirpath(path)
          mode = File.exist?(target) ? mode_of(target) : 0o666 & ~File.umask
          Tempfile.create(".sgc-cuda", File.dirname(target)) do |file|
            yield file
            file.chmod(mode) && file.fsync
            File.rename(file, target)
          end
        rescue SystemCallError => e
          raise SystemCallError.new(path, e.errno), cause: nil
        end

        private

        def mode_of(target)
          raise ArgumentError, "cannot save #{target}: it is a #{File.ftype(target)}" unless File.file?(target)
          raise Errno::EACCES unless File.writable?(target)

          File.stat(target).mode & 0o777
        end
      end
    end
  end
end
