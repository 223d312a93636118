# frozen_string_literal: true

require "pathname"

RSpec.describe "Loading tensors" do
  include_context "with a folder"

  let(:pair) { { "a" => CUTensor.from(:float, [[1, 2]]), "b" => CUTensor.from(:int16, [3]) } }

  def saved(name, tensors = pair) = path(name).tap { CUTensor.save_all(_1, tensors) }

  def npy(header, data = "") = file("made.npy", "\x93NUMPY\1\0".b + [header.size].pack("v") + header + data)

  def floats(shape, data = "") = npy("{'descr': '<f4', 'fortran_order': False, 'shape': #{shape}}\n", data)

  def safetensors(tensors, data)
    header = tensors.transform_values { %i[dtype shape data_offsets].zip(_1).to_h }.to_json
    file("made.safetensors", [header.size].pack("Q<") + header + data)
  end

  def refusal(cause) = raise_error(CUFileFormatError, /\Acannot load #{folder}\S+: .*#{cause}/)

  it "takes those that only: names" do
    model = saved("model.safetensors")

    expect([["b"], :b, /\Ab/].map { CUTensor.load_all(Pathname(model), only: _1) }).to all(eq(pair.slice("b")))
    expect { CUTensor.load_all(model, only: "c") }.to raise_error(KeyError, /no tensor "c"; it has \["a", "b"\]/)
  end

  it "tells the format by the contents, and reads Python 2's sizes" do
    expect(CUTensor.load_all(file("weights.bin", File.binread(saved("w.npz"))))).to eq(pair)
    expect(CUTensor.load(floats("(1L, 2L)", [1, 2].pack("f*")))).to eq(pair["a"])
  end

  describe "a large file" do
    let(:bytes) { Random.bytes(1 << 20) * 65 }

    it "reports its progress, and arrives whole" do
      reports = []
      tensor = CUTensor.load(floats("(#{bytes.size / 4},)", bytes)) { |*report| reports << report }

      expect(reports).to eq([0, 64 << 20, 65 << 20].product([65 << 20]))
      expect(tensor.to_binary == bytes).to be(true)
    end

    it "raises if it shrinks meanwhile" do
      large = floats("(#{1 << 20},)", "\0" * (4 << 20))

      expect { CUTensor.load(large) { File.truncate(large, 3 << 20) } }.to refusal("became shorter")
    end
  end

  describe "shards" do
    def index(map) = file("model.safetensors.index.json", { metadata: {}, weight_map: map }.to_json)

    it "come from the index's folder, and only those that are needed" do
      %w[a b].each { saved("#{_1}.safetensors", pair.slice(_1)) }

      expect(CUTensor.load_all(index({ a: "a.safetensors", b: "b.safetensors" }))).to eq(pair)
      expect(CUTensor.load_all(index({ a: "a.safetensors", b: "absent" }), only: "a").keys).to eq(["a"])
      expect { CUTensor.load_all(index({ a: "absent" })) }.to raise_error(CUFileNotFoundError, /absent/)
      expect { CUTensor.load_all(index({ a: "b.safetensors" })) }.to refusal('tensor "a" in .* which lacks it')
    end

    it "come from nowhere else" do
      [saved("a.safetensors"), "../#{File.basename(folder)}/a.safetensors", "..", "", "a\0", 1].each do |shard|
        expect { CUTensor.load_all(index({ a: shard })) }.to refusal("no file in its own folder")
      end
      expect { CUTensor.load_all(file("config.json", "[]")) }.to refusal("weight_map")
      expect { CUTensor.load_all(file("cut.json", '{"weight_map": {')) }.to refusal("no valid JSON")
    end
  end

  describe "a bad file" do
    before { allow(CUDeviceArray).to receive(:new).and_call_original }

    it "is refused before anything is allocated, if it is .npy" do
      { ["(3,)", "12345678"] => "truncated: the header describes 12 bytes of elements, but 8 follow",
        ["(1,)", "12345678"] => "disagrees", ["(#{2**40},)"] => "truncated", ["(#{2**62}, 4)"] => "any memory",
        ["(-1,)"] => "negative", ["(#{"1," * 65})", "1234"] => "65 dimensions", ["(" * 5000] => "records",
        ["(1,"] => "damaged" }.each { |given, cause| expect { CUTensor.load(floats(*given)) }.to refusal(cause) }
      { "\x93NUMPY\2\0\xff\xff\xff\xff" => "claims 4294967295 bytes", "\x93NUMPY\1\0\x10\0{" => "inside its header",
        "\x93NUMPY\4\0" => "version 4.0", "" => "empty", "1,2\n" => 'starts with "1,2\\\\n"',
        "version https://git-lfs.github.com/spec/v1" => "git lfs pull" }.each do |bytes, cause|
        expect { CUTensor.load(file("bad.npy", bytes)) }.to refusal(cause)
      end

      expect(CUDeviceArray).not_to have_received(:new)
    end

    it "is refused before anything is allocated, if it is safetensors" do
      { ["F32", [2], [4, 12]] => "it is truncated", ["F32", [2], [4, 8]] => "its header disagrees",
        ["U8", [6], [2, 8]] => "its data starts at byte 2", ["F8_E8M0", [4], [4, 8]] => "it holds F8_E8M0",
        ["U8", [2**63, 2], [4, 4]] => "its header disagrees", ["X", [4], [4, 8]] => "its header is damaged" }
        .each do |bad, cause|
        expect { CUTensor.load_all(safetensors({ good: ["F32", [], [0, 4]], bad: }, "12345678")) }
          .to refusal("tensor \"bad\": #{cause}")
      end

      expect(CUDeviceArray).not_to have_received(:new)
    end

    it "leaves nothing allocated, if only its checksum tells" do
      bytes = File.binread(saved("pair.npz"))
      expect { CUTensor.load_all(file("cut.npz", bytes[..-30])) }.to refusal("truncated")
      made = []
      allow(CUDeviceArray).to receive(:new).and_wrap_original do |new, type, size|
        new.call(type, size).tap { made << _1 }
      end

      expect { CUTensor.load_all(file("bad.npz", bytes.sub("\n\3\0", "\n\4\0"))) }.to refusal('"b": .*checksum')
      expect(made.map(&:freed?)).to eq([true, true])
    end

    it "is named if it is missing, no file, or for the other method" do
      File.mkfifo(path("pipe.npy"))

      expect { CUTensor.load(path("absent.npy")) }.to raise_error(CUFileNotFoundError, /absent.npy: No such/)
      expect { CUTensor.load(path("pipe.npy")) }.to raise_error(CUFileFormatError, /no regular file/)
      expect { CUTensor.load(saved("pair.npz")) }.to refusal("use CUTensor.load_all")
      expect { CUTensor.load_all(floats("(0,)")) }.to refusal("use CUTensor.load\\z")
    end
  end

  describe "from a File of raw bytes" do
    let(:bytes) { Random.bytes((3 << 20) + 8) }

    it "takes the rest of it, and leaves it at its end" do
      File.open(file("raw", "title\n#{bytes}")) do |raw|
        array = CUDeviceArray.zeros(:long, (bytes.size / 8) + 2).write(raw.tap(&:gets), at: 1)

        expect([array.to_binary == ("\0" * 8) + bytes + ("\0" * 8), raw.eof?]).to eq([true, true])
      end
    end

    it "passes no Ruby String on the way to the device, but still fills a Buffer" do
      File.open(file("raw", bytes)) do |raw|
        allow(raw).to receive(:read).and_call_original
        expect(CUDeviceArray.from(:uint8, raw).to_binary == bytes).to be(true)
        expect(raw).not_to have_received(:read).with(be_positive, any_args)
        expect(Buffer.from(:uint8, raw.tap(&:rewind)).to_binary == bytes).to be(true)
      end
    end

    it "warns once of a .npy file, unless its header has been skipped" do
      result = script(<<~RUBY)
        read = ->(skip) { File.open(#{floats("(1,)", "1234").dump}) { Buffer.from(:uint8, _1.tap { |io| io.seek(skip) }) } }
        warn read[10].size, "then"
        2.times { warn read[0].size }
      RUBY

      expect(result.err).to match(/\A60\nthen\nsgc-cuda: .*CUTensor.load.*\n70\n70\n\z/)
    end
  end
end
