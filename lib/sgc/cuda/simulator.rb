# frozen_string_literal: true

require_relative "../cuda"

module SGC
  module CU
    # Controls the simulated driver, for specs. Each method raises `CUNotSupportedError` on a real one.
    #
    # @example
    #   require "sgc/cuda/simulator"
    #   launches = CUSimulator.record { saxpy.call(2, x, y, 1000, grid: 4, block: 256) }
    #   launches.first.grid # => [4, 1, 1]
    module CUSimulator
      Native = Internal::Native
      private_constant :Native

      # A recorded launch: the kernel's symbol, the shape, the stream's {CUStream#address} and the argument bytes.
      Launch = Struct.new(:name, :grid, :block, :shared, :stream, :arguments, :cluster, :cooperative) do
        members.each { |member| undef_method :"#{member}=" }
      end

      class << self
        # Accepts launches, from any thread, while the block runs. No kernel runs.
        #
        # @return [Array<Launch>]
        def record
          raise ArgumentError, "record needs a block" unless block_given?

          token = Native.start_recording
          begin
            yield
          ensure
            launches = Native.stop_recording(token)
          end
          launches.map { |fields| Launch.new(*fields).freeze }
        end

        # Makes the next call of an entry point fail. A kernel fault, such as `:ERROR_ILLEGAL_ADDRESS`, stays.
        #
        # @param entry_point [String, Symbol] such as `"cuMemAlloc"`
        # @param code [Integer, Symbol] a {CUResult}
        # @return [nil]
        def fail_next(entry_point, code) = Native.fail_next(entry_point, Internal::Enum.code(CUResult, code))

        # Runs the block on a driver too old to have the entry point.
        #
        # @param entry_point [String, Symbol]
        # @return [Object] the block's value
        def hide(entry_point)
          Native.set_hidden(entry_point, true)
          begin
            yield
          ensure
            Native.set_hidden(entry_point, false)
          end
        end

        # Keeps a stream busy while the block runs, as a long kernel would. Work queued behind it runs afterwards.
        #
        # @param stream [CUStream, nil]
        # @return [Object] the block's value
        def hold(stream = nil)
          token = Native.hold(stream || CUStream.current)
          begin
            yield
          ensure
            Native.release_hold(token)
          end
        end
      end
    end
  end
end
