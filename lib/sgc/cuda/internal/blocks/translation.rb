# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # A place where a kernel can raise. Only the gem's own messages are templates.
      Site = Struct.new(:error_class, :message, :template, :backtrace) do
        def error(detail, where)
          error = error_class.new(*(template ? message.sub("%<detail>d", detail.to_s) : message))
          Translation.traced(error.exception("#{error.message} (at index #{where})"), backtrace)
        end
      end

      # A captured value, or a part of one, with its C++ types as a kernel's parameter and as a functor's member.
      Field = Struct.new(:name, :parameter, :member)

      # A block as the members of a C++ functor.
      class Translation
        attr_reader :members, :fields, :result, :sites
        # The block's file and line, unless it is one of the gem's own.
        attr_reader :place
        # The program's file and line for each line of the members that touches memory, counted from 0.
        attr_reader :accesses

        # @raise [CU::CUUnsupportedCodeError]
        def self.make(survey, argument_types, options, usage)
          outcome, *parts =
            Native.translate(survey, survey.block, argument_types, usage, options.single?, options.check?)
          outcome == :translated ? new(survey, *parts) : refuse(*parts)
        end

        def self.refuse(message, locations)
          path, line = locations.first
          error = CU::CUUnsupportedCodeError.new(path ? "#{path}:#{line}: #{message}" : message)
          raise traced(error, backtrace(locations))
        end

        # The block's own lines come first, and then the call that ran it.
        def self.traced(error, lines)
          error.set_backtrace(lines + caller.drop_while { _1.start_with?(Errors::LIBRARY, "<internal:") })
          error
        end

        def self.backtrace(locations) = locations.map { |path, line, label| "#{path}:#{line}:in '#{label}'" }

        def initialize(survey, members, fields, result, sites, accesses) # rubocop:disable Metrics/ParameterLists
          @members = members
          @fields = fields.map { Field.new(*_1) }
          @result = result
          @place = survey.place
          @accesses = accesses.to_h { |line, *location| [line, location] }
          @sites = sites.map do |error_class, message, template, locations|
            Site.new(survey.error_class(error_class), message, template, Translation.backtrace(locations))
          end
        end

        def loops? = members.include?("while (true)")
      end
    end
  end
end
