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

      # One access to memory: its `action` (`:read`, `:write` or `:atomic`), its source line and the thread that made
      # it. For PTX without line information, `file` is nil and `line` is the PTX's.
      Access = Struct.new(:action, :file, :line, :block, :thread) do
        members.each { |member| undef_method :"#{member}=" }
      end

      # A bug that {CUSimulator.check} found. Its `kind` is `:race`, with two {Access}es of which the later comes first,
      # or `:unset_read`, with one. `memory` names the argument or variable, and `offset` is the byte within it.
      Hazard = Struct.new(:kind, :kernel, :memory, :offset, :message, :accesses) do
        members.each { |member| undef_method :"#{member}=" }
      end

      # Raised by {CUSimulator.check}.
      class HazardError < CUStandardError
        # @return [Array<Hazard>] one for each line or pair of lines, in the order of finding, and at most 100
        def hazards = @hazards || []
      end

      # How many hazards a message spells out.
      SHOWN = 10
      private_constant :SHOWN

      class << self
        # Looks for races, and for reads of memory that nothing wrote, in the kernels that any thread launches while the
        # block runs. Then it waits for those kernels.
        #
        # @example
        #   CUSimulator.check { reverse.call(values, grid: 1, block: 128) }
        # @return [Object] the block's value
        # @raise [HazardError] if it found any. A kernel's fault is raised instead, as by any wait.
        def check
          raise ArgumentError, "check needs a block" unless block_given?

          hazards = fault = nil
          finish = ->(token) { hazards, fault = Native.finish_check(token) }
          value = Internal.bracket(-> { Native.start_check }, finish) do |token|
            result = yield
            sleep 0.0005 until Native.close_check(token)
            result
          end
          raise Internal::Errors.driver(*fault) if fault
          raise hazard_error(hazards) unless hazards.empty?

          value
        end

        # Lists the launches that any thread makes while the block runs.
        #
        # @param run [Boolean] whether their kernels run too
        # @return [Array<Launch>]
        def record(run: false)
          raise ArgumentError, "record needs a block" unless block_given?

          launches = nil
          finish = ->(token) { launches = Native.stop_recording(token) }
          Internal.bracket(-> { Native.start_recording(run ? true : false) }, finish) { |_token| yield }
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
          show = ->(_) { Native.set_hidden(entry_point, false) }
          Internal.bracket(-> { Native.set_hidden(entry_point, true) }, show) { |_token| yield }
        end

        # Keeps a stream busy while the block runs, as a long kernel would. Work queued behind it runs afterwards.
        #
        # @param stream [CUStream, nil]
        # @return [Object] the block's value
        def hold(stream = nil)
          start = -> { Native.hold(stream || CUStream.current) }
          Internal.bracket(start, Native.method(:release_hold)) { |_token| yield }
        end

        private

        def hazard(kind, kernel, memory, offset, message, accesses) # rubocop:disable Metrics/ParameterLists
          legend = Internal::Blocks::Legend.of(kernel) unless Internal.autoload?(:Blocks)
          kernel, memory, message = [kernel, memory, message].map { legend.reword(_1) } if legend
          accesses = accesses.map do |action, file, line, *thread|
            Access.new(action, *(legend&.location(line) || [file, line]), *thread).freeze
          end
          Hazard.new(kind, kernel, memory, offset, message, accesses).freeze
        end

        def hazard_error(found)
          hazards = found.map { |fields| hazard(*fields) }
          lines = hazards.first(SHOWN).map(&:message)
          lines << "and #{hazards.size - SHOWN} more" if hazards.size > SHOWN
          HazardError.new(lines.join("\n")).tap { |error| error.instance_variable_set(:@hazards, hazards.freeze) }
        end
      end
    end
  end
end
