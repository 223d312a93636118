# frozen_string_literal: true

require "shellwords"
require_relative "project"

# A Ruby for which the precompiled gem holds a library.
class TargetRuby
  SUPPORTED_SERIES = %w[3.1 3.2 3.3 3.4 4.0].freeze

  # Those in RUBIES, each a version such as "4.0" or the path of a `ruby`; by default, the running one.
  def self.all
    names = ENV.fetch("RUBIES", "").shellsplit
    @all ||= (names.empty? ? [RbConfig.ruby] : names).map { |name| new(name) }.uniq(&:series).sort_by(&:version)
  end

  attr_reader :path, :series

  def initialize(name)
    command = name.match?(/\A\d+\.\d+\z/) ? [File.join(Project::ROOT, "bin/with-ruby"), name, "ruby"] : [name]
    @path, version = IO.popen([*command, "-e", "puts RbConfig.ruby, RUBY_VERSION"]) { |io| io.readlines(chomp: true) }
    abort "RUBIES names #{name}, which did not run as a Ruby." unless Process.last_status.success? && version
    @series = version[/\A\d+\.\d+/]
  rescue SystemCallError => e
    abort "RUBIES names #{name}, which did not run as a Ruby: #{e.message}"
  end

  def version = Gem::Version.new(series)

  def next_series = series.sub(/\d+\z/, &:succ)

  def library = Project.library(series)

  def compile
    system(path, "-rrake", "-e", "Rake.application.run", "compile", chdir: Project::ROOT) or abort
  end
end
