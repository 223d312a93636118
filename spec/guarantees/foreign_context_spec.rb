# frozen_string_literal: true

RSpec.describe "Another CUDA library", :gpu do
  include Guarantees

  let(:report) { report_of(:foreign_context).tap { |it| skip it[:skip] if it[:skip] } }
  let(:gone) { ["CUContextIsDestroyedError"] * 3 }

  it "shows its context as current while the gem's stack is empty, on that thread alone" do
    expect(report[:foreign]).to include(primary: false, stable: true, stack: 0, values: [4, 5, 6])
    expect(report[:other_thread]).to be_nil
  end

  it "keeps its context through destroy, detach and garbage collection" do
    expect(report.dig(:foreign, :destroy)).to eq("CUInvalidContextError")
    expect(report.fetch(:survives)).to be_nil
  end

  it "keeps its context current while an object of another context is used" do
    expect(report[:untouched]).to be(true)
  end

  it "sees the context that the program makes current, and then its own again" do
    expect(report).to include(with: [true, true], after_with: true, pushed: true, after_pop: true)
  end

  it "shares the primary context with the gem" do
    expect(report[:primary]).to eq(primary: true, same: true, stack: 0)
  end

  it "does not take the gem's memory along when it releases the primary context" do
    expect(report[:released_primary]).to eq(current: nil, values: [1, 2, 3])
  end

  it "may destroy its context, after which the gem's objects in it raise" do
    expect(report[:destroyed]).to eq(current: nil, destroyed: true, errors: gone)
  end

  it "does not revive them by making another context" do
    expect(report[:successor]).to eq(same: false, errors: gone, values: [7, 8, 9], release: nil)
  end
end
