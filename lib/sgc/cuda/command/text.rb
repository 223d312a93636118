# frozen_string_literal: true

module SGC
  module Internal
    module Command
      # Lays out plain text for a terminal.
      module Text
        COLUMNS = 80
        # What a table keeps free for its notes.
        NOTE_COLUMNS = 20

        class << self
          # Rows of a name, a value and perhaps a note. The values end in one column.
          def table(rows, indent:)
            widest = rows.map { |name, value| "#{name}  #{value}".size }.max
            width = [widest, COLUMNS - indent - NOTE_COLUMNS].min
            rows.map do |name, value, note|
              "#{" " * indent}#{name} #{value.to_s.rjust(width - name.size - 1)} #{note}".rstrip
            end
          end

          # The label, and the text beside it. Lines break only at spaces, so that a path can be copied whole.
          def hanging(label, text)
            room = COLUMNS - label.size
            lines = text.scrub.lines.flat_map { |line| line.scan(/\S.{0,#{room - 1}}(?=\s|\z)|\S+/) }
            label + lines.map(&:rstrip).join("\n#{" " * label.size}")
          end
        end
      end
    end
  end
end
