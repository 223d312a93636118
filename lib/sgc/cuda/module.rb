# frozen_string_literal: true

module SGC
  module CU
    # Device code, loaded in a context.
    #
    # Kernels and globals are found by their names in the source: `extern "C"` or not, in a namespace, or an
    # instantiated template. An overload takes its parameter list, as in `"store(float*, float)"`.
    #
    # @example
    #   answer = CUModule.compile("__global__ void answer(int* out) { *out = 42; }").function("answer")
    class CUModule
      include Internal::Handle

      MAX_IMAGE_BYTES = 1 << 30
      private_constant :MAX_IMAGE_BYTES

      class << self
        # @return [CUModule] an empty one, to {#load} into
        def new(...) = native_new.tap { |made| made.__send__(:initialize, ...) }

        # @param (see #load)
        # @return [CUModule]
        def load(path) = new.load(path)

        # @param (see #load_data)
        # @return [CUModule]
        def load_data(image) = new.load_data(image)

        # Compiles CUDA C++ for the current device, and loads it.
        #
        # @param source [String]
        # @param options [Hash] those of {CUProgram.compile}
        # @return [CUModule]
        # @raise [CUCompileError]
        def compile(source, **options) = compile_for_device(source, options, nil)

        # The same for a file, beside which its `#include "..."` looks first.
        #
        # @param path [String, Pathname]
        # @param options [Hash] those of {CUProgram.compile}
        # @return [CUModule]
        def compile_file(path, **options)
          source = Internal::CompileRequest.read(path)
          compile_for_device(source, { name: path, **options }, File.dirname(File.absolute_path(path)))
        end

        # Links device code for the current device with nvJitLink, and loads it.
        #
        # @example
        #   CUModule.link(CUProgram.compile(source, arch: "sm_90", relocatable: true), "libmaths.a")
        # @param inputs [Array<CUProgram, String, Pathname>] relocatable programs, and the paths of PTX, cubins,
        #   fatbins, objects and archives
        # @param options [Array<String>] nvJitLink's own flags
        # @param cache [Boolean] whether to use the disk cache
        # @return [CUModule]
        # @raise [CUCompileError] naming each undefined symbol
        def link(*inputs, options: [], cache: true)
          raise ArgumentError, "link needs at least one program or path" if inputs.empty?

          programs = inputs.grep(CUProgram)
          parts = inputs.map { |input| programs.include?(input) ? input : named_image(input) }
          new.__send__(:load_program, Internal::Native.link(parts, own_arch, [*options], cache), programs)
        end

        private

        def own_arch = "sm_#{CUContext.device.arch_version / 10}"

        def named_image(path)
          refused = CUInvalidImageError
          image = Internal::Files.read(path, limit: MAX_IMAGE_BYTES, irregular: refused, too_large: refused)
          [Internal.legible(File.path(path)), image]
        end

        def compile_for_device(source, options, directory)
          arch = options.delete(:arch)
          program = Internal::CompileRequest.compile(source, arch || own_arch, options, ptx_fallback: !arch, directory:)
          program.relocatable? ? link(program, **options.slice(:cache)) : program.load
        end
      end

      # @!method unload
      #   Waits for running kernels.
      #   @return [self]
      # @!method loaded?
      #   @return [Boolean]
      # @!method log
      #   @return [String] the compilers' warnings
      # @!method function_names
      #   @return [Array<String>] as in the source

      # @param path [String, Pathname] of PTX, a cubin or a fatbin
      # @return [self]
      # @raise [CUFileNotFoundError, CUInvalidImageError]
      def load(path)
        name, image = CUModule.__send__(:named_image, path)
        begin
          load_data(image)
        rescue CUFileError => e
          raise e.exception("#{name}: #{e.message}"), cause: nil
        end
      end

      # @param image [String] PTX, a cubin or a fatbin
      # @return [self]
      # @raise [CUInvalidImageError] or, for bad PTX, its subclass {Error::CUInvalidPTXError}
      def load_data(image)
        Internal.check_type(image, String, "the image")
        Internal.check_size(image.bytesize, MAX_IMAGE_BYTES, "the image", CUInvalidImageError)
        native_load(image).tap { @functions = @structs = nil }
      end

      # @param name [String, Symbol]
      # @return [CUFunction]
      # @raise [CUReferenceNotFoundError] listing what there is, or the candidates for an ambiguous name
      def function(name)
        found = native_function(name)
        # One object for each kernel, because old-style launches keep their settings in it.
        (@functions ||= {})[found] ||= with_structs(found)
      end

      # @param name [String, Symbol]
      # @return [Array(CUDevicePtr, Integer)] the variable's address and its size in bytes
      def global(name) = native_global(name).then { |pointer| [pointer, pointer.nbytes] }

      # @param name [String, Symbol] of a `__device__` or `__constant__` variable
      # @param type [Symbol] its element type
      # @return [CUDeviceArray] a view of it
      def global_array(name, type)
        pointer, nbytes = global(name)
        size, rest = nbytes.divmod(Buffer.element_size(type))
        if rest.positive?
          raise ArgumentError,
                "#{name} has #{nbytes} bytes, no whole number of #{type.inspect} elements"
        end

        CUDeviceArray.view(pointer, type, size)
      end

      private

      def load_program(program, sources = [program])
        @structs = sources.flat_map { _1.instance_variable_get(:@structs) }.uniq
        native_load_program(program)
      end

      # A launch looks here for the type of a Hash.
      def with_structs(function)
        return function unless @structs&.any?

        types = Internal::StructLayout.by_parameter(@structs, function.__send__(:native_parameter_types))
        function.tap { _1.instance_variable_set(:@structs, types) }
      end

      def details = loaded? ? Internal.list(function_names) : "not loaded"
    end
  end
end
