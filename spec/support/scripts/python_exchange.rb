# frozen_string_literal: true

# Passes tensors both ways between the gem and a Python library in this process: numpy, torch or cupy.
require_relative "prelude"
require "fiddle"

library = ENV.fetch("LIBRARY")
LIBPYTHON = Fiddle::Handle.new(ENV.fetch("LIBPYTHON"), Fiddle::RTLD_NOW | Fiddle::RTLD_GLOBAL)
ANSWER = Fiddle::Pointer.malloc(8, Fiddle::RUBY_FREE)

def c(name, *arguments)
  types = arguments.map { |argument| argument.is_a?(Integer) ? Fiddle::TYPE_INT : Fiddle::TYPE_VOIDP }
  Fiddle::Function.new(LIBPYTHON[name], types, Fiddle::TYPE_INT).call(*arguments)
end

# Python's lock is free between calls, so that a deleter can take it.
def run(code)
  state = c("PyGILState_Ensure")
  raise "Python failed" unless c("PyRun_SimpleString", "#{code}\0").zero?
ensure
  c("PyGILState_Release", state)
end

def integer(expression)
  run("ctypes.c_int64.from_address(#{ANSWER.to_i}).value = int(#{expression})")
  ANSWER[0, 8].unpack1("q")
end

def soon?
  200.times.any? do
    CUMemory.mem_info
    yield || (sleep(0.01) && false)
  end
end

CUDevice.get(0).select
c("Py_InitializeEx", 0)
c("PyEval_SaveThread")
run(<<~PYTHON)
  import ctypes, #{library} as library
  from ctypes import c_char_p, c_void_p, py_object, pythonapi as api

  FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
  api.PyCapsule_New.restype, api.PyCapsule_New.argtypes = py_object, [c_void_p, c_char_p, c_void_p]
  api.PyCapsule_GetPointer.restype, api.PyCapsule_GetPointer.argtypes = c_void_p, [py_object, c_char_p]
  api.PyCapsule_SetName.argtypes = [py_object, c_char_p]

  class FromRuby:
      def __init__(self, address):
          self.address = address
      def __dlpack__(self, **_):
          return api.PyCapsule_New(self.address, FRESH, None)
      def __dlpack_device__(self):
          return tuple((ctypes.c_int32 * 2).from_address(self.address + 40))

  def for_ruby(tensor):
      capsule = tensor.__dlpack__(max_version=(1, 0))
      address = api.PyCapsule_GetPointer(capsule, FRESH)
      api.PyCapsule_SetName(capsule, USED)
      return address
PYTHON

# NumPy works on the host, which reaches managed memory.
pool = CUMemoryPool.create
where = library == "numpy" ? { memory: :managed } : { allocator: pool }
ours = CUTensor.from(:float, [[1, 2, 3], [4, 5, 6]], **where)
CUContext.synchronize
run("lent = library.from_dlpack(FromRuby(#{ours.transpose.to_dlpack}))")
report = { seen: integer("lent.tolist() == [[1, 4], [2, 5], [3, 6]]") }
run("lent[2] *= 10")
report[:changed] = ours.to_a

# Only the other library's tensor keeps the memory from here on.
back = CUTensor.from_dlpack(integer("for_ruby(lent[1:])"))
address = ours.address
ours.free
run("del lent")
back[0] = 0
report[:back] = [back.shape, back.strides, back.address - address, back.to_a]
is_allocated = lambda do
  library == "numpy" ? CUDevicePtr.wrap(address, 1).attribute(:IS_MANAGED) : pool.stats[:used].positive?
rescue CUInvalidValueError
  false
end
CUMemory.mem_info
report[:kept] = is_allocated.call && true
back.free
report[:released] = soon? { !is_allocated.call }

if library != "numpy"
  run("own = library.arange(6, dtype=library.int32#{", device='cuda'" if library == "torch"}).reshape(2, 3)")
  imported = CUTensor.from_dlpack(integer("for_ruby(own)"))
  wrapped = CUTensor.wrap(integer(library == "torch" ? "own.data_ptr()" : "own.data.ptr"), :int, [2], strides: [3])
  wrapped.fill(9)
  report[:own] = [imported.type, imported.to_a, integer("own.sum().item()")]
end

puts JSON.generate(report)
$stdout.flush
# Python has not been finalised, and its libraries' exit handlers expect that.
exit!(0)
