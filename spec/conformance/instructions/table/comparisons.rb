# frozen_string_literal: true

ordered = "eq,ne,lt,le,gt,ge"
tests = "{#{ordered},equ,neu,ltu,leu,gtu,geu,num,nan}"

Conformance::Group.define "comparisons" do
  ["{eq,ne}.b{16,32,64}", "{#{ordered}}.{s,u}{16,32,64}", "{lo,ls,hi,hs}.u{16,32,64}",
   "#{tests}.{f16,ftz.f16,bf16,f32,ftz.f32,f64}"].each do |pattern|
    spellings("setp.#{pattern}").each { |opcode| op opcode, "pred", *[opcode[/\w+\z/]] * 2 }
  end
  spellings("setp.#{tests}.{f16x2,ftz.f16x2,bf16x2}").each do |opcode|
    form "#{opcode} d|e, a, b", { d: "pred", e: "pred" }, { a: opcode[/\w+\z/], b: opcode[/\w+\z/] }
  end
  %w[and or xor].product(%w[s32 f32], %w[c !c]).each do |logic, type, third|
    form "setp.lt.#{logic}.#{type} d|e, a, b, #{third}", { d: "pred", e: "pred" }, { a: type, b: type, c: "pred" }
    form "set.ge.#{logic}.u32.#{type} d, a, b, #{third}", { d: "u32" }, { a: type, b: type, c: "pred" }
  end

  ["{eq,lt,ge}.{u32,s32,f32}.{s16,u16,s32,u32,s64,u64}", "#{tests}.{u32,f32}.{f32,f64}", "{eq,gtu}.ftz.{s32,f32}.f32",
   "#{tests}.{f16.f16,f16x2.f16x2,u32.f16x2,bf16x2.bf16x2,u32.bf16x2}",
   "{eq,ltu}.{u16.f16,s32.f16,u16.bf16,u32.bf16,f16.f32,bf16.f32,bf16.f16,ftz.f16.f16}"].each do |pattern|
    spellings("set.#{pattern}").each { |opcode| op opcode, *opcode.split(".").values_at(-2, -1, -1) }
  end
  spellings("testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}").each do |opcode|
    op opcode, "pred", opcode[/\w+\z/]
  end

  %w[b16 u16 s32 b32 s64 f32 f64].each { |type| op "selp.#{type}", type, type, type, "pred" }
  spellings("slct.{b16,s32,f32,u64,f64}.s32").concat(spellings("slct{,.ftz}.{u32,f64}.f32")).each do |opcode|
    op opcode, *opcode.split(".").values_at(-2, -2, -2, -1)
  end
  form "mov.b32 d, a; @c add.s32 d, d, 1; @!c mov.b32 d, b", { d: "b32" }, { a: "b32", b: "b32", c: "pred" }
end
