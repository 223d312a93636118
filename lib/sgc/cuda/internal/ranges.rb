# frozen_string_literal: true

module SGC
  module Internal
    # `SGC::CU.range`, for the open profile and for Nsight Systems.
    module Ranges
      class << self
        # That of the open profile, or nil.
        attr_accessor :recorder

        def mark(name, &block)
          name = Files.text(name, "the range's name")
          raise ArgumentError, "a range needs a block" unless block

          recorder = self.recorder
          recorder ? recorder.range(name) { show(name, &block) } : show(name, &block)
        end

        private

        def show(name)
          return yield unless nvtx

          Internal.bracket(-> { nvtx.start(name.scrub) }, ->(range) { nvtx.finish(range) }) { |_| yield }
        end

        # NVTX does nothing unless a tool has set this variable.
        def nvtx
          return @nvtx if defined?(@nvtx)

          @nvtx = (Native::NVTX.load if ENV["NVTX_INJECTION64_PATH"])
        rescue CU::CULibraryNotFoundError => e
          warn "sgc-cuda: ranges will not show in Nsight Systems. #{e.message}"
          @nvtx = nil
        end
      end
    end
  end
end
