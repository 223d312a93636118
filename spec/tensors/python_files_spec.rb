# frozen_string_literal: true

RSpec.describe "Tensor files, beside the Python packages" do
  include Python
  include_context "with a folder"

  let(:types) do
    { "bool" => :bool, "float16" => :half, "float32" => :float, "float64" => :double,
      **ElementTypes::INTEGERS.keys.to_h { [_1.name, _1] } }
  end
  let(:samples) do
    types.transform_values { _1 == :bool ? [true, false, false, true, true, false] : ElementTypes.samples(_1) }
         .transform_values { _1.each_slice(3).to_a }
  end
  let(:arrays) { "arrays = {name: np.array(rows, name) for name, rows in json.loads('#{samples.to_json}').items()}" }
  let(:expected) { samples.to_h { |name, rows| [name, [types[name], rows]] } }

  def contents(tensors) = tensors.transform_values { [_1.type, _1.to_a] }

  it "loads .npy of every type, version, byte order and layout" do
    python(<<~PYTHON, chdir: folder)
      #{arrays}
      for name, array in arrays.items():
          forms = [array, np.asfortranarray(array), array.astype(array.dtype.newbyteorder(">"), order="F")]
          for version, form in enumerate(forms, 1):
              with open(f"{name}.{version}.npy", "wb") as file:
                  np.lib.format.write_array(file, form, (version, 0))
      np.save("single", np.float64(2.5))
      np.save("empty", np.zeros((2, 0, 3), "f4"))
      np.save("cube", np.asfortranarray(np.arange(24).reshape(2, 3, 4)))
    PYTHON

    (1..3).each do |version|
      expect(contents(types.to_h { |name, _| [name, CUTensor.load(path("#{name}.#{version}.npy"))] })).to eq(expected)
    end
    expect(CUTensor.load(path("single.npy"))).to have_attributes(shape: [], to_a: [2.5])
    expect(CUTensor.load(path("empty.npy")).shape).to eq([2, 0, 3])
    expect(CUTensor.load(path("cube.npy"))).to be_contiguous.and eq(CUDeviceArray.from(:long, 0...24).reshape(2, 3, 4))
  end

  it "loads .npz, compressed or not, and safetensors" do
    python(<<~PYTHON, chdir: folder)
      #{arrays}
      np.savez("plain", **arrays)
      np.savez_compressed("packed", **arrays)
      st.save_file(arrays, "all.safetensors", {"format": "np"})
      np.savez("none")
      np.savez_compressed("long", **{"größe/x": (np.arange(2_200_000) % 251).astype(">i8")})
    PYTHON

    %w[plain.npz packed.npz all.safetensors].each { expect(contents(CUTensor.load_all(path(_1)))).to eq(expected) }
    expect(CUTensor.load_all(path("none.npz"))).to eq({})
    expect(CUTensor.load_all(path("long.npz")).fetch("größe/x").flatten.last(2)).to eq([234, 235])
  end

  it "saves files that they load" do
    tensors = samples.to_h { |name, rows| [name, CUTensor.from(types[name], rows.transpose).transpose] }
    tensors.merge!("single" => CUTensor.from(:int, 7), "größe \"/" => CUTensor.new(:half, [0, 2]))
    tensors.values.each_with_index { |tensor, index| tensor.save(path("#{index}.npy")) }
    CUTensor.save_all(path("all.npz"), tensors)
    CUTensor.save_all(path("all.safetensors"), tensors, metadata: { "by" => "\"Ruby\"\n" })
    CUTensor.save_all(path("brain.safetensors"), { x: CUDeviceArray.from(:bfloat16, [1, -2]) })

    *found, metadata, brain = python(<<~PYTHON, chdir: folder)
      show = lambda arrays: {name: [it.dtype.name, it.shape, it.tolist()] for name, it in arrays.items()}
      archive = np.load("all.npz")
      apart = {name: np.load(f"{index}.npy") for index, name in enumerate(archive)}
      [(_, brain)] = safetensors.deserialize(open("brain.safetensors", "rb").read())
      print(json.dumps([show(apart), show(archive), show(st.load_file("all.safetensors")),
                        safetensors.safe_open("all.safetensors", "np").metadata(), [brain["dtype"], brain["data"].hex()]]))
    PYTHON

    wanted = samples.to_h { |name, rows| [name, [name, [2, 3], rows]] }
    expect(found).to eq([wanted.merge("single" => ["int32", [], 7], "größe \"/" => ["float16", [0, 2], []])] * 3)
    expect([metadata, brain]).to eq([{ "by" => "\"Ruby\"\n" }, %w[BF16 803f00c0]])
  end

  it "exchanges complex numbers and 8-bit floats" do
    python(<<~PYTHON, chdir: folder)
      waves = np.array([[1 + 2j, 3], [-4j, 0.5]])
      np.savez("waves", narrow=waves.astype(">c8", order="F"), wide=waves)
    PYTHON
    loaded = CUTensor.load_all(path("waves.npz"))
    rows = [[1 + 2i, 3], [-4i, 0.5]]
    small = %i[float8_e4m3 float8_e5m2].to_h { [_1.name, CUTensor.from(_1, [1, -2])] }
    CUTensor.save_all(path("again.npz"), loaded.transform_values(&:transpose))
    CUTensor.save_all(path("small.safetensors"), small)
    CUTensor.save_all(path("narrow.safetensors"), loaded.slice("narrow"))

    expect(contents(loaded)).to eq("narrow" => [:complex64, rows], "wide" => [:complex128, rows])
    expect(%w[small narrow].map { CUTensor.load_all(path("#{_1}.safetensors")) }).to eq([small, loaded.slice("narrow")])
    seen = python(<<~PYTHON, chdir: folder)
      small = sorted(safetensors.deserialize(open("small.safetensors", "rb").read()))
      print(json.dumps([[[it.dtype.name, f"{it[0, 1].imag:g}j"] for it in np.load("again.npz").values()],
                        [[it["dtype"], it["data"].hex()] for _, it in small]]))
    PYTHON
    expect(seen).to eq([[%w[complex64 -4j], %w[complex128 -4j]], [%w[F8_E4M3 38c0], %w[F8_E5M2 3cc0]]])
  end

  it "refuses pickles and other types by name, unless they are left out" do
    python(<<~PYTHON, chdir: folder)
      np.save("objects", np.array([{}], object))
      np.save("records", np.zeros(2, [("x", "f4"), ("y", "i2")]))
      np.savez("mixed", fine=np.ones(1), bytes=np.ones(1, "S2"), words=np.array(["a"]), days=np.zeros(1, "M8[D]"))
    PYTHON

    expect { CUTensor.load(path("objects.npy")) }.to raise_error(CUFileFormatError, /objects.npy: .* pickled/)
    expect { CUTensor.load(path("records.npy")) }.to raise_error(CUFileFormatError, /records, an element type/)
    { bytes: "|S2", words: "<U1", days: "<M8[D]" }.each do |only, code|
      expect { CUTensor.load_all(path("mixed.npz"), only:) }
        .to raise_error(CUFileFormatError, including("tensor \"#{only}\": it holds NumPy's '#{code}'"))
    end
    expect(CUTensor.load_all(path("mixed.npz"), only: "fine").keys).to eq(["fine"])
  end
end
