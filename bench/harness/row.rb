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

  # One line of the table.
  Row = Struct.new(:work, :unit, :ours, :rival, :target)

  # A row with the outcome of each side: its answers, round by round, or a Failure.
  class Result
    def initialize(row, ours, theirs)
      @row = row
      @ours, @theirs = [ours, theirs].map do |outcome|
        outcome.is_a?(Array) ? outcome.map { |answer| row.unit.figure(answer) } : outcome
      end
    end

    def cells
      [work, show(@ours), @row.rival&.label, show(@theirs), ratio&.then { format("%.3f", _1) }, target, verdict]
    end

    def errors
      { "gem" => @ours, @row.rival&.label => @theirs }.filter_map do |label, outcome|
        "#{label}: #{outcome.message}" if outcome.is_a?(Failure)
      end
    end

    def verdict
      return "error" if errors.any?
      return unless @row.target

      @row.target.met?(ratio || Bench.median(@ours)) ? "met" : "MISSED"
    end

    def work = @row.work

    private

    def ratio = (Bench.median(@ours.zip(@theirs).map { |ours, theirs| ours / theirs }) if @theirs && errors.empty?)

    def show(outcome) = outcome.is_a?(Failure) ? "error" : outcome && @row.unit.show(Bench.median(outcome))

    def target
      operator, bound = *@row.target
      "#{operator} #{@row.rival ? format("%.2f", bound) : @row.unit.show(bound)}" if operator
    end
  end
end
