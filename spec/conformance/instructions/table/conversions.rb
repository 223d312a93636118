# frozen_string_literal: true

integers = %w[s8 u8 s16 u16 s32 u32 s64 u64]
# No instruction converts between bfloat16 and a byte.
floats_and_integers = %w[f16 bf16 f32 f64].product(integers) - [%w[bf16 s8], %w[bf16 u8]]
range = lambda do |type|
  count = 1 << type[1..].to_i
  type.start_with?("s") ? (-count / 2)...(count / 2) : 0...count
end

Conformance::Group.define "conversions between integers" do
  integers.product(integers).each do |to, from|
    op "cvt.#{to}.#{from}", to, from
    op "cvt.sat.#{to}.#{from}", to, from unless range.call(to).cover?(range.call(from))
  end
  # A register may be wider than the type: a source is cut, and a result extended.
  spellings("cvt.{s8,u8,s16,u16}.{s8,u16,s32}").each do |opcode|
    %w[b32 b64].each { |register| op opcode, register, register, name: "#{opcode} d, a in #{register} registers" }
  end
  spellings("cvt.pack.sat.{s,u}16.s32").each { |opcode| op opcode, "b32", "s32", "s32" }
  spellings("cvt.pack.sat.{s,u}{8,4,2}.s32.b32").each { |opcode| op opcode, "b32", "s32", "s32", "b32" }
end

Conformance::Group.define "conversions from integers" do
  floats_and_integers.each do |to, from|
    spellings("cvt.{rn,rz,rm,rp}.#{to}.#{from}").each { |opcode| op opcode, to, from }
  end
  %w[f16 f32 f64].each { |to| op "cvt.rn.sat.#{to}.s32", to, "s32" }
end

Conformance::Group.define "conversions to integers" do
  floats_and_integers.each do |from, to|
    spellings("cvt.{rni,rzi,rmi,rpi}#{"{,.ftz}" if from == "f32"}.#{to}.#{from}").each { |opcode| op opcode, to, from }
  end
  %w[s8 u16 s32].each { |to| op "cvt.rzi.sat.#{to}.f32", to, "f32" }
end

Conformance::Group.define "conversions between floats" do
  rounding = "{.rn,.rz,.rm,.rp}"
  whole = "{,.rni,.rzi,.rmi,.rpi}"
  ["#{whole}{,.ftz}{,.sat}.f32.f32", "#{whole}{,.sat}.f64.f64", "#{whole}{,.sat}.f16.f16", "#{whole}.bf16.bf16",
   "{,.ftz}{,.sat}.{f64.f32,f32.f16}", "{,.sat}.f64.f16", "{,.ftz}.f32.bf16", ".f64.bf16",
   "#{rounding}{,.ftz}{,.sat}.{f32.f64,f16.f32}", "#{rounding}{,.sat}.f16.f64", "#{rounding}{,.ftz}.bf16.f32",
   "#{rounding}.{bf16.f64,bf16.f16,f16.bf16}", ".{rn,rz}{.relu,.satfinite,.relu.satfinite}.{f16,bf16}.f32",
   ".rn{,.relu}.f16x2.{e4m3x2,e5m2x2}", ".rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f16x2"].each do |pattern|
    spellings("cvt#{pattern}").each { |opcode| op opcode, *opcode.split(".").last(2) }
  end
  spellings("cvt.{rna,rna.satfinite,rn,rz,rn.relu,rz.relu}.tf32.f32").each { |opcode| op opcode, "f32", "f32" }

  # Every edge value goes through both halves.
  values = Conformance::Operands["f32"].all
  rows = values.zip(values.rotate(7)).cycle.first(values.size + (-values.size % 32))
  ["cvt.{rn,rz}{,.relu}{,.satfinite}.{f16x2,bf16x2}.f32", "cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f32"]
    .flat_map { |pattern| spellings(pattern) }.each { |opcode| op opcode, opcode.split(".")[-2], "f32", "f32", rows: }
end
