# frozen_string_literal: true

require_relative "instructions/group"

RSpec.describe "PTX instructions, against an H100's answers" do
  Conformance::Group.all.each do |group|
    describe group.name do
      it "has an answer to every case" do
        expect(group.forms.map { |form| form.unpack(group.answer(form)).flatten.compact.size })
          .to eq(group.forms.map { |form| form.rows.size * form.outputs.size })
        expect(group.answers.size).to eq(group.forms.size)
      end

      it "gives the same answers" do
        skip "the answers are those of an sm_90" unless device.arch_version == 900

        differences = group.differences
        expect(differences).to be_empty, differences.join("\n")
      end
    end
  end

  describe "the comparison" do
    def report(name, index)
      group = Conformance::Group.all.find { |candidate| candidate.forms.any? { |form| form.name == name } }
      form = group.forms.find { |candidate| candidate.name == name }
      results = group.answer(form).unpack("L<*")
      results[index] = yield results[index]
      Conformance::Comparison.new(form).report(group.answer(form), results.pack("L<*"))
    end

    it "names the instruction, the operands and both values of a result that is one bit out" do
      expect(report("add.rn.f32 d, a, b", 42) { |bits| bits + 1 }).to eq(<<~TEXT.chomp)
        add.rn.f32 d, a, b: 1 of 480 cases differ
          lane 10 of warp 1: a=0x3f800000 (1.0) b=0x3f800000 (1.0)
            the GPU gave d=0x40000000 (2.0)
            this gave    d=0x40000001 (2.000000238418579)
      TEXT
    end

    it "allows an approximate instruction its stated error, and no more" do
      expect(report("ex2.approx.f32 d, a", 2) { |bits| bits + 3 }).to be_nil
      expect(report("ex2.approx.f32 d, a", 2) { |bits| bits + 4 }).to include("1 of")
      expect(report("ex2.approx.f32 d, a", 5) { 0 }).to include("(NaN)")
      expect(report("sqrt.approx.f32 d, a", 1) { 0 }).to include("(-0.0)")
    end
  end
end
