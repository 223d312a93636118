# frozen_string_literal: true

require "digest"
require_relative "generator"

module Conformance
  # Random kernels of consecutive seeds, which share a module.
  class Batch
    SIZE = 20
    COUNT = 110
    # A line for each batch: its number, the digest of its source, and then that of each kernel's result.
    ANSWERS = File.expand_path("../answers/random_kernels.txt", __dir__)
    # In place of a digest, for a kernel that faults or does not end on the GPU. ptxas 13.0 miscompiles a few that
    # choose between a local and a global pointer: both sides of the branch use the same uniform register.
    FAULT = "fault"
    PRELUDE = File.read("#{__dir__}/prelude.cuh")
    EDGES = [0, 1, 0x7fffffff, 0x80000000, 0xffffffff, 0xffff, 32].freeze

    # NVRTC 13.0 works out this sum's low bits wrongly when they give the count of an inner loop that it unrolls, and
    # seed 478's kernel then never ends. Hiding the sum from the optimiser changes no result, so no digest covers it.
    OPAQUE_SUM = { "u1 += turn;" => 'u1 += turn; asm("" : "+r"(u1));' }.freeze

    def self.all = Array.new(COUNT) { |number| new(number) }
    def self.recorded = all.select { |batch| answers.key?(batch.number) }
    def self.answers = @answers ||= File.readlines(ANSWERS).map(&:split).to_h { |number, *rest| [number.to_i, rest] }

    attr_reader :number, :seeds

    def initialize(number)
      @number = number
      @seeds = Array.new(SIZE) { |index| (number * SIZE) + index }
    end

    def source = PRELUDE + seeds.map { |seed| Generator.new(seed).source }.join
    def source_digest = digest(source)
    def recorded_source_digest = self.class.answers.fetch(number).first
    def recorded_results = seeds.zip(self.class.answers.fetch(number).drop(1)).to_h.reject { |_, it| it == FAULT }

    # Without `--fmad=false`, ptxas may fuse a product and a sum.
    def compile(arch, *flags)
      options = ["--fmad=false", *flags]
      text = source.gsub(Regexp.union(OPAQUE_SUM.keys), OPAQUE_SUM)
      SGC::CU::CUProgram.compile(text, arch:, name: "random#{number}.cu", options:, cache: false)
    end

    # The digest of what a kernel of the loaded module writes.
    def result(kernels, seed) = digest(output(kernels.function("kernel_#{seed}"), seed))

    private

    def digest(bytes) = Digest::SHA256.hexdigest(bytes)[0, 10]

    # Four words for each thread, and then the four that the whole grid updates with atomics.
    def output(function, seed)
      block = 32 * (1 + (seed % 3))
      arrays = [SGC::CU::CUDeviceArray.from(:uint32, input(seed)),
                *[2 * block * 4, 4].map { |size| SGC::CU::CUDeviceArray.zeros(:uint32, size) }]
      function.call(*arrays, grid: 2, block:)
      arrays.drop(1).map(&:to_binary).join
    end

    def input(seed)
      random = Random.new(seed)
      Array.new(256) { random.rand(8).zero? ? EDGES[random.rand(EDGES.size)] : random.rand(1 << 32) }
    end
  end
end
