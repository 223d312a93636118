# frozen_string_literal: true

require "json"
require "socket"
require_relative "../examples/semantic_search/download"
require_relative "../examples/semantic_search/model"

RSpec.describe "The semantic search example", :nvrtc do
  let(:example) { File.join(Subprocess::ROOT, "examples/semantic_search.rb") }
  let(:expected) { JSON.parse(File.read(fixture("minilm/expected.json"))) }
  let(:model_folder) do
    MiniLM::Download.folder(ENV.fetch("MINILM_FOLDER", File.join(Subprocess::ROOT, ".tools/minilm")))
  end

  include_context "with a folder"

  it "gives the Python library's tokens" do
    tokenizer = MiniLM::Tokenizer.new(File.join(model_folder, "vocab.txt"))

    expect(expected["tokens"].map { |text, _| [text, tokenizer.call(text)] }).to eq(expected["tokens"])
  end

  it "gives the Python library's embeddings, with padding and from a graph" do
    model = MiniLM::Model.new(model_folder)
    stored = CUTensor.load_all(File.join(model_folder, "model.safetensors"), only: ["embeddings.LayerNorm.bias"])
    wanted = expected.fetch(stored.values.first.type.name).flatten
    first = model.embed(expected["sentences"]).to_a
    replayed = model.embed(expected["sentences"].reverse).to_a.reverse

    [first, replayed].each do |found|
      expect(found.flatten.zip(wanted).map { |ours, theirs| (ours - theirs).abs }.max).to be < 1e-4
    end
  end

  it "finds a sentence by its meaning" do
    lines = file("lines.txt", "Trains run late.\n\nKnead dough.\xFF\r\n")
    result = ruby(example, "Baking bread", lines, env: { "MINILM_FOLDER" => model_folder })

    expect([result.err, result.out.lines.last(2)]).to match(["", [/0\.\d\d  Knead dough/, /\d  Trains run late/]])
  end

  it "shows the progress of a download, and keeps no file that is not the right one" do
    TCPServer.open("127.0.0.1", 0) do |server|
      hub = Thread.new do
        [File.binread(File.join(model_folder, "vocab.txt")), "no model"].each do |body|
          client = server.accept
          client.gets("\r\n\r\n")
          client.write("HTTP/1.1 200 OK\r\nContent-Length: #{body.size}\r\n\r\n", body) && client.close
        end
      end
      result = ruby(example, env: { "MINILM_FOLDER" => folder, "HF_ENDPOINT" => "http://127.0.0.1:#{server.addr[1]}" })

      expect([result.out, result.err]).to match([/vocab.txt +\[\#{30}\] 100%/, /model.safetensors is not the file/])
      expect(Dir.children(folder)).to eq(["vocab.txt"])
      hub.join
    end
  end
end
