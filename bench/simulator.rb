# frozen_string_literal: true

# Measures kernels on the simulated driver against plain Ruby and Numba's CUDA simulator. It needs NVRTC, and no GPU.

require_relative "harness/report"
require_relative "harness/worker"
require_relative "plan/simulation"

# The two workers, which answer in CPU time so that busy cores matter little.
team = {
  ruby: Bench::Worker.new do
    [{ "SGC_CUDA_DRIVER" => "simulated" }, *Bench::RUBY_WITH_GEM, "#{__dir__}/simulator/worker.rb"]
  end,
  numba: Bench::Worker.new do
           [{ "NUMBA_ENABLE_CUDASIM" => "1" }, Bench::PYTHON, "-B", "#{__dir__}/simulator/worker.py"]
         end
}
begin
  results = Bench::Simulation.new.trials.flat_map { |trial| trial.run(team, nil) }
  description = [["Device", team[:ruby].description], ["Ruby", RUBY_DESCRIPTION], ["Python", team[:numba].description]]
  puts Bench::Report.new(description, results).text
ensure
  team.each_value(&:stop)
end
