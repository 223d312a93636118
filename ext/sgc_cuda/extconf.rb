# frozen_string_literal: true

# Builds the extension with cargo for the running Ruby, and leaves sgc_cuda.so in the current folder beside a Makefile
# that installs it. `gem install`, Bundler and `rake compile` all build through this file.

require "fileutils"
require "json"
require "open3"
require "rbconfig"
require "shellwords"
require "tmpdir"

CARGO = ENV.fetch("CARGO", "cargo")
CRATE = "sgc_cuda"

NO_CARGO = <<~TEXT.freeze
  sgc-cuda needs Rust to build, but `#{CARGO}` was not found.
  Install Rust from https://rustup.rs and put cargo on PATH, or set CARGO to its path.
  The precompiled gem needs no Rust.
TEXT

# What to do about a failed build, by the words that show its cause in cargo's output.
REMEDIES = {
  /Unable to find libclang/ => <<~TEXT,
    sgc-cuda needs libclang to read Ruby's headers, but none was found. Install it:
      Debian, Ubuntu:  sudo apt-get install libclang-dev
      Fedora, RHEL:    sudo dnf install clang-devel
      Arch:            sudo pacman -S clang
    If it is installed in an unusual place, set LIBCLANG_PATH to the folder that holds libclang.so.
  TEXT
  /'ruby\.h' file not found/ => <<~TEXT,
    sgc-cuda needs Ruby's headers. Install ruby-dev (Debian, Ubuntu) or ruby-devel (Fedora, RHEL).
  TEXT
  /linker `cc` not found/ => <<~TEXT,
    sgc-cuda needs a C compiler to link. Install build-essential (Debian, Ubuntu) or gcc.
  TEXT
  /requires rustc|feature `edition2024` is required|`resolver` setting `3` is not valid/ => <<~TEXT
    This Rust is too old for sgc-cuda. Run `rustup update`, or install the current Rust from https://rustup.rs.
  TEXT
}.freeze

# Shows cargo's progress as it comes, and returns its JSON messages.
def run_cargo(target_dir)
  command = [CARGO, "build", "--release", "--locked", "--manifest-path", File.join(__dir__, "Cargo.toml"),
             "--target-dir", target_dir, "--message-format", "json-render-diagnostics"]
  Open3.popen3({ "RUBY" => RbConfig.ruby }, *command) do |_input, output, progress, cargo|
    messages = Thread.new { output.binmode.readlines }
    log = relay(progress)
    abort "\n#{remedy_for(log)}" unless cargo.value.success?
    messages.value.map { |line| JSON.parse(line) }
  end
rescue Errno::ENOENT
  abort NO_CARGO
end

def relay(progress) = progress.binmode.each_line.map { |line| line.tap { $stderr << line } }.join

def remedy_for(log)
  REMEDIES.find { |symptom, _| symptom.match?(log) }&.last || "cargo could not build sgc-cuda; its output is above."
end

# Cargo's settings can move its output, so take the path that it reports.
def build_library(target_dir)
  artifact = run_cargo(target_dir).find do |message|
    message["reason"] == "compiler-artifact" && message.dig("target", "name") == CRATE
  end
  FileUtils.cp(artifact.fetch("filenames").first, "#{CRATE}.so")
end

abort "sgc-cuda runs on Linux and WSL 2, not on #{RUBY_PLATFORM}." unless RUBY_PLATFORM.include?("linux")

if (target_dir = ENV.fetch("CARGO_TARGET_DIR", nil))
  build_library(target_dir)
else
  # Intermediate files take hundreds of megabytes, which an installed gem should not keep.
  Dir.mktmpdir("cargo", Dir.pwd) { |scratch| build_library(scratch) }
end

# RubyGems runs `make clean` first, so that target must leave the library alone.
File.write("Makefile", <<~MAKE)
  sitearchdir = #{RbConfig::CONFIG.fetch("sitearchdir").shellescape.gsub("$", "$$")}

  .PHONY: all clean install
  all clean:
  install:
  \tmkdir -p $(DESTDIR)$(sitearchdir)/sgc/cuda
  \tmv #{CRATE}.so $(DESTDIR)$(sitearchdir)/sgc/cuda/
MAKE
