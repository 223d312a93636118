# frozen_string_literal: true

require "fileutils"
require "open3"
require "tmpdir"

RSpec.describe "Building and loading the extension" do
  let(:root) { File.expand_path("../..", __dir__) }
  let(:folder) { Dir.mktmpdir }

  after { FileUtils.remove_entry(folder) }

  def failure_of(*arguments, env: {})
    # A relocated Ruby finds its standard library through RUBYLIB, so only the checkout is taken out of it.
    library = ENV.fetch("RUBYLIB", "").split(":").reject { _1.start_with?(root) }.join(":")
    clean = { "RUBYOPT" => nil, "RUBYLIB" => library, "CARGO_TARGET_DIR" => nil }
    output, status = Open3.capture2e(clean.merge(env), RbConfig.ruby, *arguments, chdir: folder)
    expect(status).not_to be_success
    output
  end

  def build_with(cargo) = failure_of(File.join(root, "ext/sgc_cuda/extconf.rb"), env: { "CARGO" => cargo })

  def cargo_that_fails_with(message)
    File.join(folder, "cargo").tap { File.write(_1, "#!/bin/sh\necho '#{message}' >&2\nexit 101\n", perm: 0o755) }
  end

  it "says how to get a missing cargo" do
    expect(build_with(File.join(folder, "absent"))).to include("needs Rust", "https://rustup.rs")
    expect(Dir.children(folder)).to be_empty
  end

  it "says how to get a missing libclang" do
    expect(build_with(cargo_that_fails_with("Unable to find libclang"))).to include("apt-get install libclang-dev")
  end

  it "shows cargo's own words for any other failure" do
    expect(build_with(cargo_that_fails_with("disk full"))).to include("disk full", "cargo could not build")
  end

  describe "the loader" do
    before { FileUtils.cp(File.join(root, "lib/sgc/cuda/extension.rb"), folder) }

    it "says to compile when there is no library" do
      expect(failure_of("--disable-gems", "extension.rb")).to include("LoadError", "rake compile")
    end

    it "does not hide why a library that is there failed to load" do
      library = File.join(folder, RUBY_VERSION[/\d+\.\d+/], "sgc_cuda.so")
      FileUtils.mkdir(File.dirname(library))
      File.write(library, "damaged")

      expect(failure_of("--disable-gems", "extension.rb")).to include("file too short")
    end
  end
end
