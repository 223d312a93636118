# frozen_string_literal: true

module RandomBlocks
  # Compares blocks with plain Ruby, and shrinks one that differs.
  module Trial
    NEAR = 8
    ULPS = 4

    Fault = Struct.new(:block, :kind, :details) do
      def to_s = "Block #{block.seed}: #{kind}\n#{details}\n\n#{block.source}\n"
    end

    class << self
      def faults(blocks)
        blocks.zip(Batch.new(blocks).outcomes).filter_map { |block, outcomes| difference(block, outcomes) }
      rescue CUStandardError, CUUnsupportedCodeError => e
        alone = blocks.one? ? [] : blocks.flat_map { faults([_1]) }
        alone.empty? ? [Fault.new(blocks.first, e.class, "Among #{blocks.size}: #{e.message}")] : alone
      end

      def shrunk(fault)
        smaller = fault.block.simpler.lazy.flat_map { faults([_1]) }.find { _1.kind == fault.kind }
        smaller ? shrunk(smaller) : fault
      end

      private

      def difference(block, outcomes)
        inputs, ruby, gpu = block.rows.zip(block.expected, outcomes).find { |_, *both| !alike?(*both) }
        Fault.new(block, "a different outcome", "i, j, x, y = #{inputs}\nRuby: #{ruby}\nGPU:  #{gpu}") if inputs
      end

      # `inspect` tells the two zeros apart, and an Integer from a Float, but not one NaN from another.
      def alike?(ruby, gpu)
        return ruby == gpu unless ruby.is_a?(Array) && gpu.is_a?(Array)

        ruby.zip(gpu).each_with_index.all? { |(a, b), place| a.inspect == b.inspect || (place == NEAR && near?(a, b)) }
      end

      def near?(*pair) = pair.pack("d2").unpack("q2").inject(:-).abs <= ULPS
    end
  end
end
