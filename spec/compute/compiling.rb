# frozen_string_literal: true

# What the specs of whole programs and of nvcc share.
module Compiling
  def compiled(source, **options) = CUProgram.compile(source, arch: "compute_90", cache: false, **options)

  # What a kernel with this body leaves in `*p`.
  def stored(body, above = "", **options)
    result = CUDeviceArray.zeros(:int, 1)
    kernel = CUModule.compile("#{above}__global__ void k(int* p) { #{body} }", **options).function("k")
    kernel.call(result, grid: 1, block: 1)
    result.first
  end

  def require_nvcc
    compiled("", compiler: :nvcc, cache: true)
  rescue CULibraryNotFoundError
    raise if ENV["SGC_CUDA_NVCC"]

    skip "nvcc is not installed"
  end
end
