# frozen_string_literal: true

require "rbconfig"
require_relative "group"

module Cases
  # Opening an array that another process owns.
  class Interprocess < Group
    # It ends with this process, which closes its input.
    OWNER = <<~RUBY
      SGC::CU::CUDevice.get(0).select
      puts SGC::CU::CUDeviceArray.fill(:uint8, Integer(ARGV.first), 7, memory: :shareable).share
      $stdout.flush
      $stdin.read
    RUBY

    def open_shared
      token = kept(:token) { kept(:owner) { start_owner }.readline }
      @total = Array.new(count) { time_opening(token) }.sum
    end

    private

    def start_owner
      lib = File.expand_path("../../lib", __dir__)
      IO.popen([RbConfig.ruby, "-I#{lib}", "-rsgc/cuda", "-e", OWNER, size.to_s], "r+")
    end

    # A second copy would show in the free memory.
    def time_opening(token)
      free = CUMemory.mem_info[:free]
      started = now
      array = CUDeviceArray.open(token)
      (now - started).tap do
        expect(CUMemory.mem_info[:free], free, within: size / 8)
        expect(array.last, 7)
        array.free
      end
    end
  end
end
