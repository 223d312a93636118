# frozen_string_literal: true

module SGC
  module Internal
    # Builds the errors that the extension raises.
    module Errors
      BY_CODE = CU::Error.constants.to_h do |name|
        klass = CU::Error.const_get(name)
        [klass.instance_variable_get(:@code), klass]
      end.freeze
      LIBRARY = "#{File.expand_path("../../..", __dir__)}/".freeze

      class << self
        def driver(code, message) = with(BY_CODE.fetch(code, CU::CUUnknownError).new(message), code:)

        def compile(code, message, log) = with(code ? driver(code, message) : CU::CUCompileError.new(message), log:)

        def timeout(message) = CU::CUTimeoutError.new(message)

        def library_not_found(message) = CU::CULibraryNotFoundError.new(message)

        def communication(message) = CU::CUCommunicationError.new(message)

        def file_format(message) = CU::CUFileFormatError.new(message)

        def io(errno, message) = errno ? SystemCallError.new(nil, errno) : IOError.new(message)

        def forked(message)
          CU::CUForkError.new(
            "#{message}. The parent initialised it at #{@initialiser || "an unknown line"}. Make the first GPU call " \
            "after the fork (SGC::CU.available? is safe before it), or start the worker with Process.spawn"
          )
        end

        # Raised here, because only `raise` can give an error its cause.
        def raise_fault(code, message, kernels)
          advice = "#{message}. CUDA is unusable until this process ends"
          raise driver(code, "#{advice}, because of an earlier fault"), cause: @first_fault if @first_fault

          suspects = kernels.empty? ? "none" : kernels.join(", ")
          raise @first_fault = driver(code, "#{advice}. Kernels launched since the last successful wait: #{suspects}")
        end

        def note_initialiser = @initialiser = calling_line

        def calling_line
          frame = caller_locations.find { |it| !(it.absolute_path || it.path).to_s.start_with?(LIBRARY, "<internal:") }
          frame && "#{frame.path}:#{frame.lineno}"
        end

        private

        def with(error, **fields)
          fields.each { |name, value| error.instance_variable_set(:"@#{name}", value) }
          error
        end
      end
    end
  end
end
