# frozen_string_literal: true

require_relative "command/arguments"

module SGC
  module Internal
    # The `sgc-cuda` command.
    module Command
      # Something that stops the command, in words for its user.
      class Failure < StandardError; end

      {
        Checks: "checks", Console: "console", Doctor: "doctor", Info: "info", InfoText: "info_text",
        LibraryChecks: "library_checks", Run: "run", Text: "text", Watch: "watch"
      }.each { |name, file| autoload name, "#{__dir__}/command/#{file}" }

      FAILED = 1
      MISUSED = 2

      class << self
        # Returns the exit status.
        def run(words)
          # A write that fails then does so here, and not unseen at exit.
          $stdout.sync = true
          perform(Arguments.new(words))
        rescue OptionParser::ParseError => e
          complain("#{e.message}\nRun `sgc-cuda --help` for the commands and options.", MISUSED)
        rescue Interrupt, Errno::EPIPE => e
          # Ruby ends by this signal without a word, which is what a shell expects.
          raise SignalException, e.is_a?(Interrupt) ? "INT" : "PIPE"
        rescue StandardError, LoadError => e
          complain(e.message, FAILED)
        end

        private

        def perform(arguments)
          return status_of(show(arguments.reply)) if arguments.reply

          ENV["SGC_CUDA_DRIVER"] = "simulated" if arguments.options[:simulated]
          return start_script(arguments) if Arguments::SCRIPTED.include?(arguments.command)

          # Only now, so that --help and --version work even if the extension cannot load.
          require_relative "../cuda"
          status_of(dispatch(arguments.command, arguments.options.except(:simulated)))
        end

        def status_of(success) = success ? 0 : FAILED

        # In a Ruby of its own, so that `$0`, `at_exit` and the exit status are the script's.
        def start_script(arguments)
          ruby = [RbConfig.ruby, "-I", File.expand_path("../..", __dir__)]
          script, *rest = arguments.script
          return Run.new([*ruby, "--", script, *rest], arguments.options[:ranks]).run if arguments.command == "run"

          exec(*ruby, "-r", "#{__dir__}/command/profiled", "--", script, arguments.options.fetch(:output, ""), *rest)
        end

        def dispatch(command, options)
          case command
          when "info" then show(Info.report(**options))
          when "topology" then show(CU::CUTopology.discover.then { |topology| JSON.pretty_generate(topology) })
          when "watch" then Watch.run(**options)
          when "doctor" then Doctor.new.run
          when "console" then Console.run
          end
        end

        def show(text)
          puts text
          true
        end

        # Not `warn`, which -W0 silences.
        def complain(message, status)
          $stderr.write("sgc-cuda: #{message}\n")
          status
        end
      end
    end
  end

  private_constant :Internal
end
