# frozen_string_literal: true

require_relative "progress"

module SGC
  module Internal
    # `CUTensor#save` and `CUTensor.save_all`.
    module Saving
      PIECE_BYTES = 16 << 20

      class << self
        def one(path, tensor, report)
          format = Files.format_of(path, %w[npy png], "CUTensor.save_all writes .npz and .safetensors")
          save(path, format, [["", tensor]], nil, report)
        end

        def all(path, tensors, metadata, report)
          format = Files.format_of(path, %w[safetensors npz], "CUTensor#save writes .npy and .png")
          named = by_name(tensors, "the tensors") { |name, tensor| checked(name, tensor) }
          # The widest first leaves each one aligned.
          named = named.sort_by.with_index { |(_, it), at| [-Native.element_size(it.type), at] } if format != "npz"
          pairs = metadata && by_name(metadata, "metadata:") { |key, text| Files.text(text, "metadata #{key.inspect}") }
          save(path, format, named, pairs, report)
        end

        private

        def by_name(hash, what)
          pairs = Internal.check_type(hash, Hash, what).map { |key, it| [Files.text(key, "a name"), yield(key, it)] }
          twice, = pairs.map(&:first).tally.find { |_, count| count > 1 }
          twice ? raise(ArgumentError, "the name #{twice.inspect} is given twice") : pairs
        end

        def checked(name, tensor)
          (tensor in CU::CUDeviceArray) ? tensor.reshape(-1) : Internal.check_type(tensor, CU::CUTensor, name.inspect)
        end

        def save(path, format, named, metadata, report)
          Files.replacing(path) do |file|
            output = start(file, path, format, named, metadata)
            progress = Progress.new(named.sum { |_, tensor| tensor.nbytes }, report)
            named.each { |_, tensor| write(tensor, output, progress) }
            output.finish
          ensure
            output&.close
          end
        end

        def start(file, path, format, named, metadata)
          Native::Output.new(file, format, named.map { |name, tensor| [name, tensor.type, tensor.shape] }, metadata)
        rescue CU::CUFileFormatError => e
          raise ArgumentError, "cannot save #{path}: #{e.message}", cause: nil
        end

        def write(tensor, output, progress)
          piece = String.new
          tensor.__send__(:with_array) do |array|
            progress.each_part(array, PIECE_BYTES) { |part| output.write(part.read(into: piece)) }
          end
        ensure
          piece.clear
        end
      end
    end
  end
end
