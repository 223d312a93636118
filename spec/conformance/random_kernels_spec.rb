# frozen_string_literal: true

require_relative "random/batch"

# SGC_CUDA_CONFORMANCE=all runs every kernel, which takes minutes. `Conformance::Generator.new(SEED).source` shows one.
RSpec.describe "Random kernels, against an H100's answers" do
  batches = Conformance::Batch.recorded
  let(:answers) { batches.flat_map { |batch| batch.recorded_results.values } }

  it "has one answer for each kernel, and no two alike" do
    expect(answers).to all(match(/\A\h{10}\z/))
    expect(answers.uniq).to eq(answers)
  end

  it "has answers for 2,000 kernels" do
    expect(answers.size).to be >= 2000
  end

  it "builds a kernel that ends for the seed whose loop NVRTC gets wrong", :nvrtc, :simulated do
    # In a process of its own, which an endless kernel cannot outlast.
    digests = output_of(<<~RUBY).split
      require "timeout"
      require #{"#{__dir__}/random/batch".dump}
      CUDevice.get(0).select
      batch = Conformance::Batch.new(23).tap { _1.seeds.replace([478]) }
      builds = [[], ["--device-debug"]].map { |flags| batch.compile("compute_90", *flags).load }
      puts Timeout.timeout(20) { builds.map { batch.result(_1, 478) } }
    RUBY

    expect(digests).to match([/\A\h{10}\z/, digests.first])
  end

  (ENV["SGC_CUDA_CONFORMANCE"] == "all" ? batches : batches.first(6)).each do |batch|
    describe "seeds #{batch.seeds.minmax.join(" to ")}" do
      it "are the kernels that were recorded" do
        expect(batch.source_digest).to eq(batch.recorded_source_digest)
      end

      it "give the same results", :nvrtc do
        skip "the answers are those of an sm_90" unless device.arch_version == 900

        kernels = batch.compile("compute_90").load
        wrong = batch.recorded_results.reject { |seed, answer| batch.result(kernels, seed) == answer }.keys
        expect(wrong).to be_empty, "the kernels of seeds #{wrong.join(", ")} gave other results"
      end
    end
  end
end
