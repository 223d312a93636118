# frozen_string_literal: true

require_relative "progress"
require_relative "shards"

module SGC
  module Internal
    # One call of `CUTensor.load` or `.load_all`. Every header is checked before anything is allocated.
    class Loading
      Entry = Struct.new(:path, :input, :index, :name, :problem, :type, :shape, :column_major) do
        def nbytes = Layout.count(shape) * Native.element_size(type)

        def stored_shape = column_major ? shape.reverse : shape
      end

      def self.open(progress)
        yield loading = new(progress)
      ensure
        loading&.close
      end

      def initialize(report)
        @report = report
        @inputs = []
        @made = []
      end

      def one(path)
        entries = entries_of(path, %w[npy], "holds tensors by name; use CUTensor.load_all")
        tensors(entries).values.first
      end

      def all(path, only)
        return tensors(chosen(named_entries(path), only, path).values) unless Shards.index?(path)

        shards = Hash.new { |known, shard| known[shard] = named_entries(shard) }
        tensors(chosen(Shards.read(path), only, path).map do |name, shard|
          shards[shard][name] || Files.refuse(path, "it puts tensor #{name.inspect} in #{shard}, which lacks it")
        end)
      end

      # Frees what a failed load has made.
      def close
        @inputs.each(&:close)
        @made.each(&:free)
      end

      private

      def named_entries(path)
        entries_of(path, %w[npz safetensors], "holds one tensor; use CUTensor.load").to_h { [_1.name, _1] }
      end

      def entries_of(path, formats, otherwise)
        input = Files.open(path) { |file| naming(path) { Native::Input.new(file).tap { @inputs << _1 } } }
        Files.refuse(path, "a .#{input.format} file #{otherwise}") unless formats.include?(input.format)
        input.entries.each_with_index.map { |fields, index| Entry.new(path, input, index, *fields) }
      end

      def chosen(by_name, only, path)
        case only
        when nil then by_name
        when Regexp then by_name.select { |name, _| only.match?(name) }
        else Array(only).to_h { |name| by_name.assoc(Files.text(name, "a name")) || missing(by_name, name, path) }
        end
      end

      def missing(by_name, name, path)
        message = "#{path} has no tensor #{name.inspect}; it has #{Internal.list(by_name.keys.map(&:inspect))}"
        raise KeyError.new(message, key: name)
      end

      def tensors(entries)
        entries.each { |entry| Files.refuse(entry.path, entry.problem) if entry.problem }
        progress = Progress.new(entries.sum(&:nbytes), @report)
        entries.to_h { |entry| [entry.name, tensor(entry, progress)] }.tap { @made = [] }
      end

      def tensor(entry, progress)
        stored = made(CU::CUTensor.new(entry.type, entry.stored_shape))
        progress.each_part(stored.flatten) do |part, skip|
          naming(entry.path) { entry.input.load(entry.index, skip, part) }
        end
        entry.column_major ? made(stored.transpose.dup).tap { stored.free } : stored
      end

      def made(tensor) = tensor.tap { @made << tensor }

      def naming(path)
        yield
      rescue CU::CUFileFormatError, IOError => e
        Files.refuse(path, e.message)
      end
    end
  end
end
