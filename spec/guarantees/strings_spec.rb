# frozen_string_literal: true

RSpec.describe "A String in transit" do
  include Guarantees

  let!(:stream) { CUStream.create(:NON_BLOCKING) }

  changes = {
    "appends" => ->(string) { string << "x" }, "clears" => :clear.to_proc, "interns" => :-@.to_proc,
    "sets a byte" => ->(string) { string.setbyte(0, 1) }, "replaces" => ->(string) { string.replace("new") },
    "drops its start" => ->(string) { string.slice!(0, 100) }, "uses it as a key" => ->(string) { { string => 1 } }
  }

  # Ruby reuses the memory that a copy has wrongly been left with.
  def churn(size)
    GC.start
    GC.compact
    Array.new(4) { "?" * size }
  end

  # Calls the block while the transfer waits.
  def during(transfer, size)
    held(stream) { waiter(&transfer).tap { yield && churn(size) } }.value
  end

  [300 << 10, 4 << 20].each do |size|
    describe "of #{size} bytes" do
      let(:bytes) { Random.new(1).bytes(size) }
      let!(:array) { CUDeviceArray.from(:uint8, bytes.reverse) }

      define_method(:upload) { |string, &block| during(-> { array.write(string, stream:) }, size, &block) }
      define_method(:download) { |string, &block| during(-> { array.read(into: string, stream:) }, size, &block) }

      def own_copy = bytes.unpack1("a*")

      changes.each do |name, change|
        it "is uploaded as it was when another thread #{name}, which takes effect too" do
          string = own_copy

          expect(upload(string) { change.call(string) }).to be(array)
          expect([array.to_binary == bytes, string == own_copy.tap(&change)]).to eq([true, true])
        end
      end

      { "a subclass" => -> { Class.new(String).new(own_copy) }, "a copy" => -> { own_copy.dup },
        "one with a variable" => -> { own_copy.tap { _1.instance_variable_set(:@mark, 1) } } }.each do |name, make|
        it "is uploaded whole from #{name} that is frozen, and is interned meanwhile" do
          interned = -own_copy
          string = instance_exec(&make).freeze

          expect(upload(string) { -string }).to be(array)
          expect(array.to_binary == interned).to be(true)
        end
      end

      it "stays apart from the copies that are made of it during its upload" do
        string = own_copy
        copies = nil
        upload(string) { copies = [string.dup, string.encode, string * 1, string.ljust(1), string[1..]] }
        string.setbyte(1, ~string.getbyte(1))
        churn(size) if string.clear

        expect(copies == [*[bytes] * 4, bytes[1..]]).to be(true)
      end

      it "lets its download be killed while another thread reads into it" do
        string = "x" * size
        IO.pipe do |reader, writer|
          held(stream) do
            download = waiter { array.read(into: string, stream:) }
            reading = waiter { reader.read(4, string) }

            expect([download.kill.value, writer.write("text") && reading.value]).to eq([nil, "text"])
          end
        end
      end

      it "is uploaded by two threads, one of which is killed" do
        string = own_copy
        upload(string) { waiter { array.write(string, stream:) }.kill.join && string.clear }

        expect(array.to_binary == bytes).to be(true)
      end

      it "leaves alone a snapshot that is taken during a download" do
        string = "x" * size
        snapshot = seen = nil

        expect(download(string) { seen = (snapshot = string.dup.freeze).unpack1("a*") }).to be(string)
        expect([snapshot == seen, string == bytes.reverse]).to eq([true, true])
      end

      it "gets the download whatever another thread has done to it" do
        string = "x" * size

        expect(download(string) { changes.except("sets a byte").each_value { _1.call(string) } }).to be(string)
        expect(string == bytes.reverse).to be(true)
      end

      it "stays frozen if it is frozen during a download" do
        string = "x" * size

        expect(download(string) { string.freeze }).to be_a(FrozenError)
      end

      it "keeps its contents if a download is refused or ends before it begins" do
        string = "x" * size
        expect { CUGraph.capture { array.read(into: string) } }.to raise_error(CUStreamCaptureUnsupportedError)
        held(stream) { waiter { array.read(into: string, stream:) }.kill.join }

        expect(string == "x" * size).to be(true)
      end
    end
  end

  it "can be changed in a child that is forked during its upload" do
    expect(output_of(<<~RUBY)).to eq("true")
      CUDevice.get(0).select
      string = "a" * (64 << 20)
      array = CUDeviceArray.new(:uint8, string.size)
      uploader = Thread.new { loop { array.write(string) } }
      Thread.pass until uploader.stop?
      print Process.wait2(fork { exit!((string << "x").count("a") == array.size) }).last.success?
      uploader.kill.join
    RUBY
  end

  it "keeps its text and its encoding after an upload" do
    strings = -> { %w[UTF-8 UTF-16LE ISO-8859-1].map { ("é" * 3000).encode(_1) } }
    uploaded = strings.call.each { CUDeviceArray.from(:uint8, _1) }
    churn(6000)

    expect(uploaded.map { [_1.encoding, _1 << _1[0]] }).to eq(strings.call.map { [_1.encoding, _1 << _1[0]] })
  end

  it "does not come to own bytes that belong to a C library" do
    skip "Fiddle cannot be loaded" unless ruby("-rfiddle", "-e", "").status.success?

    expect(output_of(<<~RUBY)).to eq("ba")
      require "fiddle"
      CUDevice.get(0).select
      theirs = Fiddle::Pointer.malloc(4097).tap { _1[0, 4097] = "\#{"a" * 4096}\\0" }
      wrap = Fiddle::Function.new(Fiddle::Handle::DEFAULT["rb_str_new_static"], [Fiddle::TYPE_VOIDP, Fiddle::TYPE_LONG],
                                  Fiddle::TYPE_VOIDP, need_gvl: true)
      string = wrap.call(theirs, 4096).to_value
      CUDeviceArray.new(:uint8, 4096).write(string)
      string.setbyte(0, "b".ord)
      print string[0], theirs[0, 1]
    RUBY
  end

  it "leaves the process's huge pages as they are" do
    settings = -> { File.read("/proc/self/status")[/^THP_enabled.*/] }
    array = CUDeviceArray.zeros(:uint8, 16 << 20)
    before = settings.call

    expect(during(-> { array.read(stream:) }, 1) { expect(settings.call).to eq(before) }.size).to eq(array.size)
  end

  it "may change as soon as a queued copy has returned" do
    pointer = CUDevice.malloc(4096)
    text = "a" * 4096
    held(stream) do
      CUMemory.memcpy_htod_async(pointer, text, 4096, stream)
      text.tr!("a", "b")
    end
    stream.synchronize

    expect(CUDeviceArray.view(pointer, :uint8, 4096).to_binary).to eq("a" * 4096)
  end
end
