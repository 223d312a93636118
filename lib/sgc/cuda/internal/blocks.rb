# frozen_string_literal: true

%w[options translation steps trail core methods findings scope survey translations places program alarm station]
  .each { |file| require_relative "blocks/#{file}" }

module SGC
  module Internal
    # Runs Ruby blocks on the GPU. The compiler is `ext/blocks`; this finds what it needs, and runs what it gives.
    #
    # A value's type is `:integer`, `:float`, `:number` (either, held as a Float), `:boolean`, `:complex`, `:nil`, or an
    # Array of types. An argument can also be an `:index`, which is an Integer that no other element has.
    module Blocks
      CPP_TYPES = {
        integer: "sgc::Integer", index: "sgc::Integer", float: "sgc::Float", number: "sgc::Float", boolean: "bool",
        complex: "sgc::Complex", nil: "sgc::Nil"
      }.freeze
      TRANSLATIONS = Translations.new

      autoload :Legend, "#{__dir__}/blocks/legend"

      class << self
        # Appends what the block has captured to `values`, as kernel arguments.
        #
        # @param usage [Symbol] `:test` for a block whose truth alone counts, or `:effect` if its value is dropped
        # @return [Translation] the same object for as long as the block means the same
        def translate(block, argument_types, options, values, usage = :value)
          TRANSLATIONS.fetch(block, argument_types, options, usage, values)
        end

        # Lets the block compile, load and allocate, even during a capture.
        def outside_capture(&) = Native.capturing? ? Native.outside_capture(&) : yield

        # The extension calls this when a wait finds that a block has raised.
        def answer(record, flag) = Alarm.answer(record, flag)

        def cpp_type(type)
          type.is_a?(Array) ? "sgc::Tuple<#{type.map { cpp_type(_1) }.join(", ")}>" : CPP_TYPES.fetch(type)
        end

        def storage_type(element_type) = Native.storage_type(element_type)
      end
    end
  end
end
