# frozen_string_literal: true

Conformance::Group.define "warps" do
  random = Random.new(32)
  warps = ->(*rules) { rules.flat_map { |rule| Array.new(32) { |lane| [rule.call(lane)] } } }
  votes = warps.call(->(_) { 0 }, ->(_) { 1 }, ->(lane) { lane / 31 }, ->(lane) { lane / 16 }, ->(lane) { lane % 2 },
                     *[->(_) { random.rand(2) }] * 3)
  keys = warps.call(->(_) { 7 }, :itself.to_proc, ->(lane) { lane / 16 }, ->(lane) { (lane % 3) << 32 },
                    *[->(_) { random.rand(5) }] * 3)
  # Who takes part: everyone, each half by itself, or a scattered few while the rest keep what they had.
  teams = {
    "the whole warp" => "mov.b32 u, -1; ",
    "each half" => "setp.lt.u32 p, lane, 16; selp.b32 u, 0xffff, 0xffff0000, p; ",
    "some lanes" => "mov.b32 u, 0x9c3a51e6; shr.b32 t, u, lane; and.b32 t, t, 1; setp.ne.b32 p, t, 0; @p "
  }
  together = lambda do |ptx, outputs, inputs, **options|
    cleared = outputs.map { |name, kind| kind == "pred" ? "setp.ne.u32 #{name}, 0, 0; " : "mov.b32 #{name}, 99; " }.join
    teams.each { |team, setup| form cleared + setup + ptx, outputs, inputs, name: "#{ptx} in #{team}", **options }
  end

  %w[a !a].each do |vote|
    %w[all any uni].each do |mode|
      together.call("vote.sync.#{mode}.pred d, #{vote}, u", { d: "pred" }, { a: "pred" }, rows: votes)
    end
    together.call("vote.sync.ballot.b32 d, #{vote}, u", { d: "b32" }, { a: "pred" }, rows: votes)
    form "bar.red.popc.u32 d, 0, #{vote}", { d: "u32" }, { a: "pred" }, rows: votes
    %w[and or].each do |logic|
      form "barrier.red.#{logic}.pred d, 1, 32, #{vote}", { d: "pred" }, { a: "pred" }, rows: votes
    end
  end
  %w[b32 b64].each do |type|
    together.call("match.any.sync.#{type} d, a, u", { d: "b32" }, { a: type }, rows: keys)
    together.call("match.all.sync.#{type} d|e, a, u", { d: "b32", e: "pred" }, { a: type }, rows: keys)
  end
  spellings("redux.sync.{add.s32,add.u32,min.s32,min.u32,max.s32,max.u32,and.b32,or.b32,xor.b32}").each do |opcode|
    together.call("#{opcode} d, a, u", { d: "b32" }, { a: opcode.end_with?("b32") ? "sparse" : "b32" })
  end

  results = { d: "b32", e: "pred" }
  rows = Array.new(256) { |index| [index + 1000, index < 128 ? [0, 1, 5, 16][index / 32] : random.rand(70)] }
  %w[up down bfly idx].each do |mode|
    [32, 16, 8, 2, 1].each do |width|
      limits = ((32 - width) << 8) | (mode == "up" ? 0 : 31)
      form "shfl.sync.#{mode}.b32 d|e, a, b, #{limits}, -1", results, { a: "b32", b: "b32" }, rows:
    end
    form "shfl.sync.#{mode}.b32 d|e, a, b, 11, -1", results, { a: "b32", b: "b32" }, rows: rows
    form "#{teams["each half"]}shfl.sync.#{mode}.b32 d|e, a, 3, #{mode == "up" ? 0x1000 : 0x101f}, u", results,
         { a: "b32" }
  end
  form "shfl.sync.bfly.b32 a, a, 1, 31, -1; mov.b32 d, a", { d: "b32" }, { a: "b32" }

  %w[laneid lanemask_eq lanemask_le lanemask_lt lanemask_ge lanemask_gt ntid.x nctaid.x tid.z].each do |name|
    form "mov.u32 d, %#{name}", { d: "b32" }, { a: "pred" }
  end
  form "activemask.b32 d", { d: "b32" }, { a: "pred" }
  form "elect.sync d|e, -1", results, { a: "pred" }
end
