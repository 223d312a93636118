# frozen_string_literal: true

RSpec.describe "SGC::CU.libraries" do
  let(:libraries) { SGC::CU.libraries }

  it "gives each library's version and path, or nil" do
    expect(libraries.keys).to eq(%i[driver runtime nvrtc nvjitlink cublas cusparse cufft cupti nvtx nvml nccl magma])
    expect(libraries.except(:driver, :nvtx).compact.values)
      .to all(match(version: /\A\d+\.\d+/, path: satisfy { |path| File.file?(path) }))
    expect(libraries[:nvtx]).to be_nil.or match(version: /\A[23]\z/, path: satisfy { |path| File.file?(path) })
  end

  it "has the driver's own version" do
    expect(libraries[:driver][:version]).to eq("#{driver_version / 1000}.#{driver_version % 1000 / 10}")
  end

  it "has the path of the driver that is loaded", :gpu do
    expect(File.read("/proc/self/maps")).to include(File.realpath(libraries[:driver][:path]))
  end

  it "has the version of the NVRTC that compiles", :nvrtc do
    release = CUProgram.compile("__global__ void k() {}", arch: "compute_75").ptx[/release (\d+\.\d+)/, 1]

    expect(libraries[:nvrtc][:version]).to start_with(release)
  end

  it "takes no version from a file's name", :simulated do
    Dir.mktmpdir do |folder|
      File.write("#{folder}/libnvrtc.so.13", "no library")

      expect(output_of("p SGC::CU.libraries[:nvrtc]", env: { "SGC_CUDA_NVRTC" => folder })).to eq("nil\n")
    end
  end

  it "answers without a driver", :simulated do
    expect(output_of("p SGC::CU.libraries[:driver]", env: { "SGC_CUDA_DRIVER" => File::NULL })).to eq("nil\n")
  end
end
