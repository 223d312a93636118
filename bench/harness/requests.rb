# frozen_string_literal: true

module Bench
  # A Ruby worker's side of the protocol that {Worker} describes.
  module Requests
    class << self
      # The block gets ready, and describes the worker.
      def greet(&)
        $stdout.sync = true
        answer(&)
      end

      # The block gives the total for each request's case, count and size.
      def serve
        $stdin.each_line do |line|
          name, count, size = line.split
          answer { yield name, Integer(count), Integer(size) }
        end
      end

      private

      def answer
        puts "ok #{yield}"
      rescue StandardError, LoadError => e
        puts "error #{e.class}: #{e.message.lines.first&.chomp}"
      end
    end
  end
end
