# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # One source file: some translations as functors, and the kernels that call them.
      class Program
        HEADERS = File.expand_path("../../device", __dir__)
        RUN = ["sgc::Bits* error_record", "unsigned* error_flag", "sgc::Bits run_ticket", "sgc::Bits run_seed"].freeze
        USED_HEADERS = { "atomic_" => "atomics.cuh", "compare_and" => "atomics.cuh", "at<" => "compounds.cuh" }.freeze
        # The record keeps a site in 16 bits.
        MOST_SITES = 1 << 16

        # An error can come back long after its program is forgotten, so each distinct list of sites is kept.
        @numbers = {}
        @sites = {}

        class << self
          def number_for(sites) = @numbers[sites] ||= (@sites.size + 1).tap { @sites[_1] = sites }

          def site(number, index) = @sites.fetch(number).fetch(index)
        end

        def initialize(translations, options)
          @translations = translations
          @options = options
          @sites = translations.flat_map(&:sites)
          @random = uses?("random_")
          Translation.refuse("the blocks are too large for one kernel", []) if @sites.size >= MOST_SITES
        end

        def functor(index) = "block#{index}"

        # Numbers an error of the kernel's own. The message may hold `%<detail>d`.
        def site(error_class, message) = (@sites << Site.new(error_class, message, true, [])).size - 1

        def number = @number ||= Program.number_for(@sites.freeze)

        def random? = @random

        # Whether a block calls a function whose name starts so.
        def uses?(name) = @translations.any? { _1.members.include?("sgc::#{name}") }

        # A kernel's last parameters, which take an alarm's arguments and then the captured values.
        def parameters
          captured = @translations.each_with_index.flat_map do |translation, index|
            translation.fields.map { "#{_1.parameter} #{functor(index)}_#{_1.name}" }
          end
          [RUN.join(", "), *captured].join(",\n    ")
        end

        # Declares `run` and the functors.
        def prologue
          functors = @translations.each_with_index.map do |translation, index|
            values = translation.fields.map { "(#{_1.member})#{functor(index)}_#{_1.name}" }
            "const Block#{index} #{functor(index)}{#{values.join(", ")}};"
          end
          ["const sgc::Run run{error_record, error_flag, run_ticket, run_seed};", *functors].join("\n  ")
        end

        def source(includes, kernels)
          includes = ["ruby.cuh", *USED_HEADERS.filter_map { |name, header| header if uses?(name) }, *includes].uniq
          head = ["#define SGC_FLOAT #{@options.single? ? "float" : "double"}", *includes.map { %(#include "#{_1}") }]
          ["#{head.join("\n")}\n", *structs, kernels].join("\n")
        end

        # @return [CU::CUFunction] the kernel `ruby_NAME`, in the current context
        def function(name, includes, kernels)
          text = source(includes, kernels)
          symbol = Places.symbol(name, text, @translations.filter_map(&:place).first)
          options = { name: "blocks.cu", include_paths: [HEADERS], options: @options.compiler_flags,
                      defines: { "ruby_#{name}" => symbol } }
          Blocks.outside_capture { CU::CUModule.compile(text, **options) }.function(symbol).tap do |function|
            Legend.note(function, text, @translations) if CU.simulated?
          end
        end

        private

        def structs
          @translations.each_with_index.map do |translation, index|
            first_site = @translations.first(index).sum { _1.sites.size }
            head = "struct Block#{index} {\n  static constexpr unsigned FIRST_SITE = #{first_site};"
            "#{head}\n#{translation.members}};\n"
          end
        end
      end
    end
  end
end
