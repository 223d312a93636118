# frozen_string_literal: true

require "fileutils"
require "tmpdir"

RSpec.describe "The gemspec" do
  let(:root) { File.expand_path("../..", __dir__) }

  it "packs sources and kernels but no test data or build output, without git" do
    packed = %w[Cargo.lock Cargo.toml README.md docs/memory.md exe/sgc-cuda ext/driver/src/lib.rs
                ext/sgc_cuda/extconf.rb lib/sgc/cuda/kernels/fill.ptx sig/sgc/cuda.rbs]
    left_out = %w[ext/image/fuzz/Cargo.toml ext/driver/tests/load.rs ext/driver/src/fixtures/a.cubin
                  ext/sgc_cuda/Makefile ext/sgc_cuda/sgc_cuda.so lib/sgc/cuda/3.1/sgc_cuda.so spec/a_spec.rb]

    Dir.mktmpdir do |tree|
      (packed + left_out).map { File.join(tree, _1) }.each do |path|
        FileUtils.mkdir_p(File.dirname(path))
        FileUtils.touch(path)
      end
      FileUtils.cp(File.join(root, "sgc-cuda.gemspec"), tree)
      File.symlink(File.join(root, "lib/sgc/cuda/version.rb"), File.join(tree, "lib/sgc/cuda/version.rb"))
      script = "puts Gem::Specification.load(ARGV[0]).files"
      files = IO.popen([{ "PATH" => "" }, RbConfig.ruby, "-e", script, File.join(tree, "sgc-cuda.gemspec")], &:read)

      expect(files.split).to contain_exactly(*packed, "lib/sgc/cuda/version.rb")
    end
  end

  it "has the crates' version and no runtime dependency" do
    spec = Gem::Specification.load(File.join(root, "sgc-cuda.gemspec"))

    expect(spec.version.to_s).to eq(File.read(File.join(root, "Cargo.toml"))[/^version = "(.*)"/, 1])
    expect(spec.runtime_dependencies).to be_empty
  end
end
