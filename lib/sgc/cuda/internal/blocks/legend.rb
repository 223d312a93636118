# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # Puts what `CUSimulator.check` says of a generated kernel in the program's own lines and names.
      class Legend
        SITE = /blocks\.cu:(\d+)(?:, in \w+\.\w+:\d+)?/
        # A struct's members start this many lines below its head.
        HEAD_LINES = 2

        @known = {}

        class << self
          def note(function, source, translations)
            (@known[function.name] ||= new(function, translations)).add(source, translations)
          end

          def of(kernel) = @known[kernel]
        end

        def initialize(function, translations)
          names = translations.flat_map(&:fields).map { _1.name.sub(/_c\d+\z/, "") }
          first = function.__send__(:native_parameter_count) - names.size + 1
          @symbol = function.name
          @names = names.each.with_index(first).to_h { |name, number| ["argument #{number}", "`#{name}`"] }
          @locations = {}
        end

        # Equal blocks share a kernel, so a line of it may stand for several.
        def add(source, translations)
          lines = source.lines
          translations.each_with_index do |translation, index|
            first = lines.index("struct Block#{index} {\n") + 1 + HEAD_LINES
            translation.accesses.each { |line, at| @locations[first + line] = [*@locations[first + line]] | [at] }
          end
        end

        # The path and the line in the program, if just one of its blocks gave this line of the kernel.
        def location(line) = @locations[line]&.then { |all| all.first if all.one? }

        def reword(text)
          text.gsub(/#{@symbol}|argument \d+|#{SITE}/) do |found|
            next Places.title(found, nil) if found == @symbol

            @names[found] || @locations[found[SITE, 1].to_i]&.map { _1.join(":") }&.join(" or ") || found
          end
        end
      end
    end
  end
end
