# frozen_string_literal: true

require "optparse"
require_relative "../version"

module SGC
  module Internal
    module Command
      # What the command line asks for.
      class Arguments
        # Each with the options that it takes, beside those of every command.
        COMMANDS = {
          "info" => %i[all json device], "watch" => %i[device interval count], "topology" => [], "doctor" => [],
          "console" => [], "profile" => %i[output], "run" => %i[ranks]
        }.freeze
        SCRIPTED = %w[profile run].freeze
        POSITIVE = /\A[1-9]\d*\z/
        USAGE = <<~TEXT
          Usage: sgc-cuda [COMMAND] [OPTIONS]
                 sgc-cuda profile|run [OPTIONS] SCRIPT [ARGUMENT...]

          Commands:
            info               Show each device and its limits (the default)
            watch              Keep each device's load, memory and temperature on screen
            topology           Describe the devices in JSON, with HiCR's keys
            doctor             Check that CUDA works here, with a remedy for each failure
            console            Start irb, with SGC::CU included and device 0 selected
            profile            Run a Ruby script, and show where the devices' time went
            run                Run a Ruby script as several ranks, and end all if one fails
        TEXT

        attr_reader :command, :options
        # The script and its own arguments.
        attr_reader :script

        def initialize(words)
          @options = {}
          rest = parser.order(words.map(&:scrub), into: @options)
          @command = rest.shift || "info"
          rest = SCRIPTED.include?(command) ? parser.order(rest, into: @options) : parser.permute(rest, into: @options)
          @script = words.last(rest.size)
          check unless reply
        end

        # The text that --help or --version asks for, in place of a command.
        def reply
          return parser.help if options[:help]

          "sgc-cuda #{VERSION}" if options[:version]
        end

        private

        def parser
          @parser ||= OptionParser.new(USAGE, 18, "  ") do |parser|
            declare_own_options(parser)
            parser.separator "\nOptions of every command:"
            parser.on("--simulated", "Use the simulated driver, which needs no GPU")
            parser.on("--help", "Print this text")
            parser.on("--version", "Print the version of sgc-cuda")
          end
        end

        def declare_own_options(parser)
          parser.separator "\nOptions of some commands:"
          parser.on("--all", "info: add every device attribute")
          parser.on("--json", "info: print JSON, with exact numbers")
          parser.on("--device N", /\A\d+\z/, "info, watch: show only device N", &:to_i)
          parser.on("--interval S", /\A\d{0,6}\.?\d{1,6}\z/, "watch: read every S seconds (1)", &:to_f)
          parser.on("--count N", POSITIVE, "watch: stop after N readings", &:to_i)
          parser.on("--output FILE", "profile: also save a timeline, as .html or .json") { timeline_path(_1) }
          parser.on("-n", "--ranks N", POSITIVE, "run: start N ranks", &:to_i)
        end

        def timeline_path(path)
          return path if path.match?(/\.(?:html|json)\z/i)

          raise OptionParser::InvalidArgument, "#{path}, which must end in .html or .json"
        end

        def check
          refuse("unknown command", command) unless COMMANDS.key?(command)
          (options.keys - [:simulated, *COMMANDS[command]]).each { refuse_misplaced(_1) }
          SCRIPTED.include?(command) ? check_script : check_no_script
        end

        def check_no_script = script.each { refuse("unexpected argument", _1.scrub) }

        def check_script
          refuse("missing argument", "SCRIPT") if script.empty?
          refuse("missing option", "-n") if command == "run" && !options[:ranks]
          refuse("no such script", script.first.scrub) unless File.file?(script.first)
        end

        def refuse_misplaced(option)
          takers = COMMANDS.select { |_, own| own.include?(option) }.keys
          refuse("only #{takers.join(" and ")} #{takers.one? ? "takes" : "take"} this option", "--#{option}")
        end

        def refuse(reason, word) = raise(OptionParser::ParseError.new(word).tap { |error| error.reason = reason })
      end
    end
  end
end
