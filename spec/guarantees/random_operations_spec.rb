# frozen_string_literal: true

require_relative "../support/random_operations/run"

# SGC_CUDA_OPERATIONS sets the count and SGC_CUDA_SEED the seed. The seed fixes each thread's choices but not how the
# threads interleave; with SGC_CUDA_THREADS=1 a run repeats exactly.
RSpec.describe "Random operations", :no_context do
  def setting(name, default) = Integer(ENV.fetch("SGC_CUDA_#{name}", default))

  around do |example|
    native.watches_memory = false
    example.run
  ensure
    native.watches_memory = true
  end

  it "raise what the model says, and read the bytes that it holds" do
    count = setting("OPERATIONS", 50_000)
    seed = setting("SEED", RSpec.configuration.seed)
    run = RandomOperations::Run.new(count:, seed:, threads: setting("THREADS", 4))
    begin
      run.call
    ensure
      report(run, seed)
    end

    expect(run.done).to be >= count
    expect(run.tally.values_at(:refusals, :bytes)).to all(be > count / 100)
  end

  def report(run, seed)
    RSpec.configuration.reporter.message(
      "Random operations: seed #{seed}, #{run.done} done, #{run.tally[:refusals]} refused as they should be, " \
      "#{run.tally[:bytes]} bytes compared"
    )
  end
end
