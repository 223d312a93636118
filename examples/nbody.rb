# frozen_string_literal: true

# Lets a cloud of bodies collapse under gravity. Several steps are captured once as a graph. A graph's scalar arguments
# are frozen, so the time step, which shrinks from one replay to the next, lives in a __constant__.
#
#   ruby examples/nbody.rb [BODIES]

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

BODIES = Example.size("[BODIES]", gpu: 2048, simulated: 128)
STEPS = 8
REPLAYS = 12
SOFTENING = 0.01
Body = CUStruct.define(:Body, position: [:double, 3], velocity: [:double, 3])

SOURCE = <<~CUDA
  struct Body { double position[3], velocity[3]; };

  __constant__ double time_step;

  __global__ void advance(const Body* before, Body* after, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;

    Body body = before[i];
    double pull[3] = {};
    for (int j = 0; j < count; j++) {
      double gap[3], square = SOFTENING;
      for (int axis = 0; axis < 3; axis++) {
        gap[axis] = before[j].position[axis] - body.position[axis];
        square += gap[axis] * gap[axis];
      }
      double strength = rsqrt(square * square * square);
      for (int axis = 0; axis < 3; axis++) pull[axis] += gap[axis] * strength;
    }
    for (int axis = 0; axis < 3; axis++) {
      body.velocity[axis] += time_step * pull[axis] / count;
      body.position[axis] += time_step * body.velocity[axis];
    }
    after[i] = body;
  }
CUDA

def pull_on(position, bodies)
  bodies.each_with_object([0.0] * 3) do |other, pull|
    gap = Array.new(3) { |axis| other.position[axis] - position[axis] }
    strength = (SOFTENING + gap.sum { |length| length * length })**-1.5
    3.times { |axis| pull[axis] += gap[axis] * strength / BODIES }
  end
end

def advanced(body, bodies, time_step)
  velocity = body.velocity.zip(pull_on(body.position, bodies)).map { |speed, pull| speed + (time_step * pull) }
  Body.new(position: body.position.zip(velocity).map { |place, speed| place + (time_step * speed) }, velocity:)
end

def radius(bodies) = Math.sqrt(bodies.sum { |body| body.position.sum(&:abs2) } / bodies.size)

random = Random.new(1)
bodies = Array.new(BODIES) do
  Body.new(position: Array.new(3) { random.rand(-1.0..1.0) }, velocity: Array.new(3) { random.rand(-0.1..0.1) })
end

CUDevice.get(0).select
kernels = CUModule.compile(SOURCE, defines: { SOFTENING: }, structs: [Body])
advance = kernels.function("advance")
constant = kernels.global_array("time_step", :double)

# A replay starts from the last frame of the one before, and leaves a frame for each step.
frames = Array.new(STEPS + 1) { CUDeviceArray.new(Body, BODIES) }
frames.last.write(bodies)
graph = CUGraph.capture do
  frames.first.write(frames.last)
  frames.each_cons(2) { |before, after| advance.call(before, after, BODIES, threads: BODIES, block: 64) }
end

gpu = []
cpu = []
REPLAYS.times do |replay|
  time_step = 0.02 * (0.9**replay)
  constant.write([time_step])
  graph.launch

  # Ruby follows one body through each replay, among the others as the GPU has placed them.
  followed = random.rand(BODIES)
  start = bodies[followed]
  *history, bodies = frames.map(&:to_a)
  gpu.concat(bodies[followed].to_a.flatten)
  cpu.concat(history.reduce(start) { |body, others| advanced(body, others, time_step) }.to_a.flatten)
  puts format("Replay %<number>2d of #{REPLAYS}: time step %<time_step>.4f, radius %<radius>.4f",
              number: replay + 1, time_step:, radius: radius(bodies))
end
Example.check("one body in each of #{REPLAYS} replays", gpu, cpu, tolerance: 1e-9)
