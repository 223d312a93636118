# frozen_string_literal: true

RSpec.describe "Blocks, structs, tensors, ranks and profiles", :nvrtc, :simulated do
  include Guarantees

  {
    stress: "under GC.stress", compaction: "after every object has moved",
    fibers: "in Fibers that all wait at once under a scheduler"
  }.each do |way, circumstance|
    it "give the right results #{circumstance}" do
      expect(report_of(:computing, way)).to eq(
        chain: 7, error: "IndexError", struct: [6, 2, 4], product: [[5.0, 11.0], [11.0, 25.0]], transform: [3.0, -1.0],
        file: [[1.0, 2.0], [3.0, 4.0]], exchange: [[1.0, 2.0], [3.0, 4.0]], ranks: [3, 1, 2], profile: ["step"]
      )
    end
  end
end
