# frozen_string_literal: true

require_relative "docs/page"

RSpec.describe "the docs" do
  let(:root) { Subprocess::ROOT }
  let(:pages) { Dir.glob(["*.md", "docs/*.md"], base: root).to_h { [_1, DocsPage.new(File.join(root, _1))] } }

  def run_page(page) = ruby("#{__dir__}/docs/runner.rb", page.path).then { [_1.err, _1.status.exitstatus] }

  def with_page(text)
    Dir.mktmpdir do |folder|
      File.write("#{folder}/page.md", text)
      yield DocsPage.new("#{folder}/page.md")
    end
  end

  it "has examples that do what they say", :nvrtc do
    runs = pages.select { |_, page| page.examples.any? }.transform_values { |page| Thread.new { run_page(page) } }

    expect(runs.keys).to include("README.md", "docs/topology.md")
    expect(runs.transform_values(&:value).reject { |_, outcome| outcome == ["", 0] }).to eq({})
  end

  describe "the spec file in docs/testing.md", :nvrtc do
    let(:code) { pages.values.flat_map(&:examples).select(&:spec_file?).map(&:code).join }

    def run_spec(code)
      Dir.mktmpdir do |folder|
        File.write("#{folder}/kernel_spec.rb", code)
        result = ruby("-rrspec/autorun", "kernel_spec.rb", chdir: folder, env: { "SPEC_OPTS" => nil })
        [result.out, result.status.exitstatus]
      end
    end

    it "passes" do
      expect(run_spec(code)).to match([/^2 examples, 0 failures$/, 0])
    end

    it "finds the race in its kernel without the barrier", :simulated do
      expect(run_spec(code.sub("__syncthreads();", ""))).to match([/HazardError:.* races with /m, 1])
    end
  end

  it "has links that resolve" do
    expect(pages.transform_values(&:broken_links).reject { |_, links| links.empty? }).to eq({})
  end

  it "lists every page in the README" do
    expect(File.read("#{root}/README.md", encoding: "UTF-8").scan(%r{\((docs/[\w-]+\.md)\)}).flatten)
      .to include(*pages.keys.grep(/\Adocs/))
  end

  it "describes every environment variable that the gem reads" do
    sources = Dir.glob(["ext/**/src/**/*.rs", "lib/**/*.rb"], base: root).map { File.binread(File.join(root, _1)) }
    described = File.binread("#{root}/docs/troubleshooting.md").scan(/^\| `(SGC_CUDA_\w+)`/).flatten

    expect(described).to match_array(sources.join.scan(/"(SGC_CUDA_[A-Z_]+)"/).flatten.uniq)
  end

  describe "their checks", :simulated do
    it "notices a wrong value, on its own line" do
      outcome = with_page("```ruby\nx = 1\n```\n\n```ruby\nx # => 1\n[x] # => [1.0]\n```\n") { run_page(_1) }

      expect(outcome).to match([/page.md:7: expected \[1.0\], got \[1\]$/, 1])
    end

    it "notices an error that does not come" do
      outcome = with_page("```ruby\n1 / 1 # raises ZeroDivisionError\n```\n") { run_page(_1) }

      expect(outcome).to match([/page.md:2: expected ZeroDivisionError, but nothing was raised$/, 1])
    end

    it "notices a wrong message, and keeps count of the lines" do
      claims = %w[0 1].map { |number| "1 / 0 # raises ZeroDivisionError\n#   divided\n#   by #{number}\n" }
      outcome = with_page("```ruby\n#{claims.join}```\n") { run_page(_1) }

      expect(outcome).to match([/page.md:5: expected "divided by 1", got "divided by 0"$/, 1])
    end

    it "notices a link to a missing file or heading" do
      links = with_page("# A title\n[a](#a-title) [b](page.md#other) [c](gone.md) [d](page.md)\n", &:broken_links)

      expect(links).to eq(["page.md#other", "gone.md"])
    end
  end
end
