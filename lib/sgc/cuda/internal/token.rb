# frozen_string_literal: true

require "zlib"
require_relative "../tensor/layout"

module SGC
  module Internal
    # The text by which another process opens memory or an event. Programs store it, so version 1 must stay readable:
    #
    #   sgc-cuda.1.event.OFFER.CRC
    #   sgc-cuda.1.memory.OFFER.OFFSET.TYPE.SHAPE.STRIDES.CRC
    #
    # The offer is the extension's bytes in hexadecimal, the offset is in bytes, lists are joined by "x", and the CRC-32
    # covers all that comes before its dot.
    module Token
      VERSION = 1
      NUMBER = /0|[1-9]\d{0,18}/
      LIST = /(?:#{NUMBER}(?:x#{NUMBER})*)?/
      FRAME = /\A(?<covered>sgc-cuda\.#{VERSION}\.(?<kind>[a-z]+)\.(?<fields>[\w.]+))\.(?<sum>\h{8})\z/
      FIELDS = {
        "event" => /\A(\h{176})\z/, "memory" => /\A(\h{176})\.(#{NUMBER})\.(\w+)\.(#{LIST})\.(#{LIST})\z/
      }.freeze
      OPENERS = { "event" => "CUEvent.open", "memory" => "CUDeviceArray.open or CUTensor.open" }.freeze

      class << self
        def of_event(event) = write("event", Native.share_event(event).unpack1("H*"))

        def open_event(token) = Native.open_event([*read(token, "event")].pack("H*"))

        # @param span [CUDeviceArray] from the first element to the last
        def of_memory(span, shape, strides)
          raise TypeError, "a token cannot name a struct; share a view of :uint8" unless span.type in Symbol

          offer, offset = Native.share_memory(span)
          write("memory", offer.unpack1("H*"), offset, span.type, shape.join("x"), strides.join("x"))
        end

        # Yields the layout before anything is opened, and gives it after the array that it spans.
        def open_memory(token)
          offer, offset, type, layout = read_memory(token)
          yield layout if block_given?
          [Native.open_memory([offer].pack("H*"), offset, type, layout.extent), layout]
        end

        def open_array(token)
          open_memory(token) do |layout|
            raise ArgumentError, "the shared tensor is not contiguous; use CUTensor.open" unless layout.contiguous?
          end.first
        end

        def read_memory(token)
          offer, offset, type, *lists = read(token, "memory")
          shape, strides = lists.map { |list| list.split("x").map(&:to_i) }
          damaged unless shape.size == strides.size
          [offer, offset.to_i, type.to_sym, Layout.new(Layout.checked_shape(shape), strides)]
        end

        def write(*fields) = ["sgc-cuda", VERSION, *fields].join(".").then { |covered| "#{covered}.#{sum(covered)}" }

        private

        def read(token, kind)
          frame = frame_of(Internal.check_type(token, String, "the token").b.strip)
          raise CU::CUInvalidValueError, "the token is for #{OPENERS[frame[:kind]]}" if frame[:kind] != kind

          FIELDS[kind].match(frame[:fields])&.captures || damaged
        end

        def frame_of(text)
          frame = FRAME.match(text) || refuse_frame(text)
          frame[:sum] == sum(frame[:covered]) && FIELDS.key?(frame[:kind]) ? frame : damaged
        end

        def refuse_frame(text)
          version = text[/\Asgc-cuda\.(\d{1,9})\./, 1]
          raise CU::CUInvalidValueError, "this is no token that share gave, or its start is damaged" unless version

          damaged if version.to_i <= VERSION
          raise CU::CUNotSupportedError, "the token has version #{version}; open it with a newer sgc-cuda"
        end

        def sum(text) = format("%08x", Zlib.crc32(text))

        def damaged = raise(CU::CUInvalidValueError, "the token is damaged: it has been cut or changed")
      end
    end
  end
end
