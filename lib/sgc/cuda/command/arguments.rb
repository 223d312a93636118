# frozen_string_literal: true

require "optparse"
require_relative "../version"

module SGC
  module Internal
    module Command
      # What the command line asks for.
      class Arguments
        COMMANDS = %w[info topology doctor console].freeze
        INFO_OPTIONS = %i[all json device].freeze
        USAGE = <<~TEXT
          Usage: sgc-cuda [COMMAND] [OPTIONS]

          Commands:
            info             Show each device and its limits (the default)
            topology         Describe the devices in JSON, with HiCR's keys
            doctor           Check that CUDA works here, with a remedy for each failure
            console          Start irb, with SGC::CU included and device 0 selected
        TEXT

        attr_reader :command, :options

        def initialize(words)
          @options = {}
          @command, *rest = parser.permute(words.map(&:scrub), into: @options)
          @command ||= "info"
          check(rest) unless reply
        end

        # The text that --help or --version asks for, in place of a command.
        def reply
          return parser.help if options[:help]

          "sgc-cuda #{VERSION}" if options[:version]
        end

        private

        def parser
          @parser ||= OptionParser.new(USAGE, 16, "  ") do |parser|
            parser.separator "\nOptions of info:"
            parser.on("--all", "Add every device attribute")
            parser.on("--json", "Print JSON, with exact numbers")
            parser.on("--device N", /\A\d+\z/, "Show only device N", &:to_i)
            parser.separator "\nOptions of every command:"
            parser.on("--simulated", "Use the simulated driver, which needs no GPU")
            parser.on("--help", "Print this text")
            parser.on("--version", "Print the version of sgc-cuda")
          end
        end

        def check(rest)
          refuse("unknown command", command) unless COMMANDS.include?(command)
          refuse("unexpected argument", rest.first) if rest.any?
          misplaced = (options.keys & INFO_OPTIONS).first
          refuse("only info takes this option", "--#{misplaced}") if misplaced && command != "info"
        end

        def refuse(reason, word) = raise(OptionParser::ParseError.new(word).tap { |error| error.reason = reason })
      end
    end
  end
end
