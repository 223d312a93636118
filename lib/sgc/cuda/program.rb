# frozen_string_literal: true

module SGC
  module CU
    # CUDA C++ compiled by NVRTC or nvcc. That needs no GPU and no context.
    #
    # @example
    #   program = CUProgram.compile("__global__ void scale(float* x, int n) {}", arch: "sm_90")
    #   program.signature("scale") # => "scale(float*, int)"
    class CUProgram
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUProgram.compile"

      # @param source [String]
      # @param arch [String] like `"sm_90"`, or `"compute_90"` for PTX alone
      # @option options [String] :name the file name that errors show
      # @option options [Hash] :defines macros by name; nil defines one without a value
      # @option options [Array<String>] :include_paths
      # @option options [Hash{String => String}] :headers text by the name that `#include` uses
      # @option options [Array<String>] :options the compiler's own flags
      # @option options [Symbol] :compiler `:nvrtc`, or `:nvcc` for an installed nvcc
      # @option options [Array<String>] :instantiate templates, like `"scale<float>"`
      # @option options [Boolean] :relocatable whether it is for {CUModule.link}
      # @option options [Boolean] :lto the same, with optimisation across the linked programs
      # @option options [Boolean] :cache whether to use the disk cache; true by default
      # @return [CUProgram]
      # @raise [CUCompileError]
      def self.compile(source, arch:, **options) = Internal::CompileRequest.compile(source, arch, options)

      # @!method ptx
      #   @return [String]
      # @!method cubin
      #   @return [String, nil] nil for a `compute_` architecture
      # @!method log
      #   @return [String] the compiler's warnings
      # @!method cached?
      #   @return [Boolean] whether it came from the disk cache
      # @!method relocatable?
      #   @return [Boolean] whether it can be linked
      # @!method function_names
      #   @return [Array<String>] as in the source
      # @!method signature(name)
      #   @param name [String]
      #   @return [String]

      # @return [CUModule] loaded in the current context, after a link by itself if it is relocatable
      def load = relocatable? ? CUModule.link(self) : CUModule.new.__send__(:load_program, self)

      private

      def details = [Internal.list(function_names), ("cached" if cached?)]
    end
  end
end
