# frozen_string_literal: true

require_relative "machine"

module Server
  # The rare Requests: those that fill the driver's queue, wait for every kernel, or keep the host at work for long.
  module HeavyRequests
    include SGC::CU

    private

    # More launches than the driver's queue holds, behind one that outlasts the longest stall allowed.
    def burst
      array = filled
      added = add(array, 1, after: 0.06) + 2000.times.sum { add(array, 1) }
      expect_all(array, @token + added)
    end

    def pinned
      buffer = step("Buffer.new") { Buffer.new(:int, MIB / 2, pinned: true) }
      array = step("fill") { CUDeviceArray.fill(:int, buffer.size, @token) }
      added = add(array[-1..], 1, after: 0.03)
      step("read") { array.read(into: buffer) }
      expect(step("Buffer#[]") { [buffer.first, buffer.last] }, [@token, @token + added])
    end

    def plain_memory
      pointer = step("malloc") { CUDevice.malloc(@largest) }
      expect_all(step("fill") { CUDeviceArray.view(pointer, :int, 64).fill(@token) }, @token)
      step("free") { pointer.free }
    end

    def host_fill
      buffer = step("Buffer.new") { Buffer.new(:int, 12 * MIB) }
      step("Buffer#fill") { buffer.fill(@token) }
      expect([buffer.first, buffer.last], [@token, @token])
      step("free") { buffer.free }
    end
  end
end
