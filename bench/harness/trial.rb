# frozen_string_literal: true

require_relative "row"

module Bench
  # Rows whose contenders take turns, round by round, so that they meet the same noise.
  class Trial
    FEWEST_ROUNDS = 4

    # `rounds` is the most that it takes, and `batch` the number of repeats in one turn.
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

    # Without a number of `rounds`, it stops as soon as every row is settled.
    def run(team, rounds)
      outcomes = warm_up(team)
      measure = -> { rounds ? rounds.times { play(team, _1, outcomes) } : play_until_settled(team, outcomes) }
      @one_core ? team.on_one_core(workers, &measure) : measure.call
      results(outcomes)
    end

    private

    def contenders = @rows.flat_map(&:contenders).uniq

    def results(outcomes) = @rows.map { |row| Result.new(row, outcomes) }

    # The workers warm up side by side, and on all the cores, because the threads that they start inherit them.
    def warm_up(team)
      threads = contenders.group_by(&:worker).map do |name, own|
        Thread.new { own.map { |contender| [contender, attempt { turn(team[name], contender) && [] }] } }
      end
      threads.flat_map(&:value).to_h
    end

    def play_until_settled(team, outcomes)
      fewest = [FEWEST_ROUNDS, @rounds / 4].max
      @rounds.times do |round|
        play(team, round, outcomes)
        break if round + 1 >= fewest && results(outcomes).all?(&:settled?)
      end
    end

    # A contender's outcome is its figure for each round, or the Failure that put it out.
    def play(team, round, outcomes)
      contenders.rotate(round).each do |contender|
        next if outcomes[contender].is_a?(Failure)

        outcomes[contender] = attempt { outcomes[contender] << turn(team[contender.worker], contender) }
      end
    end

    def attempt
      yield
    rescue Failure => e
      e
    end

    def turn(worker, contender)
      # A short lead-in pays for switching the GPU and the caches over from the previous process.
      worker.measure(contender.name, @batch.fdiv(10).ceil, contender.amount) if @batch > 1
      worker.measure(contender.name, @batch, contender.amount)
    end
  end
end
