# frozen_string_literal: true

require "stringio"

RSpec.describe "Transfers" do
  # The way of copying changes at 64 KiB, 256 KiB and 2 MiB. The largest goes round the pinned chunks more than once.
  sizes = [1, 4095, 65_535, 65_536, 65_537, 256 << 10, (256 << 10) + 1, (512 << 10) + 1, (2 << 20) - 1, 2 << 20,
           (2 << 20) + 1, 5_000_011, (24 << 20) + 1, 70_000_003]
  noise = nil
  define_method(:bytes) { |size, from = 0| (noise ||= Random.new(1).bytes(sizes.max + 64)).byteslice(from, size) }

  # A failure shows where, not megabytes.
  def expect_same(got, wanted)
    expect(got.bytesize).to eq(wanted.bytesize)
    return if got == wanted

    wrong = (0...wanted.bytesize).bsearch { |index| got.byteslice(0..index) != wanted.byteslice(0..index) }
    raise "the bytes differ from offset #{wrong} of #{wanted.bytesize}"
  end

  # Pinned copies go straight to the driver, so they are a witness for the staged ones.
  def with_pinned(size)
    buffer = Buffer.new(:uint8, size, pinned: true)
    yield buffer
  ensure
    buffer&.free
  end

  sizes.each do |size|
    it "uploads every one of #{size} bytes to an odd address, and no others" do
      array = CUDeviceArray.fill(:uint8, size + 10, 0x55)
      array.write(bytes(size, 1), at: 3)

      with_pinned(size + 10) do |host|
        expect_same(array.read(into: host).to_binary, ["UUU", bytes(size, 1), "U" * 7].join)
      end
    end

    it "downloads every one of #{size} bytes from an odd address, and no others" do
      array = with_pinned(size + 7) { |host| CUDeviceArray.from(:uint8, host.write(bytes(size + 7))) }
      pageable = Buffer.new(:uint8, size + 2).fill(0x55)
      array[5, size].read(into: pageable[1, size])

      expect_same(array[7, size].to_binary, bytes(size, 7))
      expect_same(pageable.to_binary, ["U", bytes(size, 5), "U"].join)
    end
  end

  it "replaces the contents of a String of any length or encoding" do
    array = CUDeviceArray.from(:uint8, bytes(3_000_000))
    [+"", +"é", "x" * 3_000_000, "x" * 4_000_000].each do |string|
      expect(array.read(into: string)).to be(string)
      expect(string.encoding).to eq(Encoding::BINARY)
      expect_same(string, bytes(3_000_000))
    end
  end

  it "leaves alone a String that shares its bytes with the destination" do
    original = "x" * 3_000_000
    CUDeviceArray.zeros(:uint8, original.size).read(into: original.dup)

    expect(original.count("x")).to eq(3_000_000)
  end

  it "refuses a frozen destination, and takes a frozen source" do
    array = CUDeviceArray.from(:uint8, bytes(3_000_000).freeze)

    expect { array.read(into: "frozen") }.to raise_error(FrozenError)
    expect_same(array.to_binary, bytes(3_000_000))
  end

  it "has read a String when write returns, even behind a busy stream" do
    array = CUDeviceArray.zeros(:uint8, 1000)
    string = "a" * 1000
    busy { array.write(string) && string.tr!("a", "b") }

    expect(array.to_binary).to eq("a" * 1000)
  end

  describe "of 256 KiB, for which the driver would block behind a kernel" do
    # The gem waits in another way in a context that has ever had a blocking stream.
    around { |example| CUContext.create(CUDevice.get(0)) { example.run } }

    let!(:array) { CUDeviceArray.zeros(:uint8, 256 << 10).tap { CUContext.synchronize } }

    def expect_interruptible_upload(stream = nil)
      expect { Timeout.timeout(0.02) { array.write(bytes(array.size), stream:) } }.to raise_error(Timeout::Error)
    end

    it "wait interruptibly for their own stream" do
      stream = CUStream.create(:NON_BLOCKING)
      busy(stream) { expect_interruptible_upload(stream) }
    end

    it "wait interruptibly for the array's last operation on another stream" do
      other = CUStream.create(:NON_BLOCKING)
      busy(other) do
        other.with { array.fill(1) }
        expect_interruptible_upload
      end
    end

    it "wait interruptibly, on the default stream, for a blocking one" do
      busy(CUStream.create) { expect_interruptible_upload }
    end

    it "wait interruptibly, on a blocking stream, for the default one" do
      stream = CUStream.create
      busy { expect_interruptible_upload(stream) }
    end

    it "have read their String on return, and are seen whole from another stream" do
      other = CUStream.create(:NON_BLOCKING)
      string = "".b
      20.times do |round|
        2.times { |turn| array.write(string.replace(bytes(array.size, round + turn))) }
        string.setbyte(-1, ~string.getbyte(-1))

        expect_same(array.read(stream: other), bytes(array.size, round + 1))
      end
    end
  end

  it "reads and writes an IO in chunks" do
    data = bytes(40_000_004)
    lengths = []
    input = StringIO.new(data)
    input.define_singleton_method(:read) { |*given| super(*given).tap { |chunk| lengths << chunk.to_s.bytesize } }
    output = StringIO.new("".b)
    output.define_singleton_method(:write) { |chunk| super(chunk).tap { |written| lengths << written } }

    expect(CUDeviceArray.from(:float, input).read(into: output)).to be(output)
    expect_same(output.string, data)
    expect(lengths.max).to be < data.bytesize / 2
  end

  it "takes more than one chunk from a pipe" do
    data = bytes(20_000_002)
    IO.pipe do |reader, writer|
      feeder = Thread.new { writer.binmode.write(data) && writer.close }

      expect_same(CUDeviceArray.from(:int16, reader).to_binary, data)
      feeder.join
    end
  end

  it "queues copies with a pinned buffer and returns; touching the buffer waits" do
    array = CUDeviceArray.zeros(:int, 3)
    source = Buffer.from(:int, [1, 2, 3], pinned: true)
    target = Buffer.new(:int, 3, pinned: true)
    stream = CUStream.create(:NON_BLOCKING)
    busy(stream) do
      expect(array.write(source, stream:).read(into: target, stream:)).to be(target)
      expect(stream.query).to be(false)
    end
    source[0] = 9

    expect(target.to_a).to eq([1, 2, 3])
  end

  it "keeps the order of many small uploads" do
    array = CUDeviceArray.zeros(:int, 4000)
    3000.times { |index| array.write([index].pack("l") * 1000, at: index) }

    expect(array.to_a).to eq([*0...3000] + ([2999] * 999) + [0])
  end

  it "goes on when some of the contexts that raced to pin the chunks are destroyed" do
    expect(output_of(<<~RUBY)).to eq("[true, true, true]\ntrue\ntrue\n")
      data = Random.bytes(30_000_000)
      copies = ->(context) { context.with { CUDeviceArray.from(:uint8, data).to_binary == data } }
      contexts = Array.new(3) { CUContext.create(CUDevice.get(0)).tap { CUContext.pop_current } }
      p contexts.map { |context| Thread.new { copies.call(context) } }.map(&:value)
      contexts.each_cons(2) do |gone, left|
        gone.destroy
        p copies.call(left)
      end
    RUBY
  end

  describe "in a process of their own", :simulated do
    it "pin at most 64 MiB, and make no second copy on the host" do
      pinned, growth = output_of(<<~RUBY).split.map(&:to_i)
        def peak = File.read("/proc/self/status")[/VmHWM:\\s*(\\d+)/, 1].to_i << 10
        CUDevice.get(0).select
        string = "x".b * (256 << 20)
        array = CUDeviceArray.fill(:uint8, string.size, 1)
        array.first
        before = peak
        array.write(string).read(into: string)
        puts SGC.const_get(:Internal)::Native.census.to_h["pinned_bytes"], peak - before
      RUBY

      expect(pinned).to be_between(1, 64 << 20)
      expect(growth).to be < 128 << 20
    end

    it "pin at most 4 MiB at a time, since other threads can get no new page meanwhile" do
      pinned, calls = output_of(<<~RUBY).split.map(&:to_i)
        CUDevice.get(0).select
        CUDeviceArray.from(:uint8, "x" * (4 << 20))
        native = SGC.const_get(:Internal)::Native
        puts native.census.to_h["pinned_bytes"], native.calls("cuMemHostAlloc")
      RUBY

      expect(pinned).to be_between(1, calls * (4 << 20))
    end

    it "still copy when no pinned memory is to be had" do
      expect(output_of(<<~RUBY)).to eq("true\n")
        CUDevice.get(0).select
        data = Random.bytes(5_000_000)
        CUSimulator.fail_next("cuMemHostAlloc", :ERROR_OUT_OF_MEMORY)
        p CUDeviceArray.from(:uint8, data).to_binary == data
      RUBY
    end
  end
end
