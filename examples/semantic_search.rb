# frozen_string_literal: true

# Finds sentences by their meaning, with a real language model whose every layer is a Ruby block or a matrix product.
#
#   ruby examples/semantic_search.rb [QUESTION [FILE]]
#
# FILE has a sentence on each line. The first run downloads 87 MiB into ~/.cache/all-MiniLM-L6-v2, or $MINILM_FOLDER.

require "sgc/cuda"
require_relative "support"
require_relative "semantic_search/download"
require_relative "semantic_search/model"
include SGC::CU # rubocop:disable Style/MixinUsage

SENTENCES = [
  "The cat naps on a sunny windowsill.", "Interest rates rose again in March.", "Knead the dough, then let it rise.",
  "The night train leaves at ten.", "Her violin needs a new string.", "Water the tomatoes every morning."
].freeze

def utf8(text) = text.dup.force_encoding("UTF-8").scrub

question = utf8(ARGV.fetch(0, "How do I bake bread?"))
sentences = ARGV[1] ? utf8(File.binread(ARGV[1])).lines.map(&:strip).reject(&:empty?) : SENTENCES
abort "#{ARGV[1]} has no sentences" if sentences.empty?

folder = MiniLM::Download.folder
CUDevice.get(0).select
model = Example.timed("Load the model") { MiniLM::Model.new(folder) }
index = Example.timed("Embed #{sentences.size} sentences") { model.embed(sentences).tap { CUContext.synchronize } }
best = Example.timed("Search") do
  index.matmul(model.embed([question])[0]).gpu.with_index.max_by(3) { |score, _line| score }
end

puts question
best.each { |score, line| puts "  #{format("%5.2f", score)}  #{sentences[line]}" }
