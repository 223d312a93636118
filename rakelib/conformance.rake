# frozen_string_literal: true

require_relative "support/project"

desc "Record spec/conformance/answers on an sm_90 GPU (PARTS: instructions, random_kernels, sanitizer)"
task conformance: %i[compile nvrtc] do
  $LOAD_PATH.unshift(File.join(Project::ROOT, "lib"))
  require_relative "../spec/conformance/recorder"

  parts = ENV["PARTS"]&.split(/[ ,]+/) || Conformance::Recorder::PARTS
  unknown = parts - Conformance::Recorder::PARTS
  abort "PARTS takes #{Conformance::Recorder::PARTS.join(", ")}, not #{unknown.join(", ")}" if unknown.any?

  parts.each { |part| Conformance::Recorder.public_send(part) }
end
