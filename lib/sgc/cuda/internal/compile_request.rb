# frozen_string_literal: true

module SGC
  module Internal
    # Checks the options of a compile, and puts them as the extension takes them.
    module CompileRequest
      MAX_SOURCE_BYTES = 64 << 20

      class << self
        def compile(source, arch, options, ptx_fallback: false, directory: nil)
          Internal.check_type(source, String, "the source")
          Internal.check_size(source.bytesize, MAX_SOURCE_BYTES, "the source", ArgumentError)
          structs = (request = fields(**options)).delete(:structs)
          source = structs.empty? ? text(source) : text(source).b + StructLayout.checks(structs)
          program = Native.compile({ source:, arch:, ptx_fallback:, directory:, **request })
          program.tap { _1.instance_variable_set(:@structs, structs) }
        end

        def read(path)
          Files.read(path, limit: MAX_SOURCE_BYTES, irregular: CU::CUInvalidSourceError, too_large: ArgumentError)
        end

        private

        def fields(name: "kernel.cu", defines: {}, include_paths: [], headers: {}, options: [], instantiate: [],
                   structs: [], cache: true, compiler: :nvrtc, relocatable: false, lto: false)
          {
            structs: list(structs).dup,
            name: File.path(name), cache:, options: list(options), instantiate: list(instantiate),
            defines: Internal.check_type(defines, Hash, "defines:").map { |key, value| [key, define(key, value)] },
            headers: Internal.check_type(headers, Hash, "headers:").map { |key, value| [key, text(value)] },
            include_paths: list(include_paths).map { |path| File.path(path) }, nvcc: nvcc?(compiler), relocatable:, lto:
          }
        end

        def nvcc?(compiler)
          return compiler == :nvcc if %i[nvrtc nvcc].include?(compiler)

          raise ArgumentError, "compiler: must be :nvrtc or :nvcc, not #{Native.describe(compiler)}"
        end

        def list(value) = value.is_a?(Array) ? value : [value].compact

        def text(string)
          wide = !Internal.check_type(string, String, "a header").encoding.ascii_compatible?
          wide ? string.encode(Encoding::UTF_8) : string
        end

        def define(name, value)
          case value
          when nil then nil
          when String, Symbol, Integer, Float, true, false then value.to_s
          else raise TypeError, "the value of define #{name} must be text, a number, a boolean or nil, " \
                                "not #{Native.describe(value)}"
          end
        end
      end
    end
  end
end
