# frozen_string_literal: true

# Runs a page's examples from the top, in one scope, and fails if one does not do what its comments say.
#
#   ruby -Ilib spec/docs/runner.rb docs/memory.md

require "sgc/cuda/simulator"
require "tmpdir"
require_relative "page"

# Turns the `# =>` and `# raises` comments of examples into checks.
module DocsRunner
  CLAIM = /^(?<code>.*\S) +# (?:=> (?<value>.*)|raises (?<error>[\w:]+))$/
  LITERAL = /\A(?>"[^"\\]*"|-?\d[\d_]*(?:\.\d+)?|:\w+|\w+:|true|false|nil|=>|[\[\]{}, ])+\z/

  class << self
    def run(page)
      page.examples.each do |example|
        next RubyVM::InstructionSequence.compile(example.code, page.path) if example.mark == "fragment"

        @dry = example.mark == "needs a GPU" && SGC::CU.simulated?
        code = example.code.gsub(CLAIM) { with_check(Regexp.last_match) }
        accepting_launches { TOPLEVEL_BINDING.eval(code, page.path, example.line) }
      end
    end

    def value(actual, expected)
      return if @dry || actual.inspect == expected.inspect

      abort "#{place}: expected #{expected.inspect}, got #{actual.inspect}"
    end

    def error(expected)
      yield
    rescue expected
      nil
    else
      abort "#{place}: expected #{expected}, but nothing was raised"
    end

    private

    def place = caller_locations(2, 1).first.then { |location| "#{location.path}:#{location.lineno}" }

    def with_check(claim)
      return "DocsRunner.error(#{claim[:error]}) { #{claim[:code]} }" if claim[:error]

      LITERAL.match?(claim[:value]) ? "DocsRunner.value((#{claim[:code]}), #{claim[:value]})" : claim[0]
    end

    def accepting_launches(&)
      @dry ? SGC::CU::CUSimulator.record(&) : yield
    rescue SGC::CU::CUNotSupportedError => e
      # Not even a recording accepts these, so a dry run ends there.
      raise unless @dry && e.message.match?(/cannot run (cuBLAS|cuSPARSE)/)
    end
  end
end

DocsPage.new(File.expand_path(ARGV.fetch(0))).then do |page|
  ENV["SGC_CUDA_DRIVER"] = "simulated" if page.simulated?
  Dir.mktmpdir { |folder| Dir.chdir(folder) { DocsRunner.run(page) } }
end
