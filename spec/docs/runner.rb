# frozen_string_literal: true

# Runs a page's examples from the top, in one scope, and fails if one does not do what its comments say.
#
#   ruby -Ilib spec/docs/runner.rb docs/memory.md

require "sgc/cuda/simulator"
require "tmpdir"
require_relative "page"

# Turns the `# =>` and `# raises` comments of examples into checks.
module DocsRunner
  CLAIM = /^(?<code>.*\S) +# (?:=> (?<value>.*)|raises (?<error>[\w:]+)(?<message>(?:\n *#   .*)*))$/

  class << self
    def run(page)
      page.examples.each do |example|
        # docs_spec.rb runs a spec file.
        next RubyVM::InstructionSequence.compile(example.code, page.path) if example.apart?

        TOPLEVEL_BINDING.eval(example.code.gsub(CLAIM) { with_check(Regexp.last_match) }, page.path, example.line)
      end
    end

    def value(actual, expected)
      abort "#{place}: expected #{expected.inspect}, got #{actual.inspect}" unless actual.inspect == expected.inspect
    end

    def error(expected, message)
      yield
    rescue expected => e
      abort "#{place}: expected #{message.inspect}, got #{e.message.inspect}" unless ["", e.message].include?(message)
    else
      abort "#{place}: expected #{expected}, but nothing was raised"
    end

    private

    def place = caller_locations.find { _1.path != __FILE__ }.then { |location| "#{location.path}:#{location.lineno}" }

    # It takes as many lines as the claim did, so that later ones keep their numbers.
    def with_check(claim)
      return "DocsRunner.value((#{claim[:code]}), (#{claim[:value]}))" if claim[:value]

      lines = claim[:message].scan(/#   (.*)/).flatten
      "DocsRunner.error(#{claim[:error]}, #{lines.join(" ").dump}) { #{claim[:code]} }#{"\n" * lines.size}"
    end
  end
end

DocsPage.new(File.expand_path(ARGV.fetch(0))).then do |page|
  ENV["SGC_CUDA_DRIVER"] = "simulated" if page.simulated?
  Dir.mktmpdir { |folder| Dir.chdir(folder) { DocsRunner.run(page) } }
end
