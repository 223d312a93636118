# frozen_string_literal: true

module SGC
  module CU
    class CUStreamContext
      # Named scratch memory that only grows.
      #
      # @example
      #   partial_sums = CUStreamContext.standard.workspace.fetch(:partial_sums, 4096)
      class Workspace
        include Internal::Handle
        include Internal::SoleOwner
        extend Internal::NoConstructor

        made_by "CUStreamContext#workspace"

        STEP = 512
        private_constant :STEP

        def initialize(owner)
          @owner = owner
          @pointers = {}
        end

        # @param name [Object] any Hash key
        # @param nbytes [Integer]
        # @return [CUDevicePtr] at least that large. Growing frees the old memory and loses its contents.
        def fetch(name, nbytes)
          pointer = @pointers[name]
          return pointer if pointer && Internal::Native.holds?(pointer, nbytes)

          grow(name, Internal::Native.unsigned(nbytes, "nbytes", 64))
        end

        # @return [Integer] the bytes that it holds in all
        def nbytes = @pointers.each_value.sum { |pointer| pointer.freed? ? 0 : pointer.nbytes }

        # Frees all of it.
        #
        # @return [self]
        def clear
          @pointers.shift.last.free until @pointers.empty?
          self
        end

        private

        def grow(name, nbytes)
          grown = @owner.with { CUDeviceArray.new(:uint8, nbytes + (-nbytes % STEP)).pointer }
          old = @pointers[name]
          @pointers[name] = grown
          old&.free
          grown
        end

        def details = [Internal.list(@pointers.keys.map(&:inspect)), Internal::Units.bytes(nbytes)]
      end
    end
  end
end
