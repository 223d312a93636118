# frozen_string_literal: true

require_relative "../../cuda"
require_relative "../profile"

module SGC
  module Internal
    module Command
      # Loaded ahead of the script of `sgc-cuda profile`. The first argument is the file to save, or empty.
      module Profiled
        class << self
          def start(output)
            # The script may change directory.
            path = File.absolute_path(output) unless output.empty?
            if path && !File.directory?(File.dirname(path))
              abort "sgc-cuda: cannot save #{output}: its folder is missing"
            end
            recorder = Profiling::Recorder.new
            # The first to be registered runs last, after those in which test suites run.
            at_exit { report(recorder, path) unless Native.forked? }
          rescue CU::Error => e
            abort "sgc-cuda: #{e.message}"
          end

          private

          # An error here would replace the script's exit status.
          def report(recorder, path)
            profile = recorder.finish(nil)
            STDERR.write("\n#{profile}\n") # rubocop:disable Style/GlobalStdStream
            profile.save(path) if path
          rescue StandardError => e
            STDERR.write("sgc-cuda: the profile failed: #{e.message}\n") # rubocop:disable Style/GlobalStdStream
          end
        end

        start(ARGV.shift)
      end
    end
  end
end
