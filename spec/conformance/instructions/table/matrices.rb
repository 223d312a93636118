# frozen_string_literal: true

# Puts registers in the tile from an offset on: first each lane's first, then each lane's second, and so on.
spread = lambda do |registers, offset = 0, bytes = 4|
  stores = registers.keys.each_with_index.map do |name, index|
    "st.shared.b#{8 * bytes} [t+#{offset + (32 * bytes * index)}], #{name}; "
  end
  "mad.lo.u32 t, lane, #{bytes}, tile; #{stores.join}bar.sync 0; "
end
gather = lambda do |registers, bytes = 4|
  loads = registers.keys.each_with_index.map do |name, index|
    "ld.shared.b#{8 * bytes} #{name}, [t+#{32 * bytes * index}]"
  end
  "; bar.sync 0; mad.lo.u32 t, lane, #{bytes}, tile; #{loads.join("; ")}"
end
# The kind of register that holds a matrix's elements, and their width.
elements = {
  "f16" => ["small f16x2", 16], "bf16" => ["small bf16x2", 16], "tf32" => ["small f32", 32], "f32" => ["small f32", 32],
  "f64" => ["small f64", 64], "e4m3" => ["small e4m3x4", 8], "e5m2" => ["small e5m2x4", 8], "s32" => ["s32", 32],
  "s8" => ["b32", 8], "u8" => ["b32", 8], "s4" => ["b32", 4], "u4" => ["b32", 4], "b1" => ["b32", 1]
}
# A lane's share of a matrix.
fragment = lambda do |prefix, count, type|
  kind, width = elements.fetch(type)
  Array.new(count * width / 32 / [width, 32].max) { |index| [:"#{prefix}#{index}", kind] }.to_h
end

Conformance::Group.define "mma" do
  ["m16n8k{8,16}.row.col.{f16.f16.f16.f16,f32.f16.f16.f32,f32.bf16.bf16.f32}", "m16n8k{4,8}.row.col.f32.tf32.tf32.f32",
   "{m8n8k4,m16n8k4,m16n8k8,m16n8k16}.row.col.f64.f64.f64.f64", "m16n8k32.row.col.f32.{e4m3,e5m2}.{e4m3,e5m2}.f32",
   "{m8n8k16,m16n8k16,m16n8k32}.row.col{,.satfinite}.s32.{s8.s8,u8.s8,u8.u8}.s32",
   "{m8n8k32,m16n8k32,m16n8k64}.row.col.s32.{s4.s4,s4.u4}.s32",
   "{m8n8k128,m16n8k128,m16n8k256}.row.col.s32.b1.b1.s32.and.popc"].flat_map { spellings(_1) }.each do |variant|
    m, n, k = variant.scan(/\d+/).map(&:to_i)
    types = variant.split(".").select { |word| elements.key?(word) }
    d, a, b, c = %i[d a b c].zip([m * n, m * k, k * n, m * n], types).map { |part| fragment.call(*part) }
    form "mma.sync.aligned.#{variant} #{[d, a, b, c].map { vector(_1) }.join(", ")}", d, a.merge(b, c)
  end

  # Lanes name the rows in a scrambled order.
  row = "mul.lo.u32 u, lane, 5; and.b32 u, u, 31; mad.lo.u32 u, u, 16, tile; "
  words = registers(:a, 4, "b32")
  numbered = Array.new(32) { |lane| Array.new(4) { |index| (((index * 32) + lane) * 0x20002) + 0x10000 } }
  [1, 2, 4].product(["", ".trans"]).each do |count, trans|
    variant = "sync.aligned.m8n8.x#{count}#{trans}.shared.b16"
    results = registers(:d, count, "b32")
    form "#{spread.call(words)}#{row}ldmatrix.#{variant} #{vector(results)}, [u]", results, words,
         name: "ldmatrix.#{variant}", rows: numbered
    results = registers(:d, 4, "b32")
    stored = vector(words.first(count).to_h)
    form "#{spread.call(words)}#{row}stmatrix.#{variant} [u], #{stored}#{gather.call(results)}",
         results, words, name: "stmatrix.#{variant}", rows: numbered
  end
  form "movmatrix.sync.aligned.m8n8.trans.b16 d, a0", { d: "b32" }, words, rows: numbered
end

Conformance::Group.define "wmma" do
  shapes = %w[m16n16k16 m32n8k16 m8n32k16]
  products = shapes.product([%w[f16 f16], %w[f16 f32], %w[bf16 f32], %w[s8 s32], %w[u8 s32]]).map(&:flatten) +
             [%w[m16n16k8 tf32 f32], %w[m8n8k4 f64 f64]]
  seen = {}

  products.each do |shape, type, sum|
    m, n, k = shape.scan(/\d+/).map(&:to_i)
    bytes = type == "f64" ? 8 : 4
    parts = { a: [m, k, type, 0], b: [k, n, type, 1024], c: [m, n, sum, 2048] }
    # The matrices as they lie in memory, and as `wmma.load` gives them. A half operand always takes eight registers.
    stored = parts.to_h { |part, (rows, columns, kind)| [part, fragment.call(part, rows * columns, kind)] }
    held = parts.to_h do |part, (rows, columns, kind)|
      [part, fragment.call("f#{part}", kind == "f16" && part != :c ? 512 : rows * columns, kind)]
    end
    load = lambda do |part, layout|
      rows, columns, kind, offset = parts[part]
      "#{spread.call(stored[part], offset, bytes)}add.u32 u, tile, #{offset}; wmma.load.#{part}.sync.aligned." \
        "#{layout}.#{shape}.shared.#{kind} #{vector(held[part])}, [u], #{layout == "row" ? columns : rows}"
    end

    parts.keys.product(%w[row col]).each do |part, layout|
      name = "wmma.load.#{part}.#{layout}.#{shape}.#{parts[part][2]}"
      seen[name] ||= form(load.call(part, layout), held[part], stored[part], name:)
    end
    results = fragment.call(:d, m * n, sum)
    { "row" => n, "col" => m }.each do |layout, stride|
      name = "wmma.store.d.sync.aligned.#{layout}.#{shape}.shared.#{sum}"
      ptx = "#{name} [tile], #{vector(stored[:c])}, #{stride}#{gather.call(results, bytes)}"
      seen[name] ||= form(ptx, results, stored[:c], name:)
    end
    %w[row col].product(%w[row col]).each do |first, second|
      name = "wmma.mma.sync.aligned.#{first}.#{second}.#{shape}.#{sum}#{".#{type}.#{type}" unless type == "f16"}.#{sum}"
      declared = held.values.flat_map(&:keys).map { |register| ".reg .b#{8 * bytes} #{register}; " }.join
      loads = [load.call(:a, first), load.call(:b, second), load.call(:c, "row")].join("; ")
      form "#{declared}#{loads}; #{name} #{[results, *held.values].map { vector(_1) }.join(", ")}",
           results, stored.values.reduce(:merge), name:
    end
  end
end
