# frozen_string_literal: true

require "digest"
require "fileutils"
require "open-uri"

module MiniLM
  # Fetches the model's files on first use. The model is by the sentence-transformers project, under Apache 2.0.
  module Download
    NAME = "sentence-transformers/all-MiniLM-L6-v2"
    SHA256 = {
      "vocab.txt" => "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
      "model.safetensors" => "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"
    }.freeze
    BAR = 30

    class << self
      # A file that is there is used as it is, so the folder may hold other weights of the same shapes.
      def folder(path = ENV.fetch("MINILM_FOLDER") { File.join(Dir.home, ".cache/all-MiniLM-L6-v2") })
        FileUtils.mkdir_p(path)
        SHA256.each_key { |file| fetch(file, File.join(path, file)) unless File.exist?(File.join(path, file)) }
        path
      end

      private

      def fetch(file, path, partial = "#{path}.#{Process.pid}")
        url = URI("#{ENV.fetch("HF_ENDPOINT", "https://huggingface.co")}/#{NAME}/resolve/main/#{file}")
        url.open(**progress(file)) { |body| IO.copy_stream(body, partial) }
        puts
        abort "#{url} is not the file that this program expects" if Digest::SHA256.file(partial) != SHA256[file]
        File.rename(partial, path)
      rescue OpenURI::HTTPError, SocketError, SystemCallError, IOError, Timeout::Error => e
        abort "cannot download #{url} to #{path}: #{e.message}"
      ensure
        FileUtils.rm_f(partial)
      end

      def progress(file)
        total = shown = nil
        show = lambda do |done|
          percent = total&.positive? ? 100 * done / total : 0
          print "\r#{file.ljust(18)} [#{("#" * (BAR * percent / 100)).ljust(BAR)}] #{percent}%" if percent != shown
          shown = percent
        end
        { content_length_proc: ->(bytes) { total = bytes }, progress_proc: show }
      end
    end
  end
end
