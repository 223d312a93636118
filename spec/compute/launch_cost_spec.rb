# frozen_string_literal: true

# The simulated driver is part of the extension and allocates for itself, so only the real one can show this.
RSpec.describe "A launch", :gpu do
  def with_malloc_counter
    Dir.mktmpdir do |folder|
      source = File.expand_path("../support/scripts/count_mallocs.c", __dir__)
      skip "there is no C compiler" unless system("cc", "-shared", "-fPIC", source, "-o", "#{folder}/counter.so")
      skip "Fiddle cannot be loaded" unless ruby("-rfiddle", "-e", "").status.success?
      yield "LD_PRELOAD" => "#{folder}/counter.so"
    end
  end

  it "allocates nothing on the Rust heap, whether or not it is like the last one" do
    *launches, arrays = with_malloc_counter { |env| output_of(<<~RUBY, env:).split.map(&:to_i) }
      require "fiddle"
      def preloaded(name, *sizes) = Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], sizes.map { Fiddle::TYPE_SIZE_T },
                                                         Fiddle::TYPE_SIZE_T).call(*sizes)
      def mallocs(&)
        100.times(&)
        before = preloaded("counted_mallocs")
        100.times(&)
        preloaded("counted_mallocs") - before
      end
      CUDevice.get(0).select
      saxpy = CUModule.load(#{fixture("kernels.ptx").dump}).function("saxpy")
      x, y = Array.new(2) { CUDeviceArray.zeros(:float, 4) }
      factor = CUScalar.new(:float, 2)
      preloaded("watch_mallocs", *File.read("/proc/self/maps").match(/^(\\h+)-(\\h+) r-x.*sgc_cuda\\.so/).captures.map(&:hex))
      GC.disable
      puts mallocs { saxpy.launch_kernel(1, 1, 1, 4, 1, 1, 0, nil, [2, x, y, 4]) },
           mallocs { |index| saxpy.call(index, *[x, y].rotate(index), 4, threads: index + 1) },
           mallocs { saxpy.call(factor, x, y, 4, grid: [1, 1], block: 4) },
           mallocs { CUDeviceArray.new(:float, 4) }
    RUBY

    expect(launches).to eq([0, 0, 0])
    expect(arrays).to be >= 100
  end
end
