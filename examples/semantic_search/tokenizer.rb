# frozen_string_literal: true

module MiniLM
  # BERT's tokenizer: it drops case and accents, and cuts each word into the longest pieces that the vocabulary has.
  class Tokenizer
    MOST_TOKENS = 256
    LONGEST_WORD = 100
    # Each of these is a word by itself: punctuation, and Chinese characters.
    SINGLE = %r{\p{P}|[!-/:-@\[-`\{-~\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\u{20000}-\u{2CEAF}\u{2F800}-\u{2FA1F}]}

    def initialize(path)
      @ids = File.readlines(path, chomp: true, encoding: "UTF-8").each_with_index.to_h
    end

    def call(text)
      pieces = words(text).flat_map { |word| pieces(word) || "[UNK]" }
      @ids.values_at("[CLS]", *pieces.first(MOST_TOKENS - 2), "[SEP]")
    end

    private

    def words(text)
      plain = text.scrub("").gsub(/[\t\n\r\p{Z}]/, " ").gsub(/[\p{C}\uFFFD]/, "")
      plain.unicode_normalize(:nfd).gsub(/\p{Mn}/, "").downcase.gsub(SINGLE) { |single| " #{single} " }.split
    end

    def pieces(word, mark = "")
      return if word.size > LONGEST_WORD
      return [] if word.empty?

      length = word.size.downto(1).find { |size| @ids.key?(mark + word[0, size]) } or return
      pieces(word[length..], "##")&.unshift(mark + word[0, length])
    end
  end
end
