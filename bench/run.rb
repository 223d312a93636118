# frozen_string_literal: true

# Runs the gem, C++ and the Python bindings on the same work, in turns, and prints a table of ratios.

require "optparse"
require "tmpdir"
require_relative "harness/report"
require_relative "harness/team"
require_relative "plan/algorithms"
require_relative "plan/device_work"
require_relative "plan/ecosystem"
require_relative "plan/files"
require_relative "plan/latency"
require_relative "plan/sharing"
require_relative "plan/startup"
require_relative "plan/steps"
require_relative "plan/transfers"

options = {}
parser = OptionParser.new("Usage: ruby bench/run.rb [options]") do |flags|
  flags.on("--only REGEXP", "Measure the rows whose work matches") { |text| Regexp.new(text, Regexp::IGNORECASE) }
  flags.on("--rounds N", /\A[1-9]\d*\z/, "Give every row N rounds, settled or not", &:to_i)
  flags.on("--markdown FILE", "Also write the table as Markdown")
end
begin
  extra = parser.parse(ARGV, into: options)
  raise OptionParser::NeedlessArgument, extra.first if extra.any?
rescue OptionParser::ParseError, RegexpError => e
  abort "#{e.message}\n#{parser}"
end

parts = [Bench::Steps, Bench::Latency, Bench::Transfers, Bench::Files, Bench::DeviceWork, Bench::Algorithms,
         Bench::Sharing, Bench::Ecosystem, Bench::Startup]
plan = parts.flat_map { |part| part.new.trials }
trials = plan.filter_map { |trial| trial.only(options.fetch(:only, //)) }
abort "No row matches #{options[:only].source}" if trials.empty?

report = Dir.mktmpdir("sgc-cuda-bench") do |folder|
  Bench::Team.open(folder, trials.flat_map(&:workers)) do |team|
    results = trials.each_with_index.flat_map do |trial, index|
      started = Bench.now
      $stderr.print "[#{index + 1}/#{trials.size}] #{trial.title} "
      trial.run(team, options[:rounds]).tap { warn format("(%.1f s)", Bench.now - started) }
    end
    Bench::Report.new(team.description, results)
  end
end

puts report.text
File.write(options[:markdown], report.markdown) if options[:markdown]
