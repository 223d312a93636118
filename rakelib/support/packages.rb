# frozen_string_literal: true

require "fileutils"
require "rubygems/package"
require_relative "project"
require_relative "target_ruby"

# The two gems: one that builds on install, and one that is precompiled.
module Packages
  class << self
    def source_spec = Project.gemspec

    def native_spec(rubies = TargetRuby.all)
      Project.gemspec.tap do |spec|
        spec.platform = platform
        spec.extensions = []
        spec.files = spec.files.grep_v(%r{\A(ext/|Cargo\.)}) + rubies.map(&:library)
        # Outside this range, RubyGems falls back to the source gem.
        spec.required_ruby_version = [">= #{rubies.first.series}", "< #{rubies.last.next_series}.dev"]
      end
    end

    # The Rubies that a version range cannot keep from installing the gem, though it has no library for them.
    def gaps(rubies = TargetRuby.all)
      admitted = native_spec(rubies).required_ruby_version
      (TargetRuby::SUPPORTED_SERIES - rubies.map(&:series)).select { admitted.satisfied_by?(Gem::Version.new(_1)) }
    end

    def path(spec) = File.join(Project::ROOT, "pkg", spec.file_name)

    def build(spec)
      FileUtils.mkdir_p(File.dirname(path(spec)))
      Gem::Package.build(spec, false, false, path(spec))
    end

    private

    # Plain "linux" stands for glibc: RubyGems before 3.3.22 does not understand "linux-gnu".
    def platform = Gem::Platform.new(Gem::Platform.local.to_s.delete_suffix("-gnu"))
  end
end
