# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about copies between the host and the device.
  class Transfers
    include Words

    LARGE = 512 * MIB
    COPY_BATCHES = {
      "4 B" => [4, 100], "4 KiB" => [4 * KIB, 100], "64 KiB" => [64 * KIB, 100], "128 KiB" => [128 * KIB, 60],
      "256 KiB" => [256 * KIB, 40], "1 MiB" => [MIB, 20], "2 MiB" => [2 * MIB, 10], "4 MiB" => [4 * MIB, 6],
      "16 MiB" => [16 * MIB, 3], "64 MiB" => [64 * MIB, 2]
    }.freeze

    def trials = [pinned_copies, *string_transfers, *copies, after_blocking_stream, conversions, structs]

    private

    def pinned_copies
      rows = %w[upload download].map do |way|
        name = "#{way}_pinned"
        row("pinned #{way}, 512 MiB", ruby(name, LARGE), cpp(name, LARGE), at_least(0.97), unit: bandwidth(LARGE))
      end
      Trial.new(rows, rounds: 7, batch: 2)
    end

    def structs
      bytes = 24_000_000
      plain = ruby(:upload, bytes, as: "plain bytes")
      rows = [row("upload a million packed structs", ruby(:upload_structs, bytes), plain, at_most(1.05))]
      Trial.new(rows, rounds: 15, batch: 5)
    end

    def string_transfers
      [string_transfer("upload a 512 MiB String", :upload, at_least(4), at_least(0.9)),
       string_transfer("download 512 MiB, same String", :download, at_least(2.3), at_least(0.9)),
       string_transfer("download 512 MiB, new String", :download_new, at_least(4), nil)]
    end

    def string_transfer(work, name, against_cupy, against_cpp)
      rivals = { cupy(name, LARGE) => against_cupy, cpp("#{name}_staged", LARGE, as: "staged C++") => against_cpp }
      rows = rivals.map { |rival, target| row(work, ruby(name, LARGE), rival, target, unit: bandwidth(LARGE)) }
      Trial.new(rows, rounds: 7)
    end

    def copies
      %w[upload download].product(COPY_BATCHES.to_a).map do |way, (size, (bytes, batch))|
        rows = [row("copy: #{way} #{size}", ruby(way, bytes), cpp(way, bytes), at_most(1.15))]
        # Below 2 MiB one thread does the work, on both sides.
        bytes < 2 * MIB ? latency(rows, batch:, rounds: 31) : Trial.new(rows, rounds: 13, batch:)
      end
    end

    def after_blocking_stream
      bytes, batch = COPY_BATCHES.fetch("256 KiB")
      ours = in_worker(:ruby_apart, :upload_after_blocking_stream, bytes)
      rival = in_worker(:cpp_apart, :upload_after_blocking_stream, bytes, as: "C++")
      latency([row("copy: upload 256 KiB, had a blocking stream", ours, rival, at_most(1.15))], batch:, rounds: 31)
    end

    def conversions
      size = 1_000_000
      Trial.new([row("from, a million Floats", ruby(:from, size), ruby(:pack, size, as: "pack, copy"), FASTER),
                 row("to_a, a million Floats", ruby(:to_floats, size), ruby(:unpack, size, as: "copy, unpack"),
                     FASTER)], rounds: 9, batch: 2)
    end
  end
end
