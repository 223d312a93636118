# frozen_string_literal: true

require "fileutils"
require "tmpdir"
require_relative "project"

# A folder outside the checkout in which the gem is installed and run as its users would do it.
class InstallSandbox
  # Settings through which the checkout or its tools could stand in for something that the gem lacks.
  INHERITED = /\A(RUBY|GEM_|BUNDLE|SGC_CUDA_(?!NVRTC)|CARGO_TARGET_DIR\z)/

  LOADS_FROM_HERE = <<~'RUBY'
    require "sgc/cuda"
    library = $LOADED_FEATURES.grep(/sgc_cuda\.so\z/).first
    abort "The extension came from #{library.inspect}, outside #{Dir.pwd}." unless library&.start_with?(Dir.pwd)
  RUBY

  # It needs the gem's CUDA headers too.
  RUNS_A_BLOCK = <<~RUBY
    require "sgc/cuda"
    SGC::CU::CUDevice.get(0).select
    sum = SGC::CU::CUEnumerator.range(1..100).sum { |n| n * n }
    abort "A block gave \#{sum}." unless sum == 338_350
  RUBY

  def self.open(ruby = RbConfig.ruby)
    Dir.mktmpdir("sgc-cuda-install") { |folder| yield new(File.realpath(folder), ruby) }
  end

  def initialize(folder, ruby)
    @folder = folder
    @ruby = ruby
    @gems = File.join(folder, "gems")
    @bin = File.join(folder, "bin")
    @environment = ENV.to_h.reject { |name, _| INHERITED.match?(name) }
    @environment.update("GEM_HOME" => @gems, "GEM_PATH" => @gems, "SGC_CUDA_DRIVER" => "simulated")
    FileUtils.cp_r(File.join(Project::ROOT, "examples"), folder)
  end

  # Leaves nothing on PATH but Ruby and the gem's command: no cargo, no compiler, no make.
  def hide_build_tools
    FileUtils.mkdir_p(@bin)
    File.symlink(@ruby, File.join(@bin, "ruby"))
    @environment = @environment.except("CARGO", "CC", "MAKE").merge("PATH" => @bin)
  end

  def install_gem(package)
    ruby "-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", "--",
         "install", "--local", "--no-document", "--install-dir", @gems, "--bindir", @bin, package
  end

  def install_from_git(repository)
    clone = File.join(@folder, "clone")
    run "git", "clone", "--quiet", repository, clone
    File.write(File.join(@folder, "Gemfile"), "gem 'sgc-cuda', git: #{clone.dump}\n")
    bundle "install"
    bundle "binstubs", "sgc-cuda"
    @environment["RUBYOPT"] = "-rbundler/setup"
  end

  def run_installed_gem
    ruby "-e", LOADS_FROM_HERE
    ruby "-e", RUNS_A_BLOCK
    ruby "examples/conjugate_gradients.rb", "10"
    %w[info doctor].each { |command| ruby File.join(@bin, "sgc-cuda"), command }
  end

  private

  def bundle(*arguments) = ruby("-e", 'load Gem.bin_path("bundler", "bundle")', "--", *arguments)

  def ruby(*arguments) = run(@ruby, *arguments)

  def run(*command)
    system(@environment, *command, chdir: @folder, unsetenv_others: true) or
      abort "The install check failed at: #{command.join(" ")}"
  end
end
