# frozen_string_literal: true

require "pathname"
require_relative "helpers"

RSpec.describe "CUModule" do
  include DriverHelpers

  def image(name) = File.binread(fixture(name))

  def expect_usable(loaded)
    expect(loaded.function_names).to include("saxpy", "math::add", "scale<float>")
    expect(download(loaded.global("answer").first, :int)).to eq([42])
    expect_to_run(loaded)
  end

  def expect_to_run(loaded)
    out = upload("\0" * 4)
    loaded.function("read_answer").call(out, grid: 1, block: 1)
    expect(download(out, :int)).to eq([42])
  end

  it "loads into a new module, unloads and loads again, returning itself" do
    loaded = CUModule.new
    expect(loaded.load(fixture("kernels.ptx"))).to be(loaded)
    expect_usable(loaded)
    expect([loaded.unload, loaded.unload, loaded.load_data(ptx)]).to all(be(loaded))
    expect(loaded.function_names).to eq(["kernel"])
  end

  it "loads from a Pathname, and from a path with spaces and accents" do
    in_folder do |folder|
      path = Pathname(folder).join("naïve kernel.ptx").tap { _1.write(ptx) }
      expect([path, path.to_s].map { CUModule.load(_1).function_names }).to all(eq(["kernel"]))
    end
  end

  {
    "CRLF" => -> { _1.gsub("\n", "\r\n") }, "a byte-order mark" => -> { "\uFEFF#{_1}" },
    "no final newline" => :chomp.to_proc, "a final comment without a newline" => -> { "#{_1}// end" },
    "a terminating NUL" => -> { "#{_1}\0" }, "a Latin-1 comment" => -> { "// caf\xE9\n".b + _1 },
    "all that Notepad does" => -> { "\uFEFF// naïve\n#{_1}".gsub("\n", "\r\n").chomp }
  }.each do |change, save|
    it "loads PTX with #{change}" do
      expect(CUModule.load_data(save.call(ptx(".param .f32 x"))).function("kernel").signature).to eq("kernel(float)")
    end
  end

  describe "binaries" do
    it "loads a fatbin", :gpu do
      expect_usable(CUModule.load(fixture("kernels.fatbin")))
    end

    it "loads a compressed fatbin", :gpu do
      expect_usable(CUModule.load(fixture("kernels.compressed.fatbin")))
    end

    it "loads a cubin for this device only, from a String at an odd address", :gpu do
      cubin = "x#{image("kernels.sm_90.cubin")}".b[1..]
      next expect_usable(CUModule.load_data(cubin)) if device.compute_capability == { major: 9, minor: 0 }

      expect { CUModule.load_data(cubin) }.to raise_error(CUNoBinaryForGPUError)
    end

    %w[kernels.sm_90.cubin kernels.fatbin kernels.compressed.fatbin].each do |name|
      it "refuses #{name} cut short anywhere" do
        whole = image(name)
        lengths = [1, 4, 15, 16, 63, 64, 65, *(1..19).map { whole.bytesize * _1 / 20 }, whole.bytesize - 1]
        lengths.each { |length| expect { CUModule.load_data(whole[0, length]) }.to raise_exactly(CUInvalidImageError) }
      end
    end
  end

  describe "bad input" do
    it "names a missing file" do
      expect { CUModule.load("/nowhere/kernels.ptx") }.to raise_error(CUFileNotFoundError, %r{/nowhere/kernels\.ptx})
    end

    it "refuses an empty or foreign image" do
      foreign = ["", " \n", "\0" * 64, "not ptx", "\x89PNG\r\n\x1A\n".b, Random.new(1).bytes(4096), image("kernels.cu"),
                 File.binread(RbConfig.ruby, 1 << 16)]
      foreign.each { |bytes| expect { CUModule.load_data(bytes) }.to raise_exactly(CUInvalidImageError) }
    end

    it "names the file whose contents it refuses" do
      expect { CUModule.load(fixture("kernels.cu")) }.to raise_exactly(CUInvalidImageError, /kernels\.cu/)
    end

    it "refuses a FIFO, a folder and a device without reading them" do
      in_folder do |folder|
        File.mkfifo(fifo = File.join(folder, "pipe"))
        expect_refusal([fifo, folder, File::NULL], CUInvalidImageError, /no regular file/) { CUModule.load(_1) }
      end
    end

    it "refuses a file over 1 GiB" do
      in_folder do |folder|
        File.open(path = File.join(folder, "huge.ptx"), "w") { |file| file.write(ptx) && file.truncate((1 << 30) + 1) }
        expect { CUModule.load(path) }.to raise_exactly(CUInvalidImageError, /huge\.ptx.*1 GiB/)
      end
    end

    it "gives the compiler's log for bad PTX" do
      expect { CUModule.load_data(".version 7.0\n.target sm_75\n.address_size 64\nnonsense\n") }
        .to raise_error(CUInvalidPTXError) { |error|
          expect(error).to be_a(CUInvalidImageError).and have_attributes(log: /nonsense/, message: include(error.log))
        }
    end

    it "refuses PTX that is cut short, or newer than the driver" do
      expect { CUModule.load_data(ptx.chomp("}\n")) }.to raise_error(CUInvalidPTXError)
      expect { CUModule.load_data(ptx.sub("8.0", "99.0")) }.to raise_error(CUUnsupportedPTXVersionError, /99\.0/)
    end

    it "refuses a path or an image of another class" do
      expect_refusal([nil, 1, *strangers], TypeError) { CUModule.load(_1) }
      expect_refusal([nil, 1, :ptx, *strangers], TypeError, /String/) { CUModule.load_data(_1) }
      expect { CUModule.load("a\0b") }.to raise_error(ArgumentError, /null/)
    end

    it "keeps what it had when another load fails" do
      expect { kernels.load_data("not ptx") }.to raise_error(CUInvalidImageError)
      expect_usable(kernels)
    end
  end

  describe "#function" do
    it "finds a kernel by its name in the source, or by its symbol" do
      expect(["saxpy", :saxpy, "choose", "math::add", "scale<float>"].map { kernels.function(_1).name })
        .to eq(%w[saxpy saxpy choose math::add scale<float>])
      expect(kernels.function("_Z6choosebjjPj")).to eq(kernels.function("choose"))
      expect(kernels.function("saxpy")).not_to eq(CUModule.load(fixture("kernels.ptx")).function("saxpy"))
    end

    it "lists the overloads of an ambiguous name, and takes any of them" do
      overloads = ["store(int*, int)", "store(float*, float)"]
      expect { kernels.function("store") }.to raise_error(CUReferenceNotFoundError, include(*overloads))
      expect(overloads.map { kernels.function(_1).signature }).to eq(overloads)
    end

    it "lists what there is for an unknown name" do
      expect_refusal(%w[nope answer SAXPY é], CUReferenceNotFoundError, /saxpy/) { kernels.function(_1) }
    end
  end

  describe "#global" do
    it "gives a pointer with the variable's bounds, and its size" do
      pointer, nbytes = kernels.global("weights")
      expect([download(pointer, :float), nbytes]).to eq([[1.0, 2.0, 3.0, 4.0], 16])
      expect { CUMemory.memset(pointer, 0, 17) }.to raise_error(CUInvalidValueError, /17.*16/)
    end

    it "shares the variable with the kernels" do
      CUMemory.memcpy_htod(kernels.global(:answer).first, [7].pack("l"), 4)
      kernels.function("read_answer").call(out = CUDevice.malloc(4), grid: 1, block: 1)
      expect(download(out, :int)).to eq([7])
    end

    it "lists what there is for an unknown name" do
      expect_refusal(%w[nope saxpy], CUReferenceNotFoundError, /answer.*weights/) { kernels.global(_1) }
    end
  end

  it "refuses a name that is empty, holds a NUL or is no text" do
    { function: "saxpy", global: "answer" }.each do |look_up, name|
      expect { kernels.public_send(look_up, "") }.to raise_error(CUInvalidValueError, /name/)
      expect { kernels.public_send(look_up, "#{name}\0") }.to raise_error(be_a(CUStandardError) | be_a(ArgumentError))
      expect_refusal([nil, 1, *strangers], TypeError) { kernels.public_send(look_up, _1) }
    end
  end

  it "has nothing to give before it is loaded" do
    expect_refusal([%w[function a], %w[global a], %w[function_names]], CUInvalidHandleError, /load/) do |call|
      CUModule.new.public_send(*call)
    end
  end

  it "takes its functions and globals with it when unloaded, for good" do
    function = kernels.function("empty")
    global, = kernels.global("answer")
    kernels.unload
    expect { kernels.function("empty") }.to raise_error(CUInvalidHandleError)
    kernels.load(fixture("kernels.ptx"))
    calls = [[:launch], %i[attribute NUM_REGS], %i[cache_config= PREFER_L1], [:best_block_size],
             [:launch_kernel, 1, 1, 1, 1, 1, 1, 0, nil, []]]
    expect_refusal(calls, CUInvalidHandleError, /unloaded/) { function.public_send(*_1) }
    expect { download(global, :int, 1) }.to raise_error(CUParameterError, /unloaded/)
    expect(function.inspect).to eq("#<CUFunction empty() unloaded>")
  end
end
