# frozen_string_literal: true

require_relative "group"

module Cases
  # Copies between the host and the device, on the default stream. Each changes a byte first, and looks for it after.
  class Transfers < Group
    Particle = CUStruct.define(:Particle, position: [:float, 3], mass: :float, id: :int64)

    def upload(type = :uint8)
      device, host = mirrored
      elements = CUDeviceArray.view(device, type, device.nbytes / Buffer.element_size(type))
      flip(host)
      clock do |left|
        elements.write(host) while (left -= 1) >= 0
        CUContext.synchronize
      end
      expect(device.last, host.getbyte(-1))
    end

    def upload_structs = upload(Particle)

    def upload_after_blocking_stream
      device, host = mirrored
      kept(:had_blocking_stream) do
        CUStream.create do |blocking|
          device.write(host, stream: blocking)
          blocking.synchronize
        end
        true
      end
      upload
    end

    def download
      device, host = mirrored
      flip(host)
      clock do |left|
        device.read(into: host) while (left -= 1) >= 0
        CUContext.synchronize
      end
      expect(host.getbyte(-1), device.last)
    end

    def download_new
      device, = mirrored
      strings = []
      clock { |left| strings << device.to_binary while (left -= 1) >= 0 }
      expect(strings.last.getbyte(-1), device.last)
      strings.each(&:clear)
    end

    def upload_pinned
      pinned_copy { |device, host, bytes, left| CUMemory.memcpy_htod(device, host, bytes) while (left -= 1) >= 0 }
    end

    def download_pinned
      pinned_copy { |device, host, bytes, left| CUMemory.memcpy_dtoh(host, device, bytes) while (left -= 1) >= 0 }
    end

    def from = convert_up { |numbers| CUDeviceArray.from(:float, numbers) }

    def pack = convert_up { |numbers| CUDeviceArray.from(:float, numbers.pack("f*")) }

    def to_floats = convert_down(&:to_a)

    def unpack = convert_down { |array| array.to_binary.unpack("f*") }

    private

    def mirrored
      kept(:mirrored) do
        piece = [size, 1 << 20].min
        host = (Random.bytes(piece) * size.fdiv(piece).ceil).byteslice(0, size).b
        [CUDeviceArray.from(:uint8, host), host]
      end
    end

    def flip(string) = string.setbyte(-1, string.getbyte(-1) ^ 0xff)

    def pinned_copy
      device, string = mirrored
      host = kept(:pinned) { Buffer.from(:uint8, string, pinned: true) }
      host[size - 1] = device.last ^ 0xff
      clock { |left| yield device, host, size, left }
      expect(host.last, device.last)
    end

    def numbers = kept(:numbers) { Array.new(size) { rand } }

    # A conversion takes milliseconds, so a block call for each does not show.
    def convert_up
      source = numbers
      arrays = nil
      GC.start
      clock { |left| arrays = Array.new(left) { yield source }.tap { CUContext.synchronize } }
      expect(arrays.last.last, source.last, within: 1e-6)
      arrays.each(&:free)
    end

    def convert_down
      array = kept(:floats) { CUDeviceArray.from(:float, numbers) }
      results = nil
      GC.start
      clock { |left| results = Array.new(left) { yield array } }
      expect(results.last.last, numbers.last, within: 1e-6)
    end
  end
end
