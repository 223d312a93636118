# frozen_string_literal: true

# Prices a call option by following random paths of its share's price, month by month. Black and Scholes's formula
# gives the exact answer to compare with.
#
#   ruby examples/option_price.rb [PATHS]

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

PATHS = Example.size("[PATHS]", gpu: 20_000_000, simulated: 20_000)
SPOT = 100.0
STRIKE = 105.0
INTEREST = 0.05
VOLATILITY = 0.2
MONTHS = 12
YEARS = MONTHS / 12.0
DISCOUNT = Math.exp(-INTEREST * YEARS)
# The mean and the standard deviation of a month's change in the price's logarithm.
DRIFT = (INTEREST - (VOLATILITY * VOLATILITY / 2)) / 12
WOBBLE = VOLATILITY / Math.sqrt(12)

# Box and Muller's method.
def normal = Math.sqrt(-2 * Math.log(1 - rand)) * Math.cos(2 * Math::PI * rand)

# What the option pays at the end of one path, in today's money.
def payoff
  price = SPOT
  MONTHS.times { price *= Math.exp(DRIFT + (WOBBLE * normal)) }
  [price - STRIKE, 0].max * DISCOUNT
end

def chance_below(x) = Math.erfc(-x / Math.sqrt(2)) / 2

def by_formula
  spread = VOLATILITY * Math.sqrt(YEARS)
  middle = Math.log(SPOT / (STRIKE * DISCOUNT)) / spread
  (SPOT * chance_below(middle + (spread / 2))) - (STRIKE * DISCOUNT * chance_below(middle - (spread / 2)))
end

CUDevice.get(0).select
price = Example.timed("Compile, and follow #{PATHS} paths") do
  CUEnumerator.range(0...PATHS, seed: 1).map { payoff }.sum / PATHS
end

# The same method, on the CPU, shows how widely the paths scatter.
srand(1)
scatter = Math.sqrt(Array.new(10_000) { (payoff - by_formula)**2 }.sum / 10_000)
error = scatter / Math.sqrt(PATHS)
puts format("Price %<price>.4f ± %<error>.4f, and %<exact>.4f by the formula", price:, error:, exact: by_formula)
Example.check("the price, within four standard errors", [price], [by_formula], tolerance: 4 * error)
