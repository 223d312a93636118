# frozen_string_literal: true

module SGC
  module Internal
    # Each Thread's stream contexts. A thread variable would keep them for as long as the dead Thread is referenced.
    module ThreadLocals
      @threads = {}.compare_by_identity
      @watcher = TracePoint.new(:thread_end) { release(Thread.current) }

      class << self
        def fetch(key)
          known = @threads.dig(Thread.current, key)
          return known if known && !known.destroyed?

          watch
          (@threads[Thread.current] ||= {})[key] = yield
        end

        def all = @threads.fetch(Thread.current, {}).values.reject(&:destroyed?)

        private

        def watch
          @watcher.enable unless @watcher.enabled?
          # A Thread that raised or was killed ends without the event.
          @threads.keys.reject(&:alive?).each { |thread| release(thread) }
        end

        def release(thread)
          @threads.delete(thread)&.each_value do |local|
            local.destroy
          rescue CU::Error
            # After a fault or a fork there is nothing left to release, and nobody to tell.
            next
          end
        end
      end
    end
  end
end
