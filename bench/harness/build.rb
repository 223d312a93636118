# frozen_string_literal: true

require "open3"
require_relative "bench"

module Bench
  # What nvcc makes for the workers. Each product is made once, and several at a time.
  class Build
    HOST = %w[-O2 -std=c++17 -cudart none -lcuda].freeze
    ARGUMENTS = {
      "kernels.ptx" => ["#{ROOT}/kernels.cu", "-ptx", "-arch=sm_75"],
      "conditions.ptx" => ["#{ROOT}/conditions.cu", "-ptx", "-arch=sm_75"],
      "worker" => ["#{ROOT}/cpp/worker.cpp", *HOST],
      "algorithms" => ["#{ROOT}/cpp/algorithms.cu", "-O3", "-std=c++17", "-arch=native"],
      "guest.so" => ["#{ROOT}/cpp/guest.cpp", "-shared", "-Xcompiler", "-fPIC", *HOST]
    }.freeze

    def initialize(folder)
      @folder = folder
      @started = {}
      @lock = Mutex.new
    end

    def paths(*names)
      @lock.synchronize { names.map { |name| @started[name] ||= Thread.new { make(name) } } }.map(&:value)
    end

    private

    def make(name)
      Thread.current.report_on_exception = false
      path = File.join(@folder, name)
      output, status = Open3.capture2e("nvcc", *ARGUMENTS.fetch(name), "-o", path)
      warn output unless output.empty?
      status.success? ? path : raise(Failure, "nvcc failed")
    end
  end
end
