# frozen_string_literal: true

require "zlib"

RSpec.describe "Saving tensors" do
  include_context "with a folder"

  let(:tensor) { CUTensor.from(:uint8, [[1, 2], [3, 4]]) }

  describe "as PNG" do
    def chunks(bytes)
      return [] if bytes.empty?

      length = bytes.unpack1("N")
      body, checksum, rest = bytes.unpack("x4 a#{length + 4} N a*")
      expect(Zlib.crc32(body)).to eq(checksum)
      [body.unpack("a4 a*"), *chunks(rest)]
    end

    def prediction(filter, left, above, corner)
      nearest = [left, above, corner].min_by { (left + above - corner - _1).abs }
      [0, left, above, (left + above) / 2, nearest].fetch(filter)
    end

    # Each row gets a pixel of zeros in front, and the picture a row of them.
    def unfiltered(lines, channels)
      rows = lines.each_with_object([Hash.new(0)]) do |(filter, *line), done|
        above = done.last
        done << line.each_with_index.with_object([0] * channels) do |(byte, at), row|
          row << ((byte + prediction(filter, row[at], above[at + channels], above[at])) % 256)
        end
      end
      rows.drop(1).flat_map { _1.drop(channels) }
    end

    { [] => 0, [3] => 2, [4] => 6 }.each do |depth, color|
      it "writes the pixels of [h, w, *#{depth}]" do
        channels = depth.first || 1
        picture = CUDeviceArray.random(:uint8, 35 * channels, 0..255).reshape(5, 7, *depth)
        signature, rest = File.binread(path("p.png").tap { picture.save(_1) }).unpack("a8 a*")
        (_, header), *data, last = chunks(rest)
        lines = Zlib.inflate(data.map(&:last).join).bytes.each_slice((7 * channels) + 1)

        expect([signature, header.unpack("NNCC"), last.first]).to eq(["\x89PNG\r\n\x1a\n".b, [7, 5, 8, color], "IEND"])
        expect(unfiltered(lines, channels)).to eq(picture.flatten.to_a)
      end
    end
  end

  it "reports its progress, and keeps each tensor of safetensors aligned" do
    reports = []
    tensors = { "odd" => CUTensor.zeros(:uint8, [3]), "wide" => CUDeviceArray.ascending(:long, 3 << 20).reshape(-1) }
    CUTensor.save_all(path("big.safetensors"), tensors) { |*report| reports << report }
    loaded = CUTensor.load_all(path("big.safetensors"))

    expect(reports).to eq([0, 16 << 20, 24 << 20, (24 << 20) + 3].product([(24 << 20) + 3]))
    expect([loaded.keys, loaded["wide"][-1]]).to eq([%w[wide odd], (3 << 20) - 1])
    expect(File.binread(path("big.safetensors"), 8).unpack1("Q<") % 8).to eq(0)
  end

  it "gives a new file the usual permissions, and an old one its own, through a link" do
    tensor.save(path("new.NPY"))
    File.chmod(0o640, file("old.npy", "old")) && File.symlink("old.npy", path("link.npy"))
    tensor.save(path("link.npy"))

    expect(%w[new.NPY old.npy].map { File.stat(path(_1)).mode & 0o777 }).to eq([0o666 & ~File.umask, 0o640])
    expect(CUTensor.load(path("old.npy"))).to eq(tensor)
  end

  it "leaves the old file whole, and no other, when it is interrupted" do
    expect { CUTensor.save_all(file("old.npz", "old"), { tensor: }) { |done| raise IOError if done.positive? } }
      .to raise_error(IOError)

    expect([Dir.children(folder), File.read(path("old.npz"))]).to eq([["old.npz"], "old"])
  end

  it "does the same when the last bytes cannot be written" do
    names = %w[a.npy a.png a.npz a.safetensors]
    output = output_of(<<~RUBY)
      CUDevice.get(0).select
      trap("XFSZ", "IGNORE")
      tensor = CUTensor.zeros(:uint8, [4, 4])
      #{names.map { path(_1) }}.each do |path|
        save = -> { path.end_with?("y", "g") ? tensor.save(path) : CUTensor.save_all(path, { tensor: }) }
        Process.setrlimit(:FSIZE, 1 << 20, 1 << 20)
        save.call
        Process.setrlimit(:FSIZE, File.size(path) - 1, 1 << 20)
        File.write(path, "old")
        save.call
      rescue Errno::EFBIG => e
        p [e.message.end_with?(path), File.read(path)]
      end
    RUBY

    expect(output).to eq("[true, \"old\"]\n" * 4)
    expect(Dir.children(folder)).to match_array(names)
  end

  it "refuses what a format cannot hold, and writes nothing" do
    brain = CUTensor.zeros(:bfloat16, [1])
    { [tensor, "a.txt"] => /must end in .npy or .png/, [brain, "a.npy"] => /no bfloat16; save it as safetensors/,
      [brain, "a.png"] => /uint8 of the shape/, [tensor[0...0], "a.png"] => /not 0 and 2/ }.each do |(it, name), cause|
      expect { it.save(path(name)) }.to raise_error(ArgumentError, cause)
    end
    { ["a.npy", {}] => /CUTensor#save/, ["a.npz", { brain: }] => /tensor "brain"/, ["a.npz", {}, {}] => /metadata/,
      ["a.npz", { "a\0" => tensor }] => /NUL/, ["a.npz", { a: tensor, "a" => tensor }] => /"a" is given twice/,
      ["a.npz", { "\xff" => tensor }] => /UTF-8/, ["a.safetensors", { __metadata__: tensor }] => /for itself/ }
      .each do |(name, tensors, metadata), cause|
      expect { CUTensor.save_all(path(name), tensors, metadata:) }.to raise_error(ArgumentError, cause)
    end
    expect { CUTensor.save_all(path("a.npz"), { a: [1] }) }.to raise_error(TypeError, /:a must be a CUTensor/)
    expect { CUTensor.save_all(path("a.safetensors"), {}, metadata: { a: 1 }) }.to raise_error(TypeError, /:a must/)
    expect { tensor.save(path("absent/a.npy")) }.to raise_error(Errno::ENOENT, %r{absent/a.npy})

    expect(Dir.children(folder)).to eq([])
  end
end
