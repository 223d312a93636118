# frozen_string_literal: true

require_relative "operand"

module Conformance
  # One instruction, or a few that belong together, and the cases to try. Each case is a thread, and each block a warp.
  #
  # Besides its operands the PTX may use `lane`, the scratch registers `t`, `u` (32 bits), `w` (64) and `p`, the address
  # `cell` of 16 global bytes that are the thread's own, and the address `tile` of 4 KiB of shared memory.
  class Form
    WARP = 32
    # How many edge values of each operand are combined, by the number of operands.
    COMBINED = { 1 => 1000, 2 => 20, 3 => 8, 4 => 4 }.freeze

    attr_reader :name, :inputs, :outputs, :tolerance

    # `inputs` and `outputs` give the kind of each register by its name.
    def initialize(ptx, outputs, inputs, name: ptx, rows: nil, tolerance: nil)
      @ptx = ptx
      @name = name
      @outputs, @inputs = [outputs, inputs].map { |kinds| kinds.transform_values { |kind| Operands[kind] } }
      @cases = rows ? Cases.new(rows) : Cases.for(inputs.values)
      @tolerance = tolerance
    end

    def rows = @cases.rows

    # Changes with the operands, so that answers to other questions are never compared.
    def checksum = @cases.checksum

    def entry(symbol) = <<~PTX
      .visible .entry #{symbol}(.param .u64 operands, .param .u64 results, .param .u64 cells) {
        .reg .pred p; .reg .b32 lane, t, u, tile; .reg .b64 w, row, source, target, cell;
        .shared .align 128 .b8 tile_bytes[4096];
        #{inputs.merge(outputs).map { |register, kind| ".reg #{kind.register} #{register};" }.join(" ")}
        mov.u32 lane, %tid.x; mov.u32 t, %ctaid.x; mad.lo.u32 t, t, #{WARP}, lane; cvt.u64.u32 row, t;
        #{address("source", "operands", 8 * inputs.size)}
        #{address("target", "results", 8 * outputs.size)}
        #{address("cell", "cells", 16)}
        mov.u32 tile, tile_bytes;
        #{loads}
        #{@ptx};
        #{stores}
        ret;
      }
    PTX

    # Runs every case, and gives the results packed at their own widths.
    def run(function)
      arrays = [SGC::CU::CUDeviceArray.from(:uint64, @cases.packed),
                *[outputs.size, 2].map { |slots| SGC::CU::CUDeviceArray.zeros(:uint64, slots * rows.size) }]
      function.call(*arrays, grid: rows.size / WARP, block: WARP)
      arrays[1].to_a.pack(layout)
    ensure
      arrays&.each(&:free)
    end

    def unpack(packed) = packed.unpack(layout).each_slice(outputs.size).to_a

    private

    def layout = outputs.values.map(&:directive).join * rows.size

    def address(register, parameter, stride)
      "ld.param.u64 w, [#{parameter}]; cvta.to.global.u64 w, w; mad.lo.u64 #{register}, row, #{stride}, w;"
    end

    def loads
      inputs.each_with_index.map do |(register, kind), slot|
        next "ld.global#{kind.register} #{register}, [source+#{8 * slot}];" if kind.width > 1

        "ld.global.b32 t, [source+#{8 * slot}]; setp.ne.b32 #{register}, t, 0;"
      end.join(" ")
    end

    def stores
      outputs.each_with_index.map do |(register, kind), slot|
        next "st.global#{kind.register} [target+#{8 * slot}], #{register};" if kind.width > 1

        "selp.b32 t, 1, 0, #{register}; st.global.b32 [target+#{8 * slot}], t;"
      end.join(" ")
    end
  end

  # Rows of operands, in whole warps. Forms with the same kinds of operand share them.
  class Cases
    class << self
      def for(kinds) = (@known ||= {})[kinds] ||= new(rows(kinds.map { |kind| Operands[kind] }))

      private

      def rows(operands)
        random = Random.new(operands.size)
        listed = operands.one? ? operands.first.all.zip : combinations(operands)
        drawn = (operands.size.between?(2, 4) ? 64 : 0) + (-listed.size % Form::WARP)
        listed + Array.new(listed.empty? ? Form::WARP : drawn) { operands.map { |kind| draw(kind, random) } }
      end

      def combinations(operands)
        first, *rest = operands.map { |kind| kind.edges.first(Form::COMBINED.fetch(operands.size, 0)) }
        first.product(*rest)
      end

      def draw(kind, random)
        values = random.rand(4).zero? ? kind.all : kind.ordinary
        values[random.rand(values.size)]
      end
    end

    attr_reader :rows

    def initialize(rows)
      @rows = rows
    end

    def packed = @packed ||= rows.flatten.pack("Q<*")
    def checksum = @checksum ||= Zlib.crc32(packed)
  end
end
