# frozen_string_literal: true

# What the specs of the driver interface share.
module DriverHelpers
  # Values that are no number, symbol, String or handle. A BasicObject answers to no method that a message could use.
  def strangers = [Object.new, BasicObject.new, { size: 1 }]

  def non_integers = [nil, 1.5, "1", :one, true, *strangers]

  def out_of_range = [-1, -(2**70), 2**64, 10**40]

  # Expects the block to raise for each of the values.
  def expect_refusal(values, error, message = /\S/)
    values.each { |value| expect { yield value }.to raise_error(error, message) }
  end

  def raise_exactly(error, message = /\S/) = raise_error(an_instance_of(error).and(having_attributes(message:)))

  def upload(bytes) = CUDevice.malloc(bytes.bytesize).tap { CUMemory.memcpy_htod(_1, bytes, bytes.bytesize) }

  def download(pointer, type = :uint8, size = pointer.nbytes / Buffer.element_size(type))
    Buffer.new(type, size).tap { |buffer| CUMemory.memcpy_dtoh(buffer, pointer, buffer.nbytes) }.to_a
  end

  # The one launch that the block makes on the simulated driver.
  def recorded(&)
    launches = CUSimulator.record(&)
    expect(launches.size).to eq(1)
    launches.first
  end

  # A thread that runs the block, and is expected not to get through it yet.
  def blocked(&) = Thread.new(&).tap { expect(_1.join(0.05)).to be_nil }

  # A module with one kernel, `kernel`, that does nothing.
  def ptx(parameters = "", name: "kernel", tuning: "")
    ".version 8.0\n.target sm_50\n.address_size 64\n.visible .entry #{name}(#{parameters}) #{tuning}\n{\n  ret;\n}\n"
  end

  def in_folder(&) = Dir.mktmpdir("sgc-cuda-spec", &)

  # Yields the path of a library built from the C source.
  def with_library(source, *link_flags)
    in_folder do |folder|
      path = File.join(folder, "libdriver.so")
      log, status = Open3.capture2e("gcc", "-shared", "-fPIC", "-o", path, *link_flags, "-xc", "-", stdin_data: source)
      raise log unless status.success?

      yield path
    end
  end
end

# A context takes a fifth of a second to make on a GPU, so the examples of a group share one, and must not destroy it.
RSpec.shared_context "with a second context" do
  attr_reader :second

  # rubocop:disable RSpec/BeforeAfterAll
  before(:context) { @second = CUContext.create(CUDevice.get(0)).tap { CUContext.pop_current } }
  after(:context) { second.destroy }
  # rubocop:enable RSpec/BeforeAfterAll
end
