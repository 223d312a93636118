# frozen_string_literal: true

require_relative "../driver/helpers"

RSpec.describe "Exit" do
  include Guarantees

  def outcome(ending, *activities)
    result = run_script(:exit_in_flight, ending, *activities)
    [result.out, result.err, result.status.exitstatus || Signal.signame(result.status.termsig)]
  end

  it "is quiet and keeps its status while objects are alive and current" do
    expect(outcome(:exit)).to eq(["at_exit ran\n", "", 7])
  end

  %i[wait release load upload download create capture].each do |activity|
    it "is quiet and keeps its status during another thread's #{activity}", :simulated do
      expect(outcome(:exit, activity)).to eq(["at_exit ran\n", "", 7])
    end
  end

  it "is quiet and keeps its status while threads wait for a busy device" do
    expect(outcome(:exit, :wait, :release, :load)).to eq(["at_exit ran\n", "", 7])
  end

  it "is quiet and keeps its status during copies, context creation and a compile", :nvrtc do
    expect(outcome(:exit, :upload, :download, :create, :compile)).to eq(["at_exit ran\n", "", 7])
  end

  it "succeeds when the script just ends", :simulated do
    expect(outcome(:end, :wait, :release, :upload)).to eq(["at_exit ran\n", "", 0])
  end

  it "shows the program's own error and nothing else", :simulated do
    expect(outcome(:raise, :wait, :release, :download))
      .to match(["at_exit ran\n", /\A.*the program's own error \(RuntimeError\)\n\z/, 1])
  end

  it "ends by the signal that it was sent", :simulated do
    expect(outcome(:signal, :wait, :release, :upload)).to eq(["at_exit ran\n", "", "TERM"])
  end

  describe "under M:N threads", :simulated do
    include DriverHelpers

    # Runs a script whose last Thread is slow to die, so that Ruby has freed the main thread by then.
    def ending_with_late_thread(env = {})
      skip "this Ruby has no M:N threads" if RUBY_VERSION < "3.3"

      with_library(File.read("#{__dir__}/../support/scripts/late_thread.c"), "-ldl") do |library|
        script(<<~RUBY, env: { "RUBY_MN_THREADS" => "1", "LD_PRELOAD" => library, **env })
          Process.setrlimit(:CORE, 0)
          late = Thread.new { begin; sleep; ensure; Process.ppid; end }
          Thread.pass until late.stop?
          exit 7
        RUBY
      end
    end

    it "is quiet and keeps its status when a worker of Ruby's scheduler is late" do
      expect(ending_with_late_thread).to have_attributes(out: "", err: "", status: have_attributes(exitstatus: 7))
    end

    %w[exiting foreign].each do |thread|
      it "does not hide a crash of the #{thread} thread" do
        expect(ending_with_late_thread("CRASH_IN" => thread).status).to be_signaled
      end
    end
  end
end
