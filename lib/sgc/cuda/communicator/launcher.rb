# frozen_string_literal: true

require "uri"

module SGC
  module Internal
    module Ranks
      # A rank's place in its job: what the program says, or else what its launcher does.
      class Launcher
        # The rank, the size, and the rank on this machine. An inner launcher comes before one that may have started it.
        VARIABLES = [
          %w[RANK WORLD_SIZE LOCAL_RANK], %w[OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_RANK],
          %w[SLURM_PROCID SLURM_NTASKS SLURM_LOCALID]
        ].freeze
        LOOPBACK = "127.0.0.1"
        PORT = 29_500
        PORTS = (1..65_535)

        attr_reader :rank, :size, :host, :port

        def initialize(rank:, size:, address:, device:)
          launched_rank, launched_size, local_rank = launched || unlaunched(rank, size)
          @rank = rank || launched_rank
          @size = size || launched_size
          Operands.check_rank(@rank, @size)
          @device = device
          @local_rank = rank || local_rank || @rank
          @host, @port = locate(address)
        end

        # A launcher may show each rank only its own device.
        def device = Internal.device(@device.nil? ? @local_rank % CU::CUDevice.count : @device)

        def token = ENV.fetch("SGC_CUDA_JOB_TOKEN", "")

        def address = "#{host.include?(":") ? "[#{host}]" : host}:#{port}"

        private

        def launched = VARIABLES.find { |names| names.first(2).all? { setting(_1) } }&.map { number(_1) }

        def unlaunched(rank, size)
          rank.nil? == size.nil? ? [0, 1] : raise(ArgumentError, "give both rank: and size:, since no launcher has")
        end

        def setting(name) = ENV.fetch(name, nil).then { |text| text unless text&.empty? }

        def number(name)
          text = setting(name) or return
          text.b.match?(/\A\d+\z/) ? text.to_i : raise(ArgumentError, "#{name} is #{text.inspect}, which is no number")
        end

        def locate(address)
          host, port = address.nil? ? setting("MASTER_ADDR") || LOOPBACK : split(address)
          # torchrun listens on its port itself.
          port ||= (number("MASTER_PORT") || PORT) + (setting("TORCHELASTIC_RUN_ID") ? 1 : 0)
          PORTS.cover?(port) ? [host, port] : raise(ArgumentError, "the port must be in #{PORTS}, not #{port}")
        end

        def split(address)
          uri = URI("tcp://#{Internal.check_type(address, String, "address:")}")
          raise URI::InvalidURIError if uri.host.to_s.empty? || [uri.host, *uri.port].join(":") != address

          [uri.hostname, uri.port]
        rescue URI::InvalidURIError
          raise ArgumentError, %(address: must be "host" or "host:port", not #{address.inspect}), cause: nil
        end
      end
    end
  end
end
