# frozen_string_literal: true

require "tmpdir"
require_relative "group"

module Cases
  # Files on their way from the page cache to the device. python/with_files.py has the same.
  class Files < Group
    # As in a model's file.
    TENSORS = 16

    def load_npy
      path = saved("one.npy") { |name, floats| floats.reshape(-1).save(name) }
      timed { [CUTensor.load(path)] }
    end

    def load_safetensors = model.then { |path| timed { CUTensor.load_all(path).values } }

    # The most that a new process grows by while it loads, in bytes.
    def load_safetensors_memory
      @total = count * Float(IO.popen([RbConfig.ruby, "-I", File.expand_path("../../lib", __dir__),
                                       "#{__dir__}/load_memory.rb", model], &:read))
    end

    private

    def model
      saved("model.safetensors") do |name, floats|
        CUTensor.save_all(name, Array.new(TENSORS) { ["layer#{_1}", floats.reshape(TENSORS, -1)[_1]] }.to_h)
      end
    end

    def saved(name)
      kept(name) do
        folder = Dir.mktmpdir("sgc-cuda-bench")
        at_exit { FileUtils.rm_rf(folder) }
        floats = CUDeviceArray.fill(:float, size / 4, 1.5)
        File.join(folder, name).tap { |path| yield path, floats }.tap { floats.free }
      end
    end

    def timed(&load)
      tensors = nil
      clock { |left| tensors = Array.new(left) { load.call }.flatten.tap { CUContext.synchronize } }
      expect(tensors.sum(&:nbytes), count * size)
      expect(tensors.last[-1], 1.5)
      tensors.each(&:free)
    end
  end
end
