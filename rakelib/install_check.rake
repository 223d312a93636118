# frozen_string_literal: true

require_relative "support/install_sandbox"
require_relative "support/packages"

desc "Install the gem in all three ways, outside the checkout, and run each on the simulated driver"
task install_check: %w[install_check:source install_check:native install_check:git]

namespace :install_check do
  desc "Install and run the source gem"
  task source: %i[build nvrtc] do
    InstallSandbox.open do |sandbox|
      sandbox.install_gem(Packages.path(Packages.source_spec))
      sandbox.run_installed_gem
    end
  end

  desc "Install and run the precompiled gem with no build tools, under each Ruby in RUBIES"
  task native: %w[^native nvrtc] do
    TargetRuby.all.each do |ruby|
      InstallSandbox.open(ruby.path) do |sandbox|
        sandbox.hide_build_tools
        sandbox.install_gem(Packages.path(Packages.native_spec))
        sandbox.run_installed_gem
      end
    end
  end

  desc "Install and run the last commit, through a Gemfile with a git: URL"
  task git: :nvrtc do
    InstallSandbox.open do |sandbox|
      sandbox.install_from_git(Project::ROOT)
      sandbox.run_installed_gem
    end
  end
end
