# frozen_string_literal: true

# The Ruby examples and the links of one Markdown page. docs/testing.md explains the comments that mark examples.
class DocsPage
  Example = Struct.new(:code, :line, :mark) do
    def spec_file? = mark == "spec file"

    # Whether it stays out of the scope that the page's other examples share.
    def apart? = spec_file? || mark == "fragment"
  end

  MARKS = [nil, "needs the simulator", "spec file", "fragment"].freeze
  EXAMPLE = /^(?:<!-- (?<mark>[^\n]*) -->\n)?```ruby\n(?<code>.*?)^```$/m
  FENCE = /^```.*?^```$/m

  attr_reader :path

  def initialize(path)
    @path = path
    @text = File.read(path, encoding: "UTF-8")
  end

  def examples
    @text.to_enum(:scan, EXAMPLE).map { Regexp.last_match }.map do |match|
      raise ArgumentError, "#{path}: unknown mark #{match[:mark].inspect}" unless MARKS.include?(match[:mark])

      Example.new(match[:code], @text[0, match.begin(:code)].count("\n") + 1, match[:mark])
    end
  end

  def simulated? = examples.any? { |example| example.mark == "needs the simulator" }

  def broken_links = prose.scan(/\]\(([^)\s]+)\)/).flatten.grep_v(/\A\w+:/).reject { |link| resolves?(link) }

  def anchors = prose.scan(/^#+ (.*)/).flatten.map { |title| title.downcase.delete("^a-z0-9 _-").tr(" ", "-") }

  private

  def prose = @text.gsub(FENCE, "")

  def resolves?(link)
    file, anchor = link.split("#", 2)
    target = file.empty? ? path : File.expand_path(file, File.dirname(path))
    File.exist?(target) && (anchor.nil? || DocsPage.new(target).anchors.include?(anchor))
  end
end
