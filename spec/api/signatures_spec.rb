# frozen_string_literal: true

require_relative "support/signature_comparison"
require_relative "support/typed_calls"

RSpec.describe "The signatures in sig/", :rbs, skip: Signatures::UNAVAILABLE do
  # The signatures with each text replaced.
  def edited(replacements)
    text = Dir["#{Signatures::FOLDER}/**/*.rbs"].map { File.read(_1) }.join
    Dir.mktmpdir do |folder|
      File.write("#{folder}/edited.rbs", replacements.reduce(text) { |all, (old, new)| all.sub(old, new) })
      Signatures.new(folder)
    end
  end

  it "agree with the code" do
    problems = SignatureComparison.new(Signatures.shipped).problems

    expect(problems).to be_empty, problems.join("\n")
  end

  it "stop agreeing once they are broken" do
    mistakes = {
      "CUDevice#uuid has no" => ["def uuid: () -> String\n", "\n"],
      "CUGraph#to_svg has a signature but" => ["def to_dot:", "def to_svg: () -> String\ndef to_dot:"],
      "CUTopology::FORMAT_VERSION has no" => ["FORMAT_VERSION: Integer", ""],
      "CUTopology::Device::CUDA is `::String`" => ["CUDA: String", "CUDA: Symbol"],
      "Error::CUForkError is `class <" => ["CUForkError < CUOtherError", "CUForkError < CUDeviceError"],
      "CUDeviceGroup is `class < ::Object, ::Enumerable`" => ["include Enumerable[CUDevice]", ""],
      "CUDevice.get takes (_)" => ["get: (Integer index)", "get: (Integer index, Integer more)"],
      "CUMemoryPool#trim takes (keep = ?)" => ["trim: (?Integer keep)", "trim: (Integer keep)"],
      "CUFunction#occupancy takes (block:," => ["occupancy: (block:", "occupancy: (?block:"],
      "CUFunction#call takes" => ["?cooperative: bool) -> self", "?together: bool) -> self"],
      "CUProgram.compile takes" => [", ?compiler: compiler) -> CUProgram", ") -> CUProgram"],
      "CUEvent.create takes (*flags)" => ["[T] (*flags flags)", "[T] (*flags flags, ?timed: bool)"],
      "CUTimer.measure takes a block" => ["measure: (?CUStream? stream) { () -> void }", "measure: (?CUStream? stream)"]
    }

    expect(SignatureComparison.new(edited(mistakes.values)).problems)
      .to match_array(mistakes.keys.map { start_with("SGC::CU::#{_1}") })
  end

  it "fail at run time for a wrong type of argument, result or block parameter" do
    calls = TypedCalls.new(edited("get: (Integer index)" => "get: (String index)",
                                  "total_mem: () -> Integer" => "total_mem: () -> Float",
                                  "with: [T] () { (CUContext" => "with: [T] () { (CUStream"))
    calls.proxy(CUDevice).get(0)
    calls.proxy(device).total_mem
    calls.proxy(device).name
    calls.proxy(CUContext.current).with { nil }

    expect(calls.problems).to match([/CUDevice.get was given \[0\]/, /CUDevice#total_mem/, /CUContext#with/])
    expect(calls.uncalled("CUDevice")).to include("SGC::CU::CUDevice#uuid")
  end
end
