# frozen_string_literal: true

# Draws the Mandelbrot set with a Ruby block, and saves it as a PNG, in a new temporary folder unless PATH is given.
#
#   ruby examples/mandelbrot.rb [WIDTH [PATH]]

require "sgc/cuda"
require "tmpdir"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

WIDTH = Example.size("[WIDTH [PATH]]", gpu: 2048, simulated: 256)
HEIGHT = (WIDTH * 0.75).ceil
PIXEL = 3.2 / WIDTH
CORNER = Complex(-2.2, -1.2)
LIMIT = 255

# These methods are plain Ruby. The GPU runs them for the picture, and the CPU for the check.
def escape_time(point)
  z = Complex(0.0, 0.0)
  LIMIT.times do |steps|
    return steps if z.abs2 > 4

    z = (z * z) + point
  end
  LIMIT
end

# From dark blue through orange, and black inside the set.
def shade(steps)
  t = Math.sqrt(steps.fdiv(LIMIT))
  u = 1 - t
  [9 * u * t * t * t, 15 * u * u * t * t, 8.5 * u * u * u * t].map { |level| (level * 255).round }
end

def colour(row, column) = shade(escape_time(CORNER + Complex(column * PIXEL, row * PIXEL)))

CUDevice.get(0).select
picture = CUTensor.new(:uint8, [HEIGHT, WIDTH, 3])
Example.timed("Compile, and draw #{WIDTH} by #{HEIGHT}") do
  CUKernel.times(HEIGHT, WIDTH) do |row, column|
    colour(row, column).each_with_index { |level, channel| picture[row, column, channel] = level }
  end
end

path = ARGV[1] || File.join(Dir.mktmpdir, "mandelbrot.png")
picture.save(path)
puts "Saved #{path}"

# A block rounds as Ruby does, so every pixel must agree exactly.
bytes = picture.to_binary
checked = Example.sample(WIDTH * HEIGHT, 2000)
Example.check("#{checked.size} pixels", checked.flat_map { |at| bytes.unpack("C3", offset: at * 3) },
              checked.flat_map { |at| colour(*at.divmod(WIDTH)) })
