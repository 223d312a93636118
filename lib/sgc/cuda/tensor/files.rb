# frozen_string_literal: true

module SGC
  module Internal
    autoload :Loading, "#{__dir__}/loading"
    autoload :Saving, "#{__dir__}/saving"
  end

  module CU
    # Loading and saving.
    class CUTensor
      class << self
        # Loads a `.npy` file into the current context.
        #
        # @param path [String, Pathname]
        # @yieldparam done [Integer] the bytes loaded so far
        # @yieldparam total [Integer]
        # @return [CUTensor] contiguous
        # @raise [CUFileFormatError] if the file is damaged, or holds an element type that the gem lacks
        def load(path, &progress) = Internal::Loading.open(progress) { |loading| loading.one(File.path(path)) }

        # Loads a `.safetensors` or `.npz` file, or the shards that a `.json` index lists, into the current context.
        #
        # @example
        #   weights = CUTensor.load_all("model.safetensors", only: /\Aencoder\./)
        # @param path [String, Pathname]
        # @param only [Array<String, Symbol>, String, Symbol, Regexp, nil] the names to load
        # @yieldparam (see .load)
        # @return [Hash{String => CUTensor}]
        # @raise (see .load)
        # @raise [KeyError] for a name that the file lacks
        def load_all(path, only: nil, &progress)
          Internal::Loading.open(progress) { |loading| loading.all(File.path(path), only) }
        end

        # Saves a `.safetensors` or `.npz` file, as its name says. If that fails, any old file stays whole.
        #
        # @param path [String, Pathname]
        # @param tensors [Hash{String, Symbol => CUTensor, CUDeviceArray}]
        # @param metadata [Hash{String, Symbol => String}, nil] for safetensors
        # @yieldparam done [Integer] the bytes saved so far
        # @yieldparam total [Integer]
        # @return [nil]
        def save_all(path, tensors, metadata: nil, &progress)
          Internal::Saving.all(File.path(path), tensors, metadata, progress)
          nil
        end
      end

      # Saves a `.npy` or `.png` file, as its name says. If that fails, any old file stays whole.
      # A picture is `:uint8`, of the shape `[h, w]`, `[h, w, 3]` or `[h, w, 4]`.
      #
      # @param path [String, Pathname]
      # @yieldparam (see .save_all)
      # @return [self]
      def save(path, &progress) = tap { Internal::Saving.one(File.path(path), self, progress) }
    end
  end
end
