# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about loading files from the page cache.
  class Files
    include Words

    def trials
      memory = row("load 1 GiB of safetensors: host memory", ruby(:load_safetensors_memory, GIB), nil,
                   Target.new(:<, 128 * MIB), unit: MEMORY)
      [loading("safetensors", :load_safetensors, "safetensors", 3), Trial.new([memory], rounds: 3),
       loading(".npy", :load_npy, "CuPy", 5)]
    end

    private

    def loading(format, name, package, times)
      rival = in_worker(:python, "files.#{name}", GIB, as: package)
      Trial.new([row("load 1 GiB of #{format}", ruby(name, GIB), rival, at_least(times), unit: bandwidth(GIB))],
                rounds: 7)
    end
  end
end
