# frozen_string_literal: true

module SGC
  # The errors are visible here too.
  module CU
    # The gem's errors. They are visible in {SGC::CU} too.
    #
    # @example
    #   begin
    #     CUDevice.get(99)
    #   rescue SGC::CU::Error => e
    #     e.name # => :ERROR_INVALID_DEVICE
    #   end
    module Error
      # Old programs include this module in Object, so ancestry cannot tell which errors are the gem's.
      #
      # @return [Boolean] whether `other` is a {CUStandardError}
      def self.===(other) = CUStandardError === other # rubocop:disable Style/CaseEquality

      # The root of the gem's errors.
      class CUStandardError < RuntimeError
        # @return [Integer, nil] the driver's result code; nil for an error that has none
        def code = @code || self.class.ancestors.lazy.filter_map { |klass| klass.instance_variable_get(:@code) }.first

        # @return [Symbol, nil] the code's name, such as `:ERROR_INVALID_VALUE`
        def name = code && (CUResult[code] || :ERROR_UNKNOWN)
      end

      # Each class under its parent, without the `CU` and `Error` of its name, with its result code if it has one.
      {
        Standard: {
          Device: nil, Context: nil, Launch: nil, Parameter: nil, Memory: nil, PeerAccess: nil, Map: nil, Library: nil,
          Hardware: nil, File: nil, Reference: nil, Profiler: nil, Communication: nil, Other: nil, Unknown: 999
        },
        Device: {
          DeviceNotInitialized: 3, DeviceDeinitialized: 4, DeviceUnavailable: 46, NoDevice: 100, InvalidDevice: 101,
          DeviceNotLicensed: 102, SystemNotReady: 802, ExternalDevice: 911, FabricNotReady: 919
        },
        InvalidDevice: { PeerAccessUnsupported: 217 },
        Context: {
          InvalidContext: 201, ContextAlreadyCurrent: 202, UnsupportedLimit: 215, ContextAlreadyInUse: 216,
          InvalidGraphicsContext: 219, UnsupportedExecAffinity: 224, PrimaryContextActive: 708, ContextIsDestroyed: 709
        },
        Launch: {
          LaunchOutOfResources: 701, LaunchTimeout: 702, LaunchIncompatibleTexturing: 703, LaunchFailed: 719,
          CooperativeLaunchTooLarge: 720, InvalidClusterSize: 912, FunctionNotLoaded: 913
        },
        LaunchFailed: {
          IllegalAddress: 700, Assert: 710, HardwareStack: 714, IllegalInstruction: 715, MisalignedAddress: 716,
          InvalidAddressSpace: 717, InvalidPC: 718, TensorMemoryLeak: 721
        },
        Parameter: { InvalidValue: 1, InvalidHandle: 400, InvalidResourceType: 914, InvalidResourceConfiguration: 915 },
        Memory: {
          OutOfMemory: 2, MulticastResourceFull: 47, HostMemoryAlreadyRegistered: 712, HostMemoryNotRegistered: 713
        },
        PeerAccess: { PeerAccessAlreadyEnabled: 704, PeerAccessNotEnabled: 705, TooManyPeers: 711 },
        Map: {
          MapFailed: 205, UnMapFailed: 206, ArrayIsMapped: 207, AlreadyMapped: 208, NotMapped: 211,
          NotMappedAsArray: 212, NotMappedAsPointer: 213
        },
        Library: {
          LibraryNotFound: nil, StubLibrary: 34, CallRequiresNewerDriver: 36, JITCompilerNotFound: 221,
          JITCompilationDisabled: 223, InsufficientLoaderVersion: 227, SharedObjectSymbolNotFound: 302,
          SharedObjectInitFailed: 303, SystemDriverMismatch: 803, CompatNotSupportedOnDevice: 804
        },
        Hardware: { ECCUncorrectable: 214, NVLinkUncorrectable: 220, Contained: 226 },
        File: { InvalidImage: 200, NoBinaryForGPU: 209, InvalidSource: 300, FileNotFound: 301, FileFormat: nil },
        InvalidImage: { InvalidPTX: 218 },
        InvalidPTX: { UnsupportedPTXVersion: 222 },
        InvalidSource: { Compile: nil, UnsupportedCode: nil },
        Reference: { ReferenceNotFound: 500 },
        Profiler: {
          ProfilerDisabled: 5, ProfilerNotInitialized: 6, ProfilerAlreadyStarted: 7, ProfilerAlreadyStopped: 8
        },
        Other: {
          AlreadyAcquired: 210, UnsupportedDevsideSync: 225, OperatingSystem: 304, IllegalState: 401, LossyQuery: 402,
          NotReady: 600, NotPermitted: 800, NotSupported: 801, MPS: nil, CDPNotSupported: 811, CDPVersionMismatch: 812,
          StreamCapture: nil, Timeout: 909, GraphExecUpdateFailure: 910, KeyRotation: 916, StreamDetached: 917,
          GraphRecaptureFailure: 918, Fork: nil
        },
        MPS: {
          MPSConnectionFailed: 805, MPSRPCFailure: 806, MPSServerNotReady: 807, MPSMaxClientsReached: 808,
          MPSMaxConnectionsReached: 809, MPSClientTerminated: 810
        },
        StreamCapture: {
          StreamCaptureUnsupported: 900, StreamCaptureInvalidated: 901, StreamCaptureMerge: 902,
          StreamCaptureUnmatched: 903, StreamCaptureUnjoined: 904, StreamCaptureIsolation: 905,
          StreamCaptureImplicit: 906, CapturedEvent: 907, StreamCaptureWrongThread: 908
        }
      }.each do |parent, children|
        children.each do |name, code|
          const_set(:"CU#{name}Error", Class.new(const_get(:"CU#{parent}Error"))).instance_variable_set(:@code, code)
        end
      end

      # NVRTC refused the source.
      class CUCompileError
        # @return [String, nil] all that the compiler printed, with the source's own file name and line numbers
        attr_reader :log
      end

      # The driver's compiler refused the PTX.
      class CUInvalidPTXError
        # @return [String, nil] all that the compiler printed
        attr_reader :log
      end
    end

    Error.constants.each { |name| const_set(name, Error.const_get(name)) }
  end
end
