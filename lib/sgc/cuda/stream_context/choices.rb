# frozen_string_literal: true

module SGC
  module CU
    class CUStreamContext
      # Checks that the arguments of `create` agree.
      module Choices
        module_function

        def context(device, context)
          return Internal.device(device).primary_context if context.nil?

          own = Internal.check_type(context, CUContext, "context:").device
          named = Internal.device(device || own)
          return context if own == named

          raise CUInvalidDeviceError, "the context is on device #{own.ordinal}, not on #{named.ordinal}"
        end

        def check_stream(context, stream, priority)
          return priority.nil? || check_priority(context, priority) unless stream
          raise ArgumentError, "a borrowed stream has its priority already; leave out priority:" if priority
          return if Internal.check_type(stream, CUStream, "stream:").context == context

          which = context.primary? ? "the primary context of device #{context.device.ordinal}" : "the given context"
          raise CUInvalidHandleError, "the stream is not of #{which}"
        end

        def check_priority(context, priority)
          range = context.with { CUStream.priority_range }
          return if range.cover?(Internal.check_type(priority, Integer, "priority:"))

          raise RangeError, "stream priority #{priority} is outside this device's range of #{range}"
        end
      end
      private_constant :Choices
    end
  end
end
