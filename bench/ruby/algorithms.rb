# frozen_string_literal: true

require "open3"
require "tmpdir"
require_relative "group"

module Cases
  # Blocks over whole arrays. cpp/algorithms.cu and the Python peers do the same work.
  class Algorithms < Group
    UNIT = (0.0...1.0)
    KEYS = 1_000_000
    CHILD = [RbConfig.ruby, "-I", File.expand_path("../../lib", __dir__), "-rsgc/cuda", "-e"].freeze

    def run(...) = stream.with { super }

    def block_map
      x, y, out = arrays
      repeat { x.gpu.zip(y).map { |a, b| (Math.sqrt((a * a) + (b * b)) * 0.5) + 1 }.into(out) }
      expect(out.last, (Math.hypot(x.last, y.last) * 0.5) + 1, within: 1e-6)
    end

    def block_sum
      x, = arrays
      expect_share(repeat { x.gpu.sum }, 0.5)
    end

    def block_fused_sum
      x, = arrays
      expect_share(repeat { x.gpu.select { _1 > 0.5 }.map { _1 * _1 }.sum }, 7 / 24.0)
    end

    def block_select
      x, _, out = arrays
      expect_share(repeat { x.gpu.select { _1 > 0.5 }.into(out) }.size, 0.5)
    end

    def block_running_sum
      x, _, out = arrays
      expect_share(repeat { x.gpu.running_sum.into(out) }.last, 0.5)
    end

    def block_sort
      x, _, out = arrays
      expect_share(repeat { x.gpu.sort.into(out) }[size / 4] * size, 0.25)
    end

    def block_largest
      x, = arrays
      expect(repeat { x.gpu.max(100) }.last, 1 - (100.0 / size), within: (60.0 / size) + 1e-7)
    end

    def block_sum_by_key = sum_by_key(KEYS, KEYS)

    def block_sum_by_ten_keys = sum_by_key(10, 10)

    def block_sum_by_ten_of_many_keys = sum_by_key(10, KEYS)

    def block_small = small(true)

    def block_small_queued = small(false)

    def block_first_run = first_run { nil }

    # Another process has compiled the block, so this one holds nothing of it.
    def block_cached_run
      first_run do |code|
        setup = "SGC::CU::CUDevice.get(0).select; x, y, out = Array.new(3) { SGC::CU::CUDeviceArray.zeros(:float, 8) }"
        output, status = Open3.capture2e(*CHILD, "#{setup}; eval(ARGV.first, binding, 'block.rb')", code)
        raise output unless status.success?
      end
    end

    private

    def arrays
      kept(:arrays) { Array.new(3) { CUDeviceArray.random(:float, size, UNIT) } }.tap { |*, out| out[-1] = 0 }
    end

    def repeat
      result = nil
      clock { |left| result = yield while (left -= 1) >= 0 }
      result
    end

    # Within six standard deviations of a mean of numbers below 1.
    def expect_share(total, share) = expect(total.fdiv(size), share, within: 3 / Math.sqrt(size))

    def sum_by_key(used, room)
      x, = arrays
      keys = kept([:keys, used]) { CUDeviceArray.random(:int, size, 0...used) }
      sums = nil
      repeat { sums&.free || (sums = keys.gpu.zip(x).sum_by_key(room)) }
      expect_share(sums.to_a.sum, 0.5)
      sums.free
    end

    def small(wait)
      x, _, out = arrays
      clock { |left| x.gpu.map { (_1 * 2) + 1 }.into(out, wait:) while (left -= 1) >= 0 }
      expect(out.last, (x.last * 2) + 1, within: 1e-6)
    end

    # A number in the source makes it a block that nothing has seen.
    def first_run
      x, y, out = arrays
      addend = rand + 1
      code = "x.gpu.zip(y).map { |a, b| Math.sqrt(a * a + b * b) * 0.5 + #{addend} }.into(out)"
      with_empty_cache do
        yield code
        clock { binding.eval(code, "block.rb") } # rubocop:disable Security/Eval
      end
      expect(out.last, (Math.hypot(x.last, y.last) * 0.5) + addend, within: 1e-6)
    end

    def with_empty_cache
      usual = ENV.fetch("SGC_CUDA_CACHE_DIR", nil)
      Dir.mktmpdir { |folder| (ENV["SGC_CUDA_CACHE_DIR"] = folder) && yield }
    ensure
      ENV["SGC_CUDA_CACHE_DIR"] = usual
    end
  end
end
