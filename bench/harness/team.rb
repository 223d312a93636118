# frozen_string_literal: true

require "open3"
require_relative "build"
require_relative "processes"
require_relative "worker"

module Bench
  # Builds, starts and stops the workers, and moves them between cores.
  class Team
    RUBY_WORKER = [*RUBY_WITH_GEM, "#{ROOT}/ruby/worker.rb"].freeze
    SETTINGS = { simulated: { "SGC_CUDA_DRIVER" => "simulated" }, ruby_with_jit: { "RUBYOPT" => "--yjit" } }.freeze
    CPP = %w[worker kernels.ptx conditions.ptx].freeze
    BUILT = { cpp: CPP, cpp_apart: CPP, cub: %w[algorithms] }.freeze
    PEERS = { python: %w[cupy core bindings files], python_arrays: %w[cupy_arrays torch numba minilm],
              python_ranks: %w[nccl] }.freeze
    LABELS = { ruby: "Device", cpp: "C++", cub: "C++, arrays", python: "Python",
               python_arrays: "Python, arrays" }.freeze

    def self.open(folder, names)
      team = new(folder, names)
      yield team
    ensure
      team&.stop
    end

    def initialize(folder, names)
      @build = Build.new(folder)
      warn "Building and starting the workers"
      starting = [:ruby, *names].uniq.to_h { |name| [name, Thread.new { start(name) }] }
      @workers = starting.transform_values(&:value)
    end

    def [](name) = @workers.fetch(name)

    def stop = @workers.each_value(&:stop)

    def description
      workers = LABELS.filter_map { |name, label| [label, self[name].description] if @workers.key?(name) }
      [workers.first, ["Driver", driver], ["Ruby", RUBY_DESCRIPTION], *workers.drop(1)]
    end

    # Cores differ in speed, so the main threads of the workers share one while the block runs.
    def on_one_core(names)
      cores = allowed_cores
      move(names, cores[/\d+\z/]) if cores
      yield
    ensure
      move(names, cores) if cores
    end

    private

    # A blocking stream, a profile and a communicator each change a process, so their rows have processes of their own.
    def start(name)
      case name
      when :ruby, :ruby_apart, :ruby_profiled, :ruby_ranks then Worker.new { RUBY_WORKER }
      when :ruby_with_guest then Worker.new { [guest_environment, *RUBY_WORKER] }
      when *SETTINGS.keys then Worker.new { [SETTINGS[name], *RUBY_WORKER] }
      when *BUILT.keys then Worker.new { @build.paths(*BUILT[name]) }
      when *PEERS.keys then Worker.new { [PYTHON, "-B", "#{ROOT}/python/worker.py", *PEERS[name]] }
      when :process then Processes.new
      end
    end

    def guest_environment = %w[BENCH_GUEST BENCH_PTX].zip(@build.paths("guest.so", "kernels.ptx")).to_h

    def driver = output_of("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")&.[](/\S+/) || "unknown"

    def allowed_cores = @allowed_cores ||= output_of("taskset", "-pc", Process.pid.to_s)&.[](/[\d,-]+$/)

    def move(names, cores)
      names.filter_map { |name| self[name].pid }.each do |pid|
        warn "cannot move process #{pid} to cores #{cores}" unless output_of("taskset", "-pc", cores, pid.to_s)
      end
    end

    def output_of(*command)
      output, status = Open3.capture2e(*command)
      output if status.success?
    rescue SystemCallError
      nil
    end
  end
end
