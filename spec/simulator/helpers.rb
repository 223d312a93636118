# frozen_string_literal: true

# Short ways to run a kernel and see its result.
module KernelHelpers
  HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"

  # The one kernel of this source, which is named `k`.
  def compile(source, **options) = CUModule.compile(source, **options).function("k")

  # A kernel `k(out)` with this body, after these declarations. The body's first line is line 5.
  def assemble(body, before: "")
    registers = ".reg .pred p; .reg .b32 a, b; .reg .b64 x, y; ld.param.u64 x, [out];"
    CUModule.load_data("#{HEADER}#{before.tr("\n",
                                             " ")} .entry k(.param .u64 out) { #{registers}\n#{body}\n}").function("k")
  end

  # Launches with a zeroed array before the other arguments, and gives its contents.
  def result_of(kernel, size, *arguments, type: :int, **shape)
    out = CUDeviceArray.zeros(type, size)
    kernel.call(out, *arguments, **{ grid: 1, block: size }.merge(shape))
    out.to_a
  end

  # Runs the block as a check where there is one.
  def checked(&) = SGC::CU.simulated? ? CUSimulator.check(&) : yield
end
