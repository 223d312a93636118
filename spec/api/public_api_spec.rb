# frozen_string_literal: true

require_relative "support/public_api"

RSpec.describe "The list of the public API" do
  it "has nothing that the code has lost or changed" do
    lost = PublicApi.recorded - PublicApi.lines

    expect(lost).to be_empty, <<~TEXT
      These are gone or have changed, which breaks the programs that use them. Put them back.
      Only a new optional parameter, or a new name for a positional one, is harmless: record that with `rake api`.

      #{lost.join("\n")}
    TEXT
  end

  it "has all that the code makes public" do
    added = PublicApi.lines - PublicApi.recorded

    expect(added).to be_empty, <<~TEXT
      These are new. Additions are fine: record them with `rake api`, and give them signatures in sig/.
      Once released they must stay, so first make private whatever is not meant for users.

      #{added.join("\n")}
    TEXT
  end

  it "notices a changed parameter and a new constant" do
    stub_const("SGC::CU::CUInit", Class.new { def self.init(flags, lazy: true) = [flags, lazy] })
    stub_const("SGC::CU::LEAKED", 1)

    expect(PublicApi.recorded - PublicApi.lines).to include("SGC::CU::CUInit.init(flags = ?)")
    expect(PublicApi.lines - PublicApi.recorded).to include("SGC::CU::LEAKED (Integer)")
  end
end
