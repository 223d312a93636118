# frozen_string_literal: true

RSpec.describe "A copy between two devices", :simulated do
  let!(:here) { CUContext.create(device) }
  let!(:there) { CUContext.create(CUDevice.get(1)).tap { CUContext.pop_current } }

  after { [here, there].each(&:destroy) }

  def ends(allocator)
    [CUDeviceArray.zeros(:int, 2, allocator:), there.with do
                                                 CUDeviceArray.from(:int, [1, 2], allocator:)
                                               end]
  end

  def expect_plain_copy(to, from)
    expect { CUGraph.capture { to.write(from) }.launch }.not_to(change { native.calls("cuMemcpyPeerAsync") })
    expect(to.to_a).to eq([1, 2])
  end

  it "is a plain one, which a graph can hold, for plain memory" do
    expect_plain_copy(*ends(:plain))
  end

  it "is a plain one for pool memory with peer access" do
    here.enable_peer_access(there)
    expect_plain_copy(*ends(nil))
  ensure
    here.disable_peer_access(there)
  end

  it "takes a String on a stream of the other device, in that stream's order" do
    array = ends(nil).last
    CUStream.create(:NON_BLOCKING) do |stream|
      busy(stream) { expect { Timeout.timeout(0.02) { array.write([3, 4], stream:) } }.to raise_error(Timeout::Error) }

      expect(stream.with { [array[0], array.write([5, 6]).to_a] }).to eq([1, [5, 6]])
    end
  end

  # Pool access is between devices, and other examples leave it open between the primary contexts.
  it "works for pool memory without peer access, but not in a graph" do
    expect(output_of(<<~RUBY)).to match(/without peer access.*\n\[1, 2\]\n\z/)
      from = CUDevice.get(1).select.then { CUDeviceArray.from(:int, [1, 2]) }
      to = CUDevice.get(0).select.then { CUDeviceArray.zeros(:int, 2) }
      begin
        CUGraph.capture { to.write(from) }
      rescue CUStreamCaptureUnsupportedError => e
        puts e.message
      end
      p to.write(from).to_a
    RUBY
  end
end
