# frozen_string_literal: true

require "stringio"
require "tempfile"

RSpec.describe "What from and write take" do
  let(:values) { [3, 4, 5] }
  let(:bytes) { values.pack("l*") }
  let(:target) { CUDeviceArray.zeros(:int, 5) }

  def file(contents)
    Tempfile.create(binmode: true).tap do |io|
      File.unlink(io.path) && io.write(contents) && io.rewind
    end
  end

  def pipe(contents) = IO.pipe.then { |reader, writer| reader.tap { writer.write(contents) && writer.close } }

  def io_buffer(contents)
    warning = Warning[:experimental]
    Warning[:experimental] = false
    IO::Buffer.new(contents.bytesize).tap { |buffer| buffer.set_string(contents) }
  ensure
    Warning[:experimental] = warning
  end

  def narray(name, contents) = stub_const(name, Struct.new(:to_binary)).new(contents)

  def memory_view(contents)
    require "fiddle"
    Fiddle::Pointer.malloc(contents.bytesize, Fiddle::RUBY_FREE).tap { |pointer| pointer[0, pointer.size] = contents }
  rescue LoadError
    skip "Fiddle cannot be loaded"
  end

  {
    "an Array" => -> { values }, "a Range" => -> { 3...6 }, "a stepped Range" => -> { (3..5).step(1) },
    "a String" => -> { bytes }, "a String of another encoding" => -> { bytes.dup.force_encoding("UTF-16LE") },
    "a File" => -> { file(bytes) }, "the rest of a File" => -> { file("header\n#{bytes}").tap(&:gets) },
    "a pipe" => -> { pipe(bytes) }, "a StringIO" => -> { StringIO.new("ab#{bytes}").tap { |io| io.read(2) } },
    "a Buffer" => -> { Buffer.from(:int, 2..5)[1..] }, "a pinned Buffer" => lambda {
                                                                              Buffer.from(:int, 3..5, pinned: true)
                                                                            },
    "a device array" => -> { CUDeviceArray.from(:int32, 3..5) }, "an IO::Buffer" => -> { io_buffer(bytes) },
    "a MemoryView" => -> { memory_view(bytes) }, "a Numo array" => -> { narray("Numo::Int32", bytes) },
    "a Cumo array" => -> { narray("Cumo::Int32", bytes) }, "anything with to_binary" => -> { narray("Packed", bytes) }
  }.each do |kind, make|
    it "is #{kind}" do
      expect(CUDeviceArray.from(:int, instance_exec(&make)).to_a).to eq(values)
      expect(target.write(instance_exec(&make), at: 1)).to be(target)
      expect(target.to_a).to eq([0, 3, 4, 5, 0])
    end

    it "is not #{kind} that runs past the end" do
      source = instance_exec(&make)

      expect { target.write(source, at: 3) }.to raise_error(CUInvalidValueError, /out of bounds/)
      expect(target.to_a).to eq([0] * 5)
    end
  end

  it "is not a source whose element type is known and differs" do
    [Buffer.new(:float, 3), CUDeviceArray.new(:uint32, 3), narray("Numo::SFloat", bytes), narray("Cumo::UInt32", bytes),
     narray("Numo::SComplex", bytes)].each do |source|
      expect { CUDeviceArray.from(:int, source) }.to raise_error(TypeError, /int/)
      expect { target.write(source) }.to raise_error(TypeError, /int/)
    end
  end

  it "has the element type of its parent class in Numo or Cumo" do
    base = stub_const("Numo::NArray", Struct.new(:to_binary))
    doubles = [1.5, 2.5].pack("d*")
    %w[Numo::DFloat Cumo::DFloat].map { |name| Class.new(stub_const(name, Class.new(base))) }.each do |subclass|
      [subclass, stub_const("Numo::Prices", Class.new(subclass))].map { _1.new(doubles) }.each do |source|
        expect { CUDeviceArray.from(:float, source) }.to raise_error(TypeError, /:float, not of :double/)
        expect(CUDeviceArray.from(:double, source).to_a).to eq([1.5, 2.5])
      end
    end
    record = Class.new(stub_const("Numo::Struct", Class.new(base)))
    expect(CUDeviceArray.from(:int, record.new(bytes)).to_a).to eq(values)
  end

  it "is not bytes that end inside an element" do
    [bytes.chop, file(bytes.chop), pipe(bytes.chop), StringIO.new(bytes.chop), io_buffer(bytes.chop)].each do |source|
      expect { CUDeviceArray.from(:int, source) }.to raise_error(ArgumentError, /11 bytes/)
    end
  end

  it "may be an IO with nothing left" do
    expect([file(""), pipe(""), StringIO.new].map { |io| CUDeviceArray.from(:int, io).size }).to eq([0, 0, 0])
  end

  it "is nothing else" do
    [nil, 5, { 1 => 2 }, [[1]], "a".."c", 0.5..2.5, narray("Packed", nil)].each do |source|
      expect { CUDeviceArray.from(:int, source) }.to raise_error(TypeError)
    end
    expect { CUDeviceArray.from(:int, 1..) }.to raise_error(RangeError)
    expect { CUDeviceArray.from(:int, pipe("").tap(&:close)) }.to raise_error(IOError)
  end

  it "is not a BasicObject, on which Ruby's own check for a MemoryView crashes", :simulated do
    expect(output_of("CUDevice.get(0).select; CUDeviceArray.from(:int, BasicObject.new) rescue p $!.class"))
      .to eq("TypeError\n")
  end

  it "names a bad element, and writes none of a long Array that has one" do
    long = CUDeviceArray.zeros(:long, 2_200_000)

    expect { long.write(([1] * 2_199_999) << nil) }.to raise_error(TypeError, /2199999/)
    expect(long.first).to eq(0)
  end

  it "is generated in order, across chunks" do
    size = (1 << 20) + 2

    expect(CUDeviceArray.generate(:int, size, &:-@).to_binary == 0.downto(1 - size).to_a.pack("l*")).to be(true)
  end

  it "is written at an index inside the array" do
    expect(target.write([], at: 5).to_a).to eq([0] * 5)
    expect { target.write([], at: 6) }.to raise_error(CUInvalidValueError, /out of bounds/)
    expect { target.write([1], at: 1.0) }.to raise_error(TypeError)
  end

  describe "read" do
    let(:array) { CUDeviceArray.from(:int, values) }

    it "goes into a String, an IO or a Buffer" do
      expect([array.read, array.read(into: +"old")]).to eq([bytes, bytes])
      expect(array.read(into: file("")).tap(&:rewind).read).to eq(bytes)
      expect(array.read(into: Buffer.new(:int, 3)).to_a).to eq(values)
    end

    it "refuses a Buffer of another type or too small, and anything else" do
      expect { array.read(into: Buffer.new(:float, 3)) }.to raise_error(TypeError, /float/)
      expect { array.read(into: Buffer.new(:int, 2)) }.to raise_error(CUInvalidValueError, /out of bounds/)
      [[], nil, 5].each { |into| expect { array.read(into:) }.to raise_error(TypeError, /into:/) }
    end
  end
end
