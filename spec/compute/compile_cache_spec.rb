# frozen_string_literal: true

# The cache never meets the driver, so the simulated run alone pays for these compiles.
RSpec.describe "The compile cache", :nvrtc, :simulated do
  let(:folder) { Dir.mktmpdir }
  let(:cache) { "#{folder}/cache" }
  let(:source) { %(extern "C" __global__ void put(int* out, short by) { int unused; *out = 4321 + by; }) }

  around do |example|
    shared = ENV.fetch("SGC_CUDA_CACHE_DIR")
    ENV["SGC_CUDA_CACHE_DIR"] = cache
    example.run
  ensure
    ENV["SGC_CUDA_CACHE_DIR"] = shared
    FileUtils.chmod_R("u+rwx", folder)
    FileUtils.rm_rf(folder)
  end

  def compile(text = source, **options) = CUProgram.compile(text, arch: "sm_90", **options)

  def contents(program) = [program.ptx, program.cubin, program.log, program.signature("put")]

  def entries = Dir["#{cache}/*"]

  def compile_script = "program = CUProgram.compile(#{source.dump}, arch: 'sm_90'); "

  it "gives the same program the second time, in any process" do
    first, second = Array.new(2) { compile }

    expect([first.cached?, second.cached?]).to eq([false, true])
    expect(contents(second)).to eq(contents(first))
    expect(output_of("#{compile_script} p program.cached?")).to eq("true\n")
  end

  it "is neither read nor written with cache: false" do
    compile(cache: false)
    expect(entries).to be_empty

    compile
    expect(compile(cache: false)).not_to be_cached
  end

  it "has a key that covers the source and every option" do
    text = "#{source}\ntemplate <class T> __global__ void other() {}"
    variants = [
      {}, { arch: "sm_80" }, { name: "other.cu" }, { defines: { A: 1 } }, { defines: { A: 2 } },
      { options: ["--use_fast_math"] }, { instantiate: ["other<int>"] }, { instantiate: ["other<long>"] }
    ]

    expect(variants.map { |options| compile(text, **options).cached? } << compile("#{text} ").cached?).to all(be(false))
    expect(variants.map { |options| compile(text, **options).cached? }).to all(be(true))
  end

  describe "with includes" do
    let(:source) { %(#include "outer.h"\n__global__ void put(int* out) { *out = VALUE; }) }

    it "sees a change in a header's text" do
      [1234, 5678].each do |value|
        expect(compile(headers: { "outer.h" => "#define VALUE #{value}" }).ptx).to include(value.to_s)
      end
    end

    { "by name" => '#include "inner.h"', "through a macro" => %(#define INNER "inner.h"\n#include INNER) }
      .each do |way, outer|
      it "sees a change in a file that is included #{way}, even with the same size and time" do
        File.write("#{folder}/outer.h", outer)
        [1234, 5678].each do |value|
          File.write("#{folder}/inner.h", "#define VALUE #{value}")
          File.utime(0, 0, "#{folder}/inner.h")

          expect(compile(include_paths: [folder]).ptx).to include(value.to_s)
        end
      end
    end

    it "sees a new file that hides the old one" do
      include_paths = %w[first second].map { |name| FileUtils.mkdir("#{folder}/#{name}").first }
      include_paths.reverse.zip([1234, 5678]) do |path, value|
        File.write("#{path}/outer.h", "#define VALUE #{value}")

        expect(compile(include_paths:).ptx).to include(value.to_s)
        expect(compile(include_paths:)).to be_cached
      end
    end
  end

  it "rebuilds a damaged entry" do
    good = contents(compile)
    bytes = File.binread(entries.first)
    flipped = bytes.dup.tap { |copy| copy.setbyte(bytes.size / 2, bytes.getbyte(bytes.size / 2) ^ 1) }

    ["", bytes.chop, flipped, "#{bytes}x", Random.new(1).bytes(500)].each do |damaged|
      File.binwrite(entries.first, damaged)
      rebuilt = compile

      expect([rebuilt.cached?, contents(rebuilt), compile.cached?]).to eq([false, good, true])
    end
  end

  it "keeps no failure" do
    2.times { expect { compile("nonsense") }.to raise_error(CUCompileError, /nonsense|expected/) }
    expect(entries).to be_empty
  end

  it "only costs time when its folder is read-only" do
    Dir.mkdir(cache, 0o500)

    expect(Array.new(2) { compile.ptx }).to all(include("4321"))
  end

  it "only costs time when its folder cannot be made" do
    File.write(cache, "a file")

    expect(Array.new(2) { compile }).to all(have_attributes(cached?: false, ptx: include("4321")))
    expect(File.read(cache)).to eq("a file")
  end

  it "is private to the user, and does not trust a folder that others can write" do
    compile
    expect([cache, *entries].map { |path| File.stat(path).mode & 0o077 }).to eq([0, 0])

    File.chmod(0o777, cache)
    expect(compile).not_to be_cached
  end

  it "is under the XDG cache folder by default" do
    output_of(compile_script, env: { "SGC_CUDA_CACHE_DIR" => nil, "XDG_CACHE_HOME" => folder })

    expect(Dir["#{folder}/sgc-cuda/*"].size).to eq(1)
  end

  it "is bounded: the entry used longest ago goes, and other files stay" do
    compile
    old = entries.first
    File.truncate(old, 1 << 30)
    File.utime(0, 0, old)
    File.write("#{cache}/notes.txt", "mine")
    compile(name: "other.cu")

    expect(entries).to include("#{cache}/notes.txt").and have_attributes(size: 2)
    expect(entries).not_to include(old)
  end

  it "gives processes that compile at once the same result, and one whole entry" do
    code = "#{compile_script} print program.ptx"
    results = Array.new(3) { Thread.new { script(code) } }.map(&:value)

    expect(results.map { |result| [result.out, result.err] }).to all(eq([compile.ptx, ""]))
    expect([entries.size, compile.cached?]).to eq([1, true])
  end
end
