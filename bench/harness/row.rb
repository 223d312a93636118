# frozen_string_literal: true

require_relative "bench"

module Bench
  # One side of a row: a worker's case, with the bytes, threads or kernels that it works on.
  Contender = Struct.new(:label, :worker, :name, :amount)

  # A bound on a row's ratio, or on the gem's own figure where there is no rival.
  Target = Struct.new(:operator, :bound) do
    def met?(value) = value.public_send(operator, bound)
  end

  # How a worker's answer becomes a figure, and how that is written. `scales` goes from small to large.
  Unit = Struct.new(:scales, :work) do
    def figure(answer) = work ? work / answer : answer

    def show(figure)
      name, scale = scales.select { |_, size| figure >= size }.to_a.last || scales.first
      scaled = figure / scale
      "#{scaled >= 100 ? scaled.round : format("%.3g", scaled)} #{name}"
    end
  end

  # One line of the table. With a `baseline`, which is another row, the target bounds the excess over that one's ratio.
  Row = Struct.new(:work, :unit, :ours, :rival, :target, :baseline) do
    def contenders = [ours, rival, *baseline&.contenders].compact
  end

  # A row with its contenders' outcomes: for each, its answers, round by round, or a Failure.
  class Result
    # How finely a row without a target must be known.
    PRECISION = 0.1

    def initialize(row, outcomes)
      @row = row
      @ours, @theirs = outcomes.values_at(row.ours, row.rival).map do |outcome|
        outcome.is_a?(Array) ? outcome.map { |answer| row.unit.figure(answer) } : outcome
      end
      @baseline = Result.new(row.baseline, outcomes) if row.baseline
    end

    def cells
      [work, show(@ours), @row.rival&.label, show(@theirs), ratio&.then { format("%.3f", _1) }, target, verdict]
    end

    def errors
      own = { "gem" => @ours, @row.rival&.label => @theirs }.filter_map do |label, outcome|
        "#{label}: #{outcome.message}" if outcome.is_a?(Failure)
      end
      own | Array(@baseline&.errors)
    end

    def verdict
      return "error" if errors.any?
      return unless @row.target

      @row.target.met?(judged) ? "met" : "MISSED"
    end

    # Whether more rounds would tell little: the median is known well, and to within half its distance from the target.
    def settled?
      return true if errors.any?

      limits = [PRECISION * Bench.median(values), @row.target&.then { (judged - _1.bound).abs / 2 }]
      uncertainty <= limits.compact.min
    end

    def work = @row.work

    protected

    # Round by round, the ratio, or the gem's own figure where there is no rival.
    def values = @theirs ? @ours.zip(@theirs).map { |ours, theirs| ours / theirs } : @ours

    def uncertainty = Math.hypot(Bench.uncertainty(values), @baseline&.uncertainty || 0)

    def ratio = (Bench.median(values) if @theirs && errors.empty?)

    private

    def judged = Bench.median(values) - (@baseline&.ratio || 0)

    def show(outcome) = outcome.is_a?(Failure) ? "error" : outcome && @row.unit.show(Bench.median(outcome))

    def target
      operator, bound = *@row.target
      return unless operator

      base = @baseline&.ratio&.then { format("%.3f + ", _1) }
      "#{operator} #{base}#{@row.rival ? format("%.2f", bound) : @row.unit.show(bound)}"
    end
  end
end
