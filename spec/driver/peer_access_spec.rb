# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "Peer access" do
  include DriverHelpers

  describe "on one device" do
    include_context "with a second context"

    it "is refused with the error of CUDA 4" do
      expect(CUDevice.can_access_peer?(device, device)).to be(false)
      expect(CUDevice.can_access_peer?(device)).to be(false)
      [second, CUContext.current].each do |peer|
        expect { CUContext.enable_peer_access(peer) }.to raise_exactly(CUInvalidDeviceError, /device 0/)
      end
    end

    it "cannot be disabled, since it was not enabled" do
      expect { CUContext.disable_peer_access(second) }.to raise_error(CUPeerAccessNotEnabledError)
    end

    it "refuses bad peers and flags" do
      expect_refusal([nil, 1, device, *strangers], TypeError, /CUContext/) { CUContext.enable_peer_access(_1) }
      expect_refusal([nil, 1, device, *strangers], TypeError, /CUContext/) { CUContext.disable_peer_access(_1) }
      expect_refusal([nil, 0, second, *strangers], TypeError, /CUDevice/) { CUDevice.can_access_peer?(_1) }
      expect_refusal([1], CUInvalidValueError, /flags/) { CUContext.enable_peer_access(second, _1) }
      expect_refusal(out_of_range, RangeError) { CUContext.enable_peer_access(second, _1) }
      expect_refusal(non_integers, TypeError) { CUContext.enable_peer_access(second, _1) }
    end
  end

  describe "between two devices", :simulated do
    let!(:peer) { CUContext.create(CUDevice.get(1)) }
    let!(:own) { CUContext.create(device) }

    after { [own, peer].each(&:destroy) }

    def pass(memory) = kernels.function("read_answer").call(memory, grid: 1, block: 1)

    it "is possible in both directions" do
      expect([CUDevice.can_access_peer?(peer.device), CUDevice.can_access_peer?(peer.device, device)]).to all(be(true))
    end

    it "is enabled and disabled once each, through the class" do
      expect(CUContext.enable_peer_access(peer, 0)).to be(CUContext)
      expect { CUContext.enable_peer_access(peer) }.to raise_error(CUPeerAccessAlreadyEnabledError)
      expect(CUContext.disable_peer_access(peer)).to be(CUContext)
      expect { CUContext.disable_peer_access(peer) }.to raise_error(CUPeerAccessNotEnabledError)
    end

    it "goes one way, from a context that need not be current" do
      expect(peer.enable_peer_access(own)).to be(peer)
      expect { own.disable_peer_access(peer) }.to raise_error(CUPeerAccessNotEnabledError)
      expect(peer.disable_peer_access(own)).to be(peer)
      expect(CUContext.current).to eq(own)
    end

    it "lets kernels take the peer's plain and pool memory while it is enabled" do
      memory = peer.with { [CUDevice.malloc(4), CUDeviceArray.new(:int, 1)] }
      expect_refusal(memory, CUPeerAccessNotEnabledError, /device 1.*device 0/) { pass(_1) }
      own.enable_peer_access(peer)
      expect(memory.map { pass(_1) }).to all(be_a(CUFunction))
      own.disable_peer_access(peer)
      expect_refusal(memory, CUPeerAccessNotEnabledError, /device 1.*device 0/) { pass(_1) }
    end

    it "opens present and future pools" do
      peer.with { CUDeviceArray.new(:int, 1) }
      expect { own.enable_peer_access(peer) }.to(change { native.calls("cuMemPoolSetAccess") })
      expect { CUMemoryPool.create(peer.device).destroy }.to(change { native.calls("cuMemPoolSetAccess") })
    end

    it "stays disabled when the pools cannot be opened" do
      peer.with { CUDeviceArray.new(:int, 1) }
      CUSimulator.fail_next("cuMemPoolSetAccess", :ERROR_OUT_OF_MEMORY)
      expect { own.enable_peer_access(peer) }.to raise_error(CUOutOfMemoryError)
      expect { own.disable_peer_access(peer) }.to raise_error(CUPeerAccessNotEnabledError)
    end

    it "reports an unreachable peer with a subclass of CUInvalidDeviceError" do
      CUSimulator.fail_next("cuCtxEnablePeerAccess", 217)
      expect do
        own.enable_peer_access(peer)
      end.to raise_error(be_a(CUPeerAccessUnsupportedError) & be_a(CUInvalidDeviceError))
    end

    it "is not needed for a copy" do
      there = peer.with { upload("abcd") }
      here = CUDevice.malloc(4)
      CUMemory.memcpy_dtod(here, there, 4)
      expect(download(here)).to eq("abcd".bytes)
    end
  end
end
