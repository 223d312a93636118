# frozen_string_literal: true

RSpec.describe "Ownership" do
  makers = {
    CUDevice => -> { device }, CUContext => -> { device.primary_context }, CUStream => -> { CUStream.create },
    CUEvent => -> { CUEvent.create }, CUDevicePtr => -> { CUDevice.malloc(4) }, CUModule => -> { kernels },
    MemoryPointer => -> { Buffer.new(:int, 1).offset(0) }, CUFunction => -> { kernels.function("empty") },
    CUMemoryPool => -> { CUMemoryPool.create }, CUScalar => -> { CUScalar.new(:int, 1) }, CUTimer => -> { CUTimer.new },
    CUGraph => -> { CUDeviceArray.new(:int, 1).then { |array| CUGraph.capture { array.fill(1) } } },
    CUStreamContext => -> { CUStreamContext.create }, CUDeviceGroup => -> { CUDeviceGroup.new(0) },
    CUStreamContext::Workspace => -> { CUStreamContext.create.workspace },
    CUProgram => -> { CUProgram.compile("__global__ void k() {}", arch: "sm_90") },
    CUBlas => -> { CUBlas.new }, CUSparse => -> { CUSparse.new }, CUFFT => -> { CUFFT.new },
    CUEnumerator => -> { CUEnumerator.range(0..1) }, CUCommunicator => -> { CUCommunicator.join(&:itself) },
    CUTexture => -> { CUTexture.new(CUDeviceArray.zeros(:float, 1)) },
    CUTensorMap => -> { CUTensorMap.tiled(CUDeviceArray.zeros(:float, 4), box: [4]) },
    CUSparse::Matrix => -> { CUSparse.new.csr(1, 1, [0, 1], [0], CUDeviceArray.zeros(:float, 1)) }
  }
  containers = {
    "a buffer" => -> { Buffer.from(:int, 1..3) }, "a pinned buffer" => -> { Buffer.from(:int, 1..3, pinned: true) },
    "an array" => -> { CUDeviceArray.from(:int, 1..3) }, "a tensor" => -> { CUTensor.from(:int, 1..3) }
  }
  classes = [*makers.keys, Buffer, CUDeviceArray, CUTensor]

  def refusal = raise_error(be_a(TypeError).or(be_a(NoMethodError)))

  it "is specified here for every class of handle" do
    handle = SGC.const_get(:Internal)::Handle
    public_classes = SGC::CU.constants.map { |name| SGC::CU.const_get(name) }.grep(Class)

    expect(classes).to include(*public_classes.select { |klass| klass < handle })
  end

  makers.each do |klass, make|
    it "of a #{klass} cannot be shared by dup, clone or Marshal", nvrtc: klass == CUProgram do
      object = instance_exec(&make)

      expect { object.dup }.to raise_error(TypeError)
      expect { object.clone }.to raise_error(TypeError)
      expect { Marshal.dump(object) }.to raise_error(TypeError)
    rescue CULibraryNotFoundError, CUNotSupportedError => e
      skip e.message
    end
  end

  containers.each do |name, make|
    it "of #{name} is not shared by dup or clone, which copy the elements, or by Marshal" do
      original = make.call
      copies = [original.dup, original.clone, original[0..].dup]
      expect { Marshal.dump(original) }.to raise_error(TypeError)
      expect { Kernel.instance_method(:dup).bind_call(original) }.to raise_error(TypeError)
      original.fill(0).free

      expect(copies.map(&:to_a)).to all(eq([1, 2, 3]))
    end
  end

  (makers.keys - [CUModule, CUScalar, CUTimer, CUDeviceGroup, CUBlas, CUSparse, CUFFT, CUTexture]).each do |klass|
    it "is not made by #{klass}.new, whose error names methods that make one" do
      expect { klass.new }.to raise_error(NoMethodError) do |error|
        ways = error.message[/has no new; use (.*)/, 1].scan(/(\w+)([.#])(\w+)/).map do |owner, mark, name|
          SGC::CU.const_get(owner).public_send(mark == "." ? :respond_to? : :public_method_defined?, name)
        end

        expect(ways.uniq).to eq([true])
      end
      expect { klass.unheard_of }.to raise_error(NoMethodError, /unheard_of/)
    end
  end

  classes.each do |klass|
    it "is never that of an empty #{klass} from allocate" do
      expect { klass.allocate }.to refusal
      expect { Class.new(klass).allocate }.to refusal
    end
  end
end
