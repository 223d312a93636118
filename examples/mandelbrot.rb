# frozen_string_literal: true

# Draws the Mandelbrot set and saves it as a PNG, in a new temporary folder unless PATH is given.
#
#   ruby examples/mandelbrot.rb [WIDTH [PATH]]

require "sgc/cuda"
require "tmpdir"
require "zlib"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

WIDTH = Example.size("[WIDTH [PATH]]", gpu: 2048, simulated: 512)
HEIGHT = (WIDTH * 0.75).ceil
PIXEL = 3.2 / WIDTH
LEFT = -2.2
TOP = -1.2
LIMIT = 255

SOURCE = <<~CUDA
  __global__ void escape_times(unsigned char* pixels, int width, int height, double2 corner, double pixel) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= width || row >= height) return;

    double real = corner.x + column * pixel, imaginary = corner.y + row * pixel, x = 0, y = 0;
    int steps = 0;
    for (; steps < LIMIT && x * x + y * y <= 4; steps++) {
      double next_x = x * x - y * y + real;
      y = 2 * x * y + imaginary;
      x = next_x;
    }
    pixels[(long)row * width + column] = steps;
  }
CUDA

def escape_time(row, column)
  point = Complex(LEFT + (column * PIXEL), TOP + (row * PIXEL))
  z = Complex(0.0, 0.0)
  (0...LIMIT).find { (z.abs2 > 4).tap { z = (z * z) + point } } || LIMIT
end

# From dark blue through orange, and black inside the set.
def palette
  (0..LIMIT).flat_map do |steps|
    t = Math.sqrt(steps.fdiv(LIMIT))
    [9 * (1 - t) * (t**3), 15 * ((t * (1 - t))**2), 8.5 * ((1 - t)**3) * t].map { |level| (level * 255).round }
  end
end

def png(pixels)
  scanlines = Array.new(HEIGHT) { |row| "\0".b + pixels.byteslice(row * WIDTH, WIDTH) }.join
  chunks = { "IHDR" => [WIDTH, HEIGHT, 8, 3, 0, 0, 0].pack("N2C5"), "PLTE" => palette.pack("C*"),
             "IDAT" => Zlib.deflate(scanlines), "IEND" => "" }
  chunks.sum("\x89PNG\r\n\x1a\n".b) { |name, data| [data.bytesize, name, data, Zlib.crc32(name + data)].pack("Na4a*N") }
end

CUDevice.get(0).select
# Without fused multiply-adds the GPU rounds as Ruby does, so every pixel must agree exactly.
escape_times = CUModule.compile(SOURCE, defines: { LIMIT: }, options: ["--fmad=false"]).function("escape_times")

pixels = Example.timed("Draw #{WIDTH} by #{HEIGHT} pixels") do
  picture = CUDeviceArray.new(:uint8, WIDTH * HEIGHT)
  escape_times.call(picture, WIDTH, HEIGHT, [LEFT, TOP], PIXEL, threads: [WIDTH, HEIGHT])
  picture.to_binary
end

path = ARGV[1] || File.join(Dir.mktmpdir, "mandelbrot.png")
File.binwrite(path, png(pixels))
puts "Saved #{path}"

checked = Example.sample(pixels.bytesize, 2000)
Example.check("#{checked.size} pixels", checked.map { |at| pixels.getbyte(at) },
              checked.map { |at| escape_time(*at.divmod(WIDTH)) })
