# frozen_string_literal: true

module SGC
  module CU
    # A context: the home of memory, modules and streams on one device.
    #
    # Each Ruby Thread has a stack of them, whose top is current. The class methods act on that one; the instance
    # methods of the same names act on theirs, current or not.
    #
    # @example
    #   CUContext.create(CUDevice.get(0)) do |context|
    #     context.set_limit(:STACK_SIZE, 1001) # => 1008
    #     CUContext.limits
    #   end
    class CUContext
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUContext.create or CUDevice#primary_context"

      Native = Internal::Native
      private_constant :Native

      class << self
        # @!method current
        #   @return [CUContext, nil] the top of the stack, or else the context that another library made current
        # @!method current=(context)
        #   Replaces the top of the stack.
        #   @param context [CUContext, nil] nil pops the top, if there is one
        # @!method limit(name)
        #   (see #limit)
        # @!method pop_current
        #   @return [CUContext]
        #   @raise [CUInvalidContextError] if the stack is empty

        # Makes a context and pushes it. With a block, it is current for the block and destroyed afterwards.
        #
        # @param flags [Integer, Symbol, Array] {CUContextFlags}
        # @param device [CUDevice]
        # @yieldparam context [CUContext]
        # @return [CUContext, Object] the context, or the block's value
        def create(flags = 0, device, &) = native_create(device, Internal::ContextFlags.encode(flags), &) # rubocop:disable Style/OptionalArguments

        # @return [Array<CUContext>] this thread's stack, bottom first
        def stack = native_stack

        # (see #api_version)
        def api_version = native_required.api_version

        # (see #device)
        def device = native_required.device

        # (see #limit=)
        def limit=(*name_and_value)
          native_required.limit = name_and_value.flatten
        end

        # (see #set_limit)
        def set_limit(name, value) = native_required.set_limit(name, value)

        # (see #limits)
        def limits = native_required.limits

        # (see #limits=)
        def limits=(limits)
          native_required.limits = limits
        end

        # (see #cache_config)
        def cache_config = native_required.cache_config

        # (see #cache_config=)
        def cache_config=(config)
          native_required.cache_config = config
        end

        # (see #synchronize)
        def synchronize(timeout: nil) = native_synchronize(timeout)

        # @param (see #enable_peer_access)
        # @return [Class] the class
        def enable_peer_access(peer, flags = 0) = tap { native_required.enable_peer_access(peer, flags) }

        # @param (see #disable_peer_access)
        # @return [Class] the class
        def disable_peer_access(peer) = tap { native_required.disable_peer_access(peer) }
      end

      # @!method push_current
      #   @return [self]
      # @!method destroy
      #   Releases it and all that it holds, once its queued work is done, and pops it if it is on top. A partition
      #   holds only streams and graphs, and does not wait.
      #   @return [nil]
      #   @raise [CUInvalidContextError] for a primary context, or one that another library made
      # @!method detach
      #   Counts one use less. The last one destroys it, unless it is primary or another library's.
      #   @return [nil]
      # @!method destroyed?
      #   @return [Boolean]
      # @!method primary?
      #   @return [Boolean]
      # @!method partition?
      #   @return [Boolean] whether {CUDevice#partition} made it
      # @!method multiprocessor_count
      #   @return [Integer] how many its kernels run on: the device's, unless it is a partition
      # @!method limit(name)
      #   @param name [Symbol, Integer] a {CULimit}
      #   @return [Integer]
      # @!method api_version
      #   @return [Integer]
      # @!method device
      #   @return [CUDevice]
      # @!method with
      #   Makes it current for the block, in this Fiber. The stack is restored however the block ends.
      #   @yieldparam context [CUContext]
      #   @return [Object] the block's value

      # @return [Boolean]
      def current? = CUContext.current == self

      # Counts one use more.
      #
      # @param flags [Integer] must be 0
      # @return [self]
      def attach(flags = 0)
        Internal.check_no_flags(flags, "attach")
        tap { native_attach }
      end

      # @return [Array<Symbol>] its {CUContextFlags}
      def flags = Internal::ContextFlags.decode(native_flags)

      # @example
      #   context.limit = :STACK_SIZE, 8192
      # @param name_and_value [Array(Symbol, Integer)]
      def limit=(*name_and_value)
        pair = name_and_value.flatten
        unless pair.size == 2 && pair.none?(nil)
          raise ArgumentError, "limit= takes a name and a value, as in `limit = :STACK_SIZE, 8192`, " \
                               "not [#{pair.map { |it| Native.describe(it) }.join(", ")}]"
        end

        set_limit(*pair)
      end

      # Waits for running kernels.
      #
      # @param name [Symbol, Integer] a {CULimit}
      # @param value [Integer]
      # @return [Integer] what the driver stored, which it may have rounded
      def set_limit(name, value)
        code, value = checked_limit(name, value)
        native_set_limit(code, CULimit[code] || code.to_s, value)
        limit(code)
      end

      # @return [Hash{Symbol => Integer}] every limit that the device supports, frozen
      def limits = Internal::Settings.read(CULimit) { |code| limit(code) }

      # Sets those that differ. If one fails, those already set are restored.
      #
      # @param limits [Hash{Symbol, Integer => Integer}]
      def limits=(limits)
        wanted = Internal.check_type(limits, Hash, "limits").to_h { |name, value| checked_limit(name, value) }
        before = wanted.to_h { |code, _| [code, limit(code)] }
        begin
          done = change_limits(wanted)
        ensure
          change_limits(before) unless done
        end
      end

      # @return [Symbol] a {CUFunctionCache}
      def cache_config = CUFunctionCache[native_cache_config]

      # @param config [Symbol, Integer] a {CUFunctionCache}
      def cache_config=(config)
        native_set_cache_config(Internal::Enum.code(CUFunctionCache, config))
      end

      # Waits for all the context's work.
      #
      # @param timeout [Numeric, nil] seconds
      # @return [nil]
      # @raise [CUTimeoutError] if the work takes longer; it goes on
      def synchronize(timeout: nil) = native_synchronize(timeout)

      # Lets this context's kernels use the memory of `peer`, pool memory included.
      #
      # @param peer [CUContext] on another device
      # @param flags [Integer] must be 0
      # @return [self]
      def enable_peer_access(peer, flags = 0) = tap { native_enable_peer_access(peer, flags) }

      # @param peer [CUContext]
      # @return [self]
      def disable_peer_access(peer) = tap { native_disable_peer_access(peer) }

      private

      def change_limits(values) = values.each { |code, value| set_limit(code, value) if limit(code) != value }

      def checked_limit(name, value) = [Internal.limit_code(name), Native.unsigned(value, "the limit's value", 64)]

      def identity = native_serial

      def details
        kind = primary? ? "primary" : "##{native_serial}"
        state = destroyed? ? "destroyed" : ("current" if current?)
        [kind, "device=#{native_ordinal}", ("foreign" if native_foreign?), ("partition" if partition?), state]
      end
    end
  end
end
