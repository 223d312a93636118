# frozen_string_literal: true

require_relative "bugs/bug"

RSpec.describe "Planted bugs" do
  # A race names both of its accesses. A barrier that never completes may be named where any thread waits.
  def raise_at_planted_line(bug)
    raise_error(an_instance_of(SGC::CU.const_get(bug.error))) do |error|
      named = error.message.scan(/\b#{Regexp.escape(bug.file)}:\d+/)
      bug.hazard? ? expect(named).to(include(*bug.places)) : expect(named & bug.places).not_to(be_empty, error.message)
    end
  end

  Conformance::Bug.all.each do |bug|
    describe bug.name do
      it "raises #{bug.error} at its line in a check", :nvrtc, :simulated do
        expect { CUSimulator.check { bug.run(planted: true) } }.to raise_at_planted_line(bug)
      end

      unless bug.hazard?
        it "raises it outside a check too", :nvrtc, :simulated do
          expect { bug.run(planted: true) }.to raise_at_planted_line(bug)
        end
      end

      it "has a twin that is not flagged", :nvrtc, :simulated do
        expect { CUSimulator.check { bug.run(planted: false) } }.not_to raise_error
      end

      it "has a twin that gives the right result", :nvrtc do
        skip "a warp reduction needs sm_80" if device.arch_version < 800

        expect(bug.run(planted: false)).to eq(bug.result)
      end

      it "is judged alike by compute-sanitizer#{", but #{bug.unseen}" if bug.unseen}" do
        planted = bug.verdict["bug"] || {}
        expect(planted["places"]&.sort == bug.places.sort).to be(bug.unseen.nil?)
        expect(planted["raised"]).to be_nil.or eq(bug.error)
        expect(bug.verdict["twin"]).to eq(%w[memcheck racecheck initcheck synccheck].to_h { |tool| [tool, "clean"] })
      end
    end
  end
end
