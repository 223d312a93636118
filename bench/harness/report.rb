# frozen_string_literal: true

module Bench
  # The table, for a terminal or as Markdown.
  class Report
    COLUMNS = {
      "Work" => :ljust, "Gem" => :rjust, "Rival" => :ljust, "Rival's" => :rjust, "Ratio" => :rjust,
      "Target" => :ljust, "Result" => :ljust
    }.freeze
    LEGEND = "Figures are medians. A ratio is the gem's figure over the rival's, as the median of the rounds."

    def initialize(description, results)
      @description = description.map { |label, text| "#{label}: #{text}" }
      @results = results
    end

    def text
      heading, *rows = aligned.map { |cells| cells.join("  ").rstrip }
      [*@description, "", heading, "-" * heading.size, *rows, "", LEGEND, summary, *errors].join("\n")
    end

    def markdown
      heading, *rows = aligned
      rule = heading.zip(COLUMNS.values).map { |cell, side| (side == :rjust ? ":" : "-").rjust(cell.size, "-") }
      table = [heading, rule, *rows].map { |cells| "| #{cells.join(" | ")} |" }
      paragraphs = [bullets(@description), table, [LEGEND, summary], bullets(errors)].reject(&:empty?)
      "#{paragraphs.map { |lines| lines.join("\n") }.join("\n\n")}\n"
    end

    private

    def bullets(lines) = lines.map { |line| "- #{line}" }

    def aligned
      columns = [COLUMNS.keys, *@results.map { |result| result.cells.map(&:to_s) }].transpose
      columns.zip(COLUMNS.values).map do |cells, side|
        width = cells.map(&:size).max
        cells.map { |cell| cell.public_send(side, width) }
      end.transpose
    end

    def summary
      met, missed, failed = %w[met MISSED error].map { |verdict| @results.count { _1.verdict == verdict } }
      "Targets met: #{met}. Missed: #{missed}. Rows with errors: #{failed}."
    end

    def errors
      failures = @results.flat_map { |result| result.errors.map { |error| [error, result.work] } }
      failures.group_by(&:first).map do |error, rows|
        "#{error} (#{rows.size == 1 ? rows.first.last : "#{rows.size} rows"})"
      end
    end
  end
end
