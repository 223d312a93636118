# frozen_string_literal: true

# What sets up an address in each state space, and the register that then holds it.
spaces = {
  ".global" => ["", "cell"],
  ".shared" => ["mad.lo.u32 u, lane, 16, tile; ", "u"],
  "" => ["mad.lo.u32 u, lane, 16, tile; cvt.u64.u32 w, u; cvta.shared.u64 w, w; ", "w"]
}

Conformance::Group.define "atomics" do
  verbs = ["add.{u32,s32,u64,f32,f64}", "add.noftz.{f16,bf16}{,x2}", "{min,max}.{s,u}{32,64}", "{inc,dec}.u32",
           "{and,or,xor,exch}.b{32,64}", "cas.b{16,32,64}"].flat_map { |pattern| spellings(pattern) }
  spaces.to_a.product(verbs).each do |(space, (setup, at)), verb|
    type = verb[/\w+\z/]
    bits = Conformance::Operands[type].register
    inputs = (verb.start_with?("cas") ? %i[a b c] : %i[a b]).to_h { |name| [name, type] }
    around = ->(ptx) { "#{setup}st#{space}#{bits} [#{at}], a; #{ptx}; ld#{space}#{bits} after, [#{at}]" }
    atom = "atom#{space}.#{verb} d, [#{at}], #{inputs.keys.drop(1).join(", ")}"
    form around.call(atom), { d: type, after: type }, inputs, name: "#{atom} on a"
    next if space.empty? || verb.start_with?("cas", "exch")

    red = "red#{space}.#{verb} [#{at}], b"
    form around.call(red), { after: type }, inputs, name: "#{red} on a"
  end

  spellings("atom.{relaxed,acquire,release,acq_rel}.{cta,gpu,sys}.global.add.u32").each do |opcode|
    form "st.global.b32 [cell], 7; #{opcode} t, [cell], a; ld.global.b32 d, [cell]", { d: "u32" }, { a: "u32" }
  end
  form "st.global.v2.f32 [cell], {a, b}; atom.global.add.v2.f32 {t, u}, [cell], {b, b}; " \
       "ld.global.v2.f32 {d, e}, [cell]",
       { d: "f32", e: "f32" }, { a: "f32", b: "f32" }
  # The whole warp on one word, where the order does not matter.
  %w[add.u32 min.s32 max.u32 and.b32 or.b32 xor.b32].each do |verb|
    form "setp.eq.u32 p, lane, 0; @p st.shared.b32 [tile], a; bar.sync 0; atom.shared.#{verb} t, [tile], a; " \
         "bar.sync 0; ld.shared.b32 d, [tile]", { d: "b32" }, { a: verb.end_with?("b32") ? "sparse" : "b32" }
  end
end

Conformance::Group.define "loads and stores" do
  spaces.each do |space, (setup, at)|
    filled = "#{setup}st#{space}.v2.b64 [#{at}], {a, b}; "
    inputs = { a: "b64", b: "b64" }
    spellings("{s,u,b}{8,16,32}").product(%w[b32 b64]).each do |type, register|
      form "#{filled}ld#{space}.#{type} d, [#{at}+4]", { d: register }, inputs,
           name: "ld#{space}.#{type} into #{register}, from byte 4 of a"
    end
    %w[u8 u16 u32].each do |type|
      form "#{filled}st#{space}.#{type} [#{at}+4], b; ld#{space}.b64 d, [#{at}]", { d: "b64" }, inputs
    end
    { "v2.s8" => "b16", "v4.u8" => "b16", "v4.s16" => "b32", "v2.f32" => "b32", "v4.b32" => "b32" }.each do |type, kind|
      results = registers(:d, type[1].to_i, kind)
      form "#{filled}ld#{space}.#{type} #{vector(results)}, [#{at}]", results, inputs
    end
  end
  form "cvt.u64.u32 row, tile; cvta.shared.u64 row, row; cvta.global.u64 w, cell; selp.b64 w, w, row, a; " \
       "isspacep.global d, w; isspacep.shared e, w; isspacep.local f, w",
       { d: "pred", e: "pred", f: "pred" }, { a: "pred" }
  spellings("ld.{global.nc,global.ca,global.cg,global.cs,global.lu,global.cv,volatile.global,relaxed.gpu.global," \
            "acquire.sys.global,global.nc.L1::no_allocate.L2::128B}.u32").push("ldu.global.u32").each do |opcode|
    # All of a warp read its first row, as `ldu` requires.
    form "mul.wide.u32 w, lane, 8; sub.u64 w, source, w; #{opcode} d, [w+4]", { d: "b32" }, { a: "b64" }
  end
  ["ca 4", "ca 8", "ca 16", "cg 16", "ca 8, 3", "cg 16, 0", "cg 16, 9", "ca 16, p"].each do |variant|
    cache, sizes = variant.split(" ", 2)
    form "mad.lo.u32 u, lane, 16, tile; st.shared.v2.b64 [u], {b, a}; and.b32 t, lane, 1; setp.eq.b32 p, t, 0; " \
         "cp.async.#{cache}.shared.global [u], [source], #{sizes}; cp.async.commit_group; cp.async.wait_group 0; " \
         "ld.shared.v2.b64 {d, e}, [u]", { d: "b64", e: "b64" }, { a: "b64", b: "b64" }
  end
end
