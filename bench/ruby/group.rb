# frozen_string_literal: true

require "sgc/cuda"

# The gem's cases.
module Cases
  # Each public method of a subclass is a case: it repeats its work `count` times, inside one call of `clock`.
  class Group
    include SGC::CU

    def initialize
      @kept = {}
    end

    def run(name, count, size)
      @count = count
      @size = size
      public_send(name)
      @total
    end

    private

    attr_reader :count, :size

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    # Times the block, from an idle device. The block holds the loop, so that no repeat pays for a block call.
    def clock
      CUContext.synchronize
      started = now
      yield count
      @total = now - started
      CUContext.synchronize
    end

    # What a case sets up once for each size.
    def kept(name) = @kept[[name, size]] ||= yield

    def kernels = @kernels ||= CUModule.compile_file(File.expand_path("../kernels.cu", __dir__))

    def stream = @stream ||= CUStream.create(:NON_BLOCKING)

    def expect(actual, wanted, within: 0)
      raise "wrong result: #{actual} instead of #{wanted}" unless (actual - wanted).abs <= within
    end
  end
end
