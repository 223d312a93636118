# frozen_string_literal: true

require "json"

module Conformance
  # A kernel with a planted bug, and its corrected twin. NAME.cu holds both, and `PLANTED` chooses between them.
  class Bug
    VERDICTS = File.expand_path("../answers/sanitizer.json", __dir__)

    # What a launch in the table is written with. Plain allocations show compute-sanitizer their exact bounds.
    Launch = Struct.new(:kernel, :planted) do
      def array(type, data) = SGC::CU::CUDeviceArray.from(type, data, allocator: :plain).tap { kept << _1 }
      def numbers(count) = array(:int, 1..count)
      def zeros(count, type = :int) = array(type, [0] * count)
      def unset(count) = SGC::CU::CUDeviceArray.new(:int, count, allocator: :plain)

      # Holds what a kernel reaches only by its address.
      def kept = @kept ||= []

      # Launches, and gives the contents of the last array among the arguments.
      def call(*arguments, block:, grid: 1)
        kernel.call(*arguments, grid:, block:)
        SGC::CU::CUContext.synchronize
        arguments.grep(SGC::CU::CUDeviceArray).last.to_a
      end
    end

    def self.all = @all ||= []
    def self.plant(...) = all << new(...)
    def self.[](name) = all.find { |bug| bug.name == name }
    def self.verdicts = @verdicts ||= JSON.parse(File.read(VERDICTS))

    attr_reader :name, :error, :tool, :result, :unseen

    # `error` names the class that the bug raises, and `result` is the twin's. `tool` is compute-sanitizer's for this
    # kind of bug, or nil if it is not run on a GPU. `unseen` says why that tool does not report it at its line.
    def initialize(name, error:, tool:, result:, unseen: nil, &launch)
      @name = name
      @error = error
      @tool = tool
      @result = result
      @unseen = unseen
      @launch = launch
    end

    def file = "#{name}.cu"
    def source = File.read(File.join(__dir__, file))
    def hazard? = error == "CUSimulator::HazardError"

    # Where the bug shows, as `NAME.cu:LINE`. A race has both of its accesses marked.
    def places
      source.lines.each_with_index.filter_map do |line, at|
        "#{file}:#{at + 1}" if line.include?("// the bug")
      end
    end

    def verdict = self.class.verdicts.fetch(name)

    def run(planted:, options: [])
      kernels = SGC::CU::CUModule.compile(source, name: file, defines: { PLANTED: planted ? 1 : 0 }, options:)
      Launch.new(kernels.function(name), planted).instance_exec(&@launch)
    end
  end
end

require_relative "table"
