# frozen_string_literal: true

# Serves mixed requests on 32 threads, beside one that never lets the GPU idle. It fails on a wrong value, an error
# (there is always room, so running out of memory is one), memory that grows, or a call that stalls Ruby or hangs.
#
#   ruby bench/server_soak.rb [SECONDS]
#
# It takes nearly all of the device's memory. It also runs with SGC_CUDA_DRIVER=simulated.

$LOAD_PATH.unshift File.expand_path("../lib", __dir__)
require_relative "server/soak"

seconds = Float(ARGV.fetch(0, "180"), exception: false)
abort "Usage: ruby bench/server_soak.rb [SECONDS], with at least 5" unless seconds && seconds >= 5 && ARGV.size <= 1

$stdout.sync = true
failures = Server::Soak.new.run(seconds)
puts failures.empty? ? "Passed." : ["FAILED:", *failures.map { |failure| "- #{failure}" }]
exit failures.empty?
