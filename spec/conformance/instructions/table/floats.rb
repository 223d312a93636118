# frozen_string_literal: true

rounding = "{.rn,.rz,.rm,.rp}"

Conformance::Group.define "single precision" do
  ops "{add,sub,mul}{,.rn,.rz,.rm,.rp}{,.ftz}{,.sat}.f32", 2
  ops "fma#{rounding}{,.ftz}{,.sat}.f32", 3
  ops "mad#{rounding}.f32", 3
  ops "div#{rounding}{,.ftz}.f32", 2
  ops "{rcp,sqrt}#{rounding}{,.ftz}.f32", 1
  ops "{abs,neg}{,.ftz}.f32", 1
  ops "{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.f32", 2
  ops "copysign.f32", 2
  ["add.rn.f32 d, a, 0f3F800001", "mul.rn.f32 d, a, 0.1", "sub.rn.f32 d, -1.5e3, a"].each do |ptx|
    form ptx, { d: "f32" }, { a: "f32" }
  end
  # What is left of a product shows whether it was rounded once.
  form "mul.rn.f32 t, a, b; neg.f32 t, t; fma.rn.f32 d, a, b, t", { d: "f32" }, { a: "f32", b: "f32" }
end

Conformance::Group.define "double precision" do
  ops "{add,sub,mul}{,.rn,.rz,.rm,.rp}.f64", 2
  ops "{fma,mad}#{rounding}.f64", 3
  ops "div#{rounding}.f64", 2
  ops "{rcp,sqrt}#{rounding}.f64", 1
  ops "{abs,neg}.f64", 1
  ops "{min,max,copysign}.f64", 2
  ["add.rn.f64 d, a, 0d3FF0000000000001", "mul.rn.f64 d, a, 0.1"].each { |ptx| form ptx, { d: "f64" }, { a: "f64" } }
end

Conformance::Group.define "half precision" do
  ops "{add,sub,mul}{,.rn}.{f16,bf16}{,x2}", 2
  ops "{add,sub,mul}{.ftz,.sat,.ftz.sat}.f16{,x2}", 2
  ops "fma.rn{,.ftz}{,.sat,.relu}.f16{,x2}", 3
  ops "fma.rn{,.relu}.bf16{,x2}", 3
  ops "{abs,neg}{.f16,.ftz.f16,.bf16}{,x2}", 1
  ops "{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.f16{,x2}", 2
  ops "{min,max}{,.NaN}{,.xorsign.abs}.bf16{,x2}", 2
end

Conformance::Group.define "approximations" do
  within = ->(**error) { { tolerance: Conformance::Tolerance.new(**error) } }

  ops "rcp.approx{,.ftz}.f32", 1, **within.call(ulps: 1)
  ops "div.{approx,full}{,.ftz}.f32", 2, **within.call(ulps: 2)
  ops "sqrt.approx{,.ftz}.f32", 1, **within.call(relative: 2**-23.0)
  ops "rsqrt.approx{,.ftz}.f32", 1, **within.call(relative: 2**-22.9)
  ops "ex2.approx{,.ftz}.f32", 1, **within.call(ulps: 2)
  ops "lg2.approx{,.ftz}.f32", 1, **within.call(absolute: 2**-22.0, relative: 2**-22.0)
  spellings("{sin,cos}.approx{,.ftz}.f32").each do |opcode|
    op opcode, "f32", "angle", **within.call(absolute: 2**-20.5)
  end
  ops "tanh.approx.f32", 1, **within.call(relative: 2**-11.0)
  ops "tanh.approx.f16{,x2}", 1, **within.call(absolute: 2**-10.987)
  ops "tanh.approx.bf16{,x2}", 1, **within.call(absolute: 2**-8.0)
  ops "ex2.approx.f16{,x2}", 1, **within.call(relative: 2**-9.9)
  ops "ex2.approx.ftz.bf16{,x2}", 1, **within.call(relative: 2**-7.0)
  # The manual gives no figure for these. The first two read and write only a double's upper word: 20 bits of fraction.
  ops "{rcp,rsqrt}.approx.ftz.f64", 1, **within.call(relative: 2**-19.0)
  ops "rsqrt.approx.f64", 1, **within.call(ulps: 2)
end
