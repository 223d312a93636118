# frozen_string_literal: true

require_relative "row"

module Bench
  # Rows whose contenders take turns, round by round, so that they meet the same noise.
  class Trial
    # `batch` is the number of repeats in one turn.
    def initialize(rows, rounds:, batch: 1, one_core: false)
      @rows = rows
      @rounds = rounds
      @batch = batch
      @one_core = one_core
    end

    def title = @rows.map(&:work).uniq.join("; ")

    def workers = contenders.map(&:worker).uniq

    # The same trial with just the matching rows, or nil if there are none.
    def only(pattern)
      rows = @rows.select { |row| pattern.match?(row.work) }
      Trial.new(rows, rounds: @rounds, batch: @batch, one_core: @one_core) if rows.any?
    end

    def run(team, rounds)
      # The warm-up has all the cores, because the threads that it starts inherit them.
      outcomes = play(team, 1, contenders.to_h { |contender| [contender, []] })
      outcomes.each_value { |outcome| outcome.clear unless outcome.is_a?(Failure) }
      rounds ||= @rounds
      @one_core ? team.on_one_core(workers) { play(team, rounds, outcomes) } : play(team, rounds, outcomes)
      @rows.map { |row| Result.new(row, outcomes[row.ours], outcomes[row.rival]) }
    end

    private

    def contenders = @rows.flat_map { |row| [row.ours, *([row.rival] if row.rival)] }.uniq

    # A contender's outcome is its figure for each round, or the Failure that put it out.
    def play(team, rounds, outcomes)
      rounds.times do |round|
        contenders.rotate(round).each do |contender|
          outcomes[contender] << turn(team[contender.worker], contender) unless outcomes[contender].is_a?(Failure)
        rescue Failure => e
          outcomes[contender] = e
        end
      end
      outcomes
    end

    def turn(worker, contender)
      # A short lead-in pays for switching the GPU and the caches over from the previous process.
      worker.measure(contender.name, @batch.fdiv(10).ceil, contender.amount) if @batch > 1
      worker.measure(contender.name, @batch, contender.amount)
    end
  end
end
