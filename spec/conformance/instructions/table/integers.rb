# frozen_string_literal: true

integers = "{s,u}{16,32,64}"

Conformance::Group.define "integer arithmetic" do
  ops "{add,sub,mul.lo,mul.hi,div,rem,min,max}.#{integers}", 2
  ops "{add.sat,sub.sat,min.relu,max.relu}.s32", 2
  ops "{abs,neg}.s{16,32,64}", 1
  ops "{mad.lo,mad.hi,sad}.#{integers}", 3
  ops "mul24.{lo,hi}.{s,u}32", 2
  ops "mad24.{lo,hi}.{s,u}32", 3
  ops "{mad,mad24}.hi.sat.s32", 3
  { "s16" => "s32", "u16" => "u32", "s32" => "s64", "u32" => "u64" }.each do |type, wide|
    op "mul.wide.#{type}", wide, type, type
    op "mad.wide.#{type}", wide, type, type, wide
  end
  spellings("{add.s,add.u,min.s,min.u,max.s,max.u,min.relu.s,max.relu.s}16x2").each do |opcode|
    op opcode, "b32", "b32", "b32"
  end
  ops "{dp4a,dp2a.lo,dp2a.hi}.{s,u}32.{s,u}32", 3

  ["add.s32 d, a, -1", "sub.s32 d, 010, a", "mul.lo.s32 d, a, 0x9E3779B9", "mul.hi.u32 d, a, 4294967295U",
   "div.s32 d, a, -7", "rem.u32 d, a, 0b1010", "mad.lo.s32 d, a, a, -2147483648", "max.s32 d, a, WARP_SZ"]
    .each { |ptx| form ptx, { d: "s32" }, { a: "s32" } }
  form "add.s64 d, a, -9223372036854775808", { d: "s64" }, { a: "s64" }
  form "mul.wide.s32 d, a, -3", { d: "s64" }, { a: "s32" }
  form "mul.wide.u16 d, a, -3", { d: "u32" }, { a: "u16" }
end

Conformance::Group.define "carries" do
  spellings("{s,u}{32,64}").each do |type|
    results = { d: type, e: type, f: type }
    operands = { a: type, b: type, c: type }
    %w[add sub].each do |verb|
      form "#{verb}.cc.#{type} d, a, b; #{verb}c.cc.#{type} e, c, a; #{verb}c.#{type} f, 0, 0", results, operands
    end
    [%w[lo hi], %w[hi lo]].each do |first, second|
      form "mad.#{first}.cc.#{type} d, a, b, c; madc.#{second}.cc.#{type} e, a, b, c; madc.#{first}.#{type} f, a, c, 0",
           results, operands
    end
  end
end

Conformance::Group.define "logic and shifts" do
  ops "{and,or,xor}.{pred,b16,b32,b64}", 2
  ops "not.pred", 1
  ops "{not,cnot}.b{16,32,64}", 1
  spellings("{shl.b,shr.b,shr.u,shr.s}{16,32,64}").each do |opcode|
    type = opcode[/\w+\z/]
    op opcode, type, type, "shift"
    [1, 15, 32, 70].each { |count| form "#{opcode} d, a, #{count}", { d: type }, { a: type } }
  end
  spellings("shf.{l,r}.{clamp,wrap}.b32").each { |opcode| op opcode, "b32", "b32", "b32", "shift" }
  %w[0x00 0x01 0x1a 0x40 0x69 0x80 0x96 0xca 0xe8 0xfe 0xff].each do |table|
    form "lop3.b32 d, a, b, c, #{table}", { d: "b32" }, { a: "b32", b: "b32", c: "b32" }
  end
end

Conformance::Group.define "bit fields" do
  ops "brev.b{32,64}", 1
  spellings("{popc.b,clz.b,bfind.s,bfind.u,bfind.shiftamt.s,bfind.shiftamt.u}{32,64}").each do |opcode|
    op opcode, "u32", opcode[/\w+\z/]
  end
  # The manual restricts a field's position and length to 0..255.
  spellings("{s,u}{32,64}").each { |type| op "bfe.#{type}", type, type, "field", "field" }
  %w[b32 b64].each { |type| op "bfi.#{type}", type, type, type, "field", "field" }
  spellings("bmsk.{clamp,wrap}.b32").each { |opcode| op opcode, "b32", "shift", "shift" }
  spellings("szext.{clamp,wrap}.{s,u}32").each { |opcode| op opcode, "b32", "b32", "shift" }
  spellings("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}").each { |opcode| op opcode, "b32", "b32", "b32", "b32" }
  form "and.b32 t, b, 31; rem.s32 u, c, 32; fns.b32 d, a, t, u", { d: "b32" }, { a: "b32", b: "shift", c: "s32" }

  form "mov.b64 d, {a, b}", { d: "b64" }, { a: "b32", b: "b32" }
  form "mov.b32 d, {a, b}", { d: "b32" }, { a: "b16", b: "b16" }
  form "mov.b64 d, {a, b, c, e}", { d: "b64" }, { a: "b16", b: "b16", c: "b16", e: "b16" }
  form "mov.b64 {d, e}, a", { d: "b32", e: "b32" }, { a: "b64" }
  form "mov.b64 {_, d}, a", { d: "b32" }, { a: "b64" }
  form "mov.b32 {d, e}, a", { d: "b16", e: "b16" }, { a: "b32" }
  form "mov.b64 {d0, d1, d2, d3}, a", registers(:d, 4, "b16"), { a: "b64" }
end

# What `__vaddss4` and its kin compile to.
Conformance::Group.define "packed integers" do
  %w[s32 u32].each do |type|
    patterns = ["v{add,sub,absdiff}{2,4}.#{type}.#{type}.#{type}{,.sat,.add}",
                "v{avrg,min,max}{2,4}.#{type}.#{type}.#{type}", "vset{2,4}.#{type}.#{type}.{eq,ne,lt,le,gt,ge}"]
    patterns.flat_map { |pattern| spellings(pattern) }.each do |opcode|
      form "mov.b32 t, #{opcode.end_with?(".add") ? 1000 : 0}; #{opcode} d, a, b, t", { d: "b32" },
           { a: "b32", b: "b32" }
    end
  end
end
