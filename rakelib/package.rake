# frozen_string_literal: true

require_relative "support/packages"

desc "Build the source gem into pkg/"
task :build do
  Packages.build(Packages.source_spec)
end

desc 'Build the precompiled gem into pkg/, for each Ruby in RUBIES (such as "3.1 4.0 /path/to/ruby")'
task :native do
  TargetRuby.all.each(&:compile)
  Packages.build(Packages.native_spec)
  gaps = Packages.gaps
  warn "This gem installs on Ruby #{gaps.join(", ")} but cannot load there. Add them to RUBIES to publish." if gaps.any?
end
