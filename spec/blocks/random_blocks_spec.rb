# frozen_string_literal: true

%w[statements grammar leaves inputs limits generator block batch trial].each { require_relative "random_blocks/#{_1}" }

# SGC_CUDA_BLOCKS is how many to try. Each block follows from its number alone, and SGC_CUDA_FIRST_BLOCK is the first.
RSpec.describe "random blocks", :nvrtc do
  first = Integer(ENV.fetch("SGC_CUDA_FIRST_BLOCK", 0))
  count = Integer(ENV.fetch("SGC_CUDA_BLOCKS", 200))

  (first...(first + count)).each_slice(20) do |seeds|
    it "gives what Ruby gives from blocks #{seeds.first} to #{seeds.last}" do
      fault, = RandomBlocks::Trial.faults(seeds.map { RandomBlocks::Block.of(_1) })
      # Shrinking may outlast the example's time, so the whole block is shown first.
      warn fault if fault

      expect(fault).to be_nil, -> { RandomBlocks::Trial.shrunk(fault).to_s }
    end
  end

  it "mostly runs to the end, and meets every class of error on the way" do
    errors, results = (0...200).flat_map { RandomBlocks::Block.of(_1).expected }.partition { _1.is_a?(Class) }

    expect(results.size).to be > errors.size * 3
    expect(errors.uniq).to contain_exactly(
      ArgumentError, FloatDomainError, IndexError, Math::DomainError, NoMethodError, RandomBlocks::Rejected, RangeError,
      RuntimeError, TypeError, ZeroDivisionError
    )
  end

  it "notices a wrong answer, and shrinks the block to the statement that gives it" do
    # The mark makes the oracle expect an error that the GPU has no reason for.
    text = "->(i, j, x, y, row) { ‹x += y›; ‹exact([i])›; ‹j = 0›; [i, j, x, y, 0, true, nil, Complex(x, y), 0.0] }"
    fault, = RandomBlocks::Trial.faults([RandomBlocks::Block.new(0, text)])

    expect(RandomBlocks::Trial.shrunk(fault).to_s).to include("Ruby: RangeError", "{ nil; ([i]); nil; [")
  end
end
