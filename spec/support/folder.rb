# frozen_string_literal: true

# Gives each example an empty folder.
RSpec.shared_context "with a folder" do
  let(:folder) { Dir.mktmpdir }

  after { FileUtils.rm_rf(folder) }

  def path(name) = File.join(folder, name)

  def file(name, bytes) = path(name).tap { File.binwrite(_1, bytes) }
end
