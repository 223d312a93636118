# frozen_string_literal: true

require "json"

RSpec.describe SGC::CU::CUTopology do
  let(:device_class) { described_class::Device }
  let(:document) { JSON.parse(fixture("version_1")) }
  let(:topology) { read(fixture("version_1")) }

  def fixture(name) = File.read(File.join(__dir__, "fixtures/topology/#{name}.json"), encoding: "UTF-8")

  def read(json) = described_class.from_json(json.is_a?(String) ? json : JSON.generate(json))

  def with_metadata(json) = %({"Devices":[],"Metadata":#{json}})

  def with_size(json) = fixture("version_1").sub("150109880320", json)

  def refuse(text) = raise_error(ArgumentError, a_string_including(text))

  describe "stored files" do
    # Users keep such files for ever: add a fixture for a new version, and never change this one.
    it "reads version 1" do
      expect(topology.metadata).to eq("Site" => "Zürich")
      expect(topology.devices.map(&:id)).to eq([0, 1])
      expect(topology.devices.last).to have_attributes(
        type: "CUDA Device", name: "NVIDIA H200", uuid: "GPU-00000000-0000-4000-8000-00000000000b",
        compute_capability: { major: 9, minor: 0 }, multiprocessor_count: 132, peers: [topology.devices.first.uuid],
        compute_resources: [have_attributes(type: "CUDA Processor")],
        memory_spaces: [have_attributes(type: "CUDA Device RAM", size: 150_109_880_320, usage: 4096)]
      )
    end

    it "reads other kinds of device, with no version, metadata, usage or identifier" do
      foreign = read(fixture("unversioned"))

      expect(foreign.metadata).to be_nil
      expect(foreign.devices.map { [_1.type, _1.id] }).to eq([["NUMA Domain", nil], ["Ascend Device", 3]])
      expect(foreign.devices.first.memory_spaces.first.usage).to be_nil
      expect(foreign.devices.first.compute_resources.first["Caches"]).to eq([{ "Level" => 1, "Bytes" => 49_152 }])
    end

    it "reads a file that HiCR wrote again, without the identifiers" do
      document["Devices"].each { |device| device.delete("Device Identifier") }
      rewritten = read(document)

      expect(rewritten.devices.map { [_1.type, _1.id] }).to eq([["CUDA Device", nil]] * 2)
      expect(rewritten.to_h).to eq(document)
      expect(topology.merge(rewritten).devices.map(&:id)).to eq([0, 1, nil, nil])
      expect(described_class.new(devices: rewritten.devices.take(1)).devices).to eq(rewritten.devices.take(1))
    end

    it "writes back the same keys in the same order" do
      %w[version_1 unversioned].map { fixture(_1) }.each do |text|
        expect(read(text).to_json).to eq(JSON.generate(JSON.parse(text)))
        expect(JSON.pretty_generate([read(text)])).to eq(JSON.pretty_generate([JSON.parse(text)]))
      end
    end

    it "keeps a further key that another writer uses differently" do
      document["Devices"][0].update("Name" => 7, "Compute Capability" => { "Major" => "9" }, "Peers" => [1])

      expect(read(document).devices.first).to have_attributes(name: nil, compute_capability: nil, peers: nil)
      expect(read(document).to_h).to eq(document)
    end

    it "refuses a newer version before it looks at the rest" do
      expect { read('{"Format Version": 2}') }.to refuse('["Format Version"] is 2, but this sgc-cuda reads only')
    end

    it "reads a file however it was saved" do
      text = fixture("version_1")
      marked = %w[UTF-8 UTF-16LE UTF-16BE].map { "\uFEFF#{text}".encode(_1) }
      saved = [*marked, *marked.map(&:b), marked[1].dup.force_encoding("UTF-8"), text.gsub("\n", "\r\n"),
               text.encode("ISO-8859-1"), text.dup.force_encoding("US-ASCII"), "\n #{text}\n\n"]

      expect(saved.map { read(_1.freeze) }).to all(eq(topology))
    end
  end

  describe "numbers" do
    it "keeps those that a Float would change" do
      ["9" * 60, "0.1234567890123456789012345", "1e999", "-1E-999", "9007199254740993.0",
       "1.#{"0" * 500}1"].each do |number|
        original = read(with_metadata(number))
        expect(original.to_json).to eq(with_metadata(number))
        expect(read(original.to_json)).to eql(original)
      end
      expect(read(with_metadata("0.1000000000000000000001")).metadata.to_f).to be(0.1)
    end

    it "gives the others as Floats" do
      expect(read(with_metadata("[0.1, 1.50, 0.0, -2e3]")).metadata).to eql([0.1, 1.5, 0.0, -2000.0])
    end

    it "takes a whole size in any notation, exactly" do
      sizes = { "1024.0" => 1024, "1e30" => 10**30, "9007199254740993.0" => (2**53) + 1, (2**70).to_s => 2**70 }

      sizes.each { |text, size| expect(read(with_size(text)).devices.first.memory_spaces.first.size).to eql(size) }
    end
  end

  describe "bad JSON" do
    [["Devices"], ["Devices", 1, "Type"], ["Devices", 0, "Compute Resources"],
     ["Devices", 0, "Memory Spaces"], ["Devices", 1, "Compute Resources", 0, "Type"],
     ["Devices", 1, "Memory Spaces", 0, "Type"], ["Devices", 1, "Memory Spaces", 0, "Size"]].each do |path|
      place = path.map { "[#{_1.inspect}]" }.join

      it "names #{place} when it is of the wrong kind or missing" do
        parent = path[..-2].reduce(document, :[])
        parent[path.last] = true
        expect { read(document) }.to refuse("#{place} must be")
        parent.delete(path.last)
        expect { read(document) }.to refuse("#{place} is missing")
      end
    end

    it "refuses a size, usage or identifier that is no whole, non-negative number" do
      numbers = ["-1", "1.5", '"12"', "null", "1e999999999", "1e-999999999", "1.0000000000000000000001", "true"]
      numbers.product(["Size", "Usage", "Device Identifier"]) do |number, key|
        text = fixture("version_1").sub(/"#{key}": \d+/, %("#{key}": #{number}))
        expect { read(text) }.to refuse(%(["#{key}"] must be a whole, non-negative number, not #{number}))
      end
    end

    {
      "{\n\"Devices\":[],\n}" => "check line 2 for a trailing comma",
      " \n" => "is empty", "{" => "is malformed", "[]" => "the top level must be an object, not a list",
      '{"Devices":[null]}' => '["Devices"][0] must be an object, not null',
      '{"Devices":[],"Devices":[]}' => 'duplicate key "Devices"', '{"Devices":[],"a":NaN}' => "is malformed",
      "{\"Devices\":[],\"a\":\"\xFC\"}" => '["a"] holds text that is not valid UTF-8', "\xFC,]" => "is malformed",
      "\xFF\xFE{\x00\x00\xD8" => "not valid UTF-16LE"
    }.each do |text, problem|
      it("refuses #{text.inspect}") { expect { read(text) }.to refuse(problem) }
    end

    it "quotes only a little of a long document" do
      expect { read("{oops#{"x" * 100_000}") }
        .to raise_error(an_instance_of(ArgumentError).and(having_attributes(message: /\A.{1,200}\z/, cause: nil)))
    end

    it "takes 32 levels and no more" do
      expect(read(with_metadata(("[" * 31) + ("]" * 31))).metadata.flatten).to eq([])
      expect { read(with_metadata(("[" * 32) + ("]" * 32))) }.to refuse("more than 32 levels")
    end

    it "takes 16 MiB and no more" do
      largest = '{"Devices":[]}'.ljust(16 * 1024 * 1024)

      expect(read(largest).devices).to eq([])
      expect { read("#{largest} ") }.to refuse("over the limit of 16 MiB")
    end

    it "takes only a String" do
      expect { described_class.from_json(nil) }.to raise_error(TypeError, /String of JSON, got NilClass/)
    end
  end

  describe "building by hand" do
    let(:space) { described_class::MemorySpace.new(size: 1024) }

    it "writes the documented keys" do
      device = device_class.new(id: 2, extra: { Rack: :b4 })
      device.add_compute_resource(described_class::ComputeResource.new).add_memory_space(space)

      expect(JSON.parse(described_class.new(devices: [device]).to_json)).to eq(
        "Format Version" => 1, "Metadata" => nil,
        "Devices" => [{ "Type" => "CUDA Device", "Device Identifier" => 2, "Rack" => "b4",
                        "Compute Resources" => [{ "Type" => "CUDA Processor" }],
                        "Memory Spaces" => [{ "Type" => "CUDA Device RAM", "Size" => 1024, "Usage" => 0 }] }]
      )
    end

    it "writes and reads a device alone, which needs an id only in a topology" do
      device = device_class.new(memory_spaces: [space])

      expect(device_class.from_json(device.to_json)).to eq(device)
      expect { described_class.new(devices: [device]) }.to refuse('["Devices"][0]["Device Identifier"] is missing')
    end

    it "shares nothing changeable with its arguments" do
      metadata = { "Host" => +"a" }
      device = device_class.new(id: 0)
      built = described_class.new(devices: [device], metadata:)
      metadata["Host"] << "b"
      device.add_memory_space(space)

      expect(built).to eq(described_class.new(devices: [device_class.new(id: 0)], metadata: { "Host" => "a" }))
    end

    it "refuses what could not be read back" do
      cycle = [].tap { _1 << _1 }
      too_deep_for_a_device = 30.times.reduce(1) { |inner, _| [inner] }

      expect { device_class.new(id: -1) }.to refuse('["Device Identifier"] must be a whole')
      expect { device_class.new(extra: { Type: "x" }) }.to refuse('extra may not set "Type"')
      expect { device_class.new(extra: { a: too_deep_for_a_device }) }.to refuse("more than 32 levels")
      { { at: Time.at(0) } => '["Metadata"]["at"] is a Time', Float::NAN => "is NaN", "\xFF" => "not valid UTF-8",
        { 1 => 2 } => "key that is no String", { a: 1, "a" => 2 } => "given twice" }.each do |metadata, problem|
        expect { described_class.new(metadata:) }.to refuse(problem)
      end
      expect { described_class.new(metadata: cycle) }.to refuse("more than 32 levels")
    end

    it "refuses a part of the wrong class" do
      expect { device_class.new.add_compute_resource(space) }.to raise_error(TypeError, /ComputeResource, got/)
      expect { device_class.new(memory_spaces: space) }.to raise_error(TypeError, /Array for memory_spaces/)
      expect { described_class.new(devices: [0]) }.to raise_error(TypeError, /Device, got Integer/)
      expect { topology.merge({}) }.to raise_error(TypeError, /CUTopology to merge, got Hash/)
    end

    it "compares by value" do
      twin = read(document)
      expect([topology, twin].uniq.size).to eq(1)
      twin.devices.first.add_memory_space(space)
      expect(twin).not_to eq(topology)
    end
  end

  describe "#merge" do
    it "joins the devices in a new topology" do
      foreign = read(fixture("unversioned"))
      merged = topology.merge(foreign)
      expect(merged.devices).to eq(topology.devices + foreign.devices)

      merged.devices.first.add_compute_resource(described_class::ComputeResource.new)
      expect(topology.to_h).to eq(document)
    end

    it "merges metadata and further keys, the other's first" do
      ours = described_class.new(metadata: { a: 1, b: 1 }, extra: { c: 1, d: 1 })
      theirs = described_class.new(metadata: { b: 2 }, extra: { d: 2 })

      expect(ours.merge(theirs).to_h).to include("Metadata" => { "a" => 1, "b" => 2 }, "c" => 1, "d" => 2)
      expect(ours.merge(described_class.new).metadata).to eq(ours.metadata)
      expect(ours.merge(described_class.new(metadata: "note")).metadata).to eq("note")
    end
  end

  describe "random documents" do
    let(:random) { Random.new(20_240_611) }

    def pick(*choices) = choices.sample(random:)

    def some(&) = Array.new(random.rand(4), &)

    def text = some { pick("a", " ", "é", "😀", '"', "\\", "\n", "\0", "/*", "json_class") }.join

    def number = pick(random.rand(2**90) - (2**89), random.rand * (10.0**random.rand(-300..300)))

    def value(depth)
      scalar = pick(nil, true, false, text, number)
      depth.zero? ? scalar : pick(scalar, some { value(depth - 1) }, some { [text, value(depth - 1)] }.to_h)
    end

    def object(required, optional = {})
      [*some { [text, value(2)] }, *optional.select { pick(true, false) }, *required].shuffle(random:).to_h
    end

    def random_device
      spaces = some { object({ "Type" => text, "Size" => random.rand(2**80) }, { "Usage" => random.rand(2**40) }) }
      object({ "Type" => text, "Compute Resources" => some { object({ "Type" => text }) }, "Memory Spaces" => spaces },
             { "Device Identifier" => random.rand(64) })
    end

    def random_json
      JSON.generate(object({ "Devices" => some { random_device } }, { "Metadata" => value(3), "Format Version" => 1 }))
    end

    it "survive a round trip byte for byte" do
      200.times do
        json = random_json
        expect(read(json).to_json).to eq(json)
      end
    end

    it "are read or refused with an ArgumentError once damaged" do
      outcomes = Array.new(600) do
        damaged = random_json.b
        damaged[random.rand(damaged.size), random.rand(3)] = pick("", "-", "e9", ".", '"', "]", "{", random.bytes(1))
        survivor = read(damaged)
        read(survivor.to_json) == survivor ? :read : damaged
      rescue ArgumentError => e
        e.message.start_with?("invalid topology: ") ? :refused : e
      end

      expect(outcomes.uniq).to contain_exactly(:read, :refused)
    end
  end

  describe ".discover" do
    let(:discovered) { described_class.discover }

    it "describes each device as the driver does" do
      expected = SGC::CU::CUDevice.all.map do |device|
        have_attributes(type: "CUDA Device", id: device.ordinal, name: device.name, uuid: device.uuid,
                        compute_capability: device.compute_capability,
                        multiprocessor_count: device.multiprocessor_count,
                        compute_resources: [have_attributes(type: "CUDA Processor")],
                        memory_spaces: [have_attributes(type: "CUDA Device RAM", size: device.total_mem, usage: 0)])
      end

      expect(discovered.devices).to match(expected).and be_any
      expect(discovered["Format Version"]).to eq(1)
    end

    it "lists each device's peers, without the device itself", :simulated do
      first, second = discovered.devices

      expect(first.uuid).not_to eq(second.uuid)
      expect([first.peers, second.peers]).to eq([[second.uuid], [first.uuid]])
    end

    it "selects a discovered device, after a merge too" do
      device = topology.merge(discovered).devices.last
      primary = SGC::CU::CUDevice.all.last.primary_context

      expect(device).to be_discovered.and have_attributes(context: primary)
      expect(Thread.new { [device.select, SGC::CU::CUContext.current] }.value).to eq([primary, primary])
    end

    it "reads back as an equal description that owns no context" do
      copy = read(discovered.to_json)

      expect(copy).to eq(discovered)
      expect(copy.devices.first).to have_attributes(discovered?: false, context: nil)
      expect { copy.devices.first.select }.to raise_error(SGC::CU::CUInvalidDeviceError, /only a description/)
    end
  end
end
