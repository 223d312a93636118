# frozen_string_literal: true

require "stringio"
require_relative "support/typed_calls"

# Each example calls every method of the types that it names. cuBLAS and cuSPARSE need a GPU, and are left out.
RSpec.describe "The types in sig/", :rbs, :simulated, skip: Signatures::UNAVAILABLE do
  let(:calls) { TypedCalls.new(Signatures.shipped) }
  let(:array) { CUDeviceArray.from(:float, 1..4) }
  let(:buffer) { Buffer.new(:float, 4, pinned: true) }

  def typed(receiver) = calls.proxy(receiver)

  def call_each(receiver, names, *arguments) = names.each { |name| typed(receiver).__send__(name, *arguments) }

  def expect_covered(*types, except: [])
    expect(calls.problems).to be_empty, calls.problems.join("\n")
    expect(calls.uncalled(*types).map { _1[/[#.](.*)/, 1].to_sym }).to match_array(except)
  end

  it "hold for the driver, enums and errors" do
    call_each(SGC::CU, %i[driver_version available? simulated? healthy? libraries])
    typed(SGC::CU).profile(limit: 1) { typed(SGC::CU).range(:step) { 1 } }
    typed(CUInit).init(0)
    typed(CULimit).symbols
    [:STACK_SIZE, 0, :NONE, 999].each { typed(CULimit)[_1] }
    typed(CUEventFlags).value(:DEFAULT, [1, :DISABLE_TIMING])
    typed(SGC::CU::Error) === 1 # rubocop:disable Style/CaseEquality, Lint/Void
    call_each(CUStandardError.new, %i[code name])
    [CUCompileError, CUInvalidPTXError].each { typed(_1.new).log }

    expect_covered("CU", "CUInit", "_Enum", "Error", "CUStandardError", "CUCompileError", "CUInvalidPTXError")
  end

  it "hold for devices" do
    call_each(CUDevice, %i[count all])
    call_each(CUDevice, %i[get malloc], 1)
    typed(CUDevice).can_access_peer?(device)
    call_each(device, %i[ordinal name uuid pci_bus_id total_mem primary_context select attributes compute_capability
                         properties multiprocessor_count arch_version peak_gflops peak_bandwidth mem_info summary
                         status hash inspect to_s])
    call_each(device, %i[== eql?], device)
    typed(device).attribute(:WARP_SIZE)
    typed(device).partition(8, :rest).each(&:destroy)

    expect_covered("CUDevice", "_Handle")
  end

  it "hold for contexts" do
    context = typed(CUContext).create(%i[SCHED_SPIN MAP_HOST], device)
    typed(CUContext).create(CUDevice.get(1)) do |peer|
      context.with { [CUContext, context].each { call_each(_1, %i[enable_peer_access disable_peer_access], peer) } }
    end
    [CUContext, context].each do |target|
      call_each(target, %i[api_version device limits cache_config synchronize])
      typed(target).limit(:STACK_SIZE)
      typed(target).limit = :STACK_SIZE, 2048
      typed(target).set_limit(0, 1024)
      typed(target).limits = { STACK_SIZE: 4096 }
      typed(target).cache_config = :PREFER_L1
    end
    call_each(CUContext, %i[current stack pop_current])
    typed(CUContext).current = nil
    typed(context).with { 1 }
    call_each(context, %i[partition? multiprocessor_count])
    call_each(context, %i[push_current current? primary? flags attach detach destroy destroyed?])

    expect_covered("CUContext", "_ContextSettings")
  end

  it "hold for streams, events, graphs and timers" do
    stream = typed(CUStream).create(:NON_BLOCKING, priority: 0)
    event = typed(CUEvent).create
    typed(CUStream).create { typed(stream).wait(_1) }
    CUEvent.create(:INTERPROCESS, :DISABLE_TIMING) { typed(CUEvent).open(typed(_1).share) }
    call_each(event, %i[record synchronize query])
    typed(CUEvent).create(:DEFAULT) { typed(CUEvent).elapsed_time(event, _1.record.synchronize) }
    [CUStream, stream].each { typed(_1).wait_event(event, 0) }
    call_each(CUStream, %i[default current priority_range])
    typed(stream).with { array }
    graph = typed(CUGraph).capture { %i[while if].each { typed(CUGraph).__send__(_1, array) { array.fill(0) } } }
    typed(graph).update { array.fill(1) }
    call_each(graph, %i[launch to_dot])
    typed(CUTimer).measure(stream) { array.fill(2) }
    timer = typed(CUTimer).new(stream)
    call_each(timer, %i[stream start split])
    typed(timer).throughput(10, 2)
    call_each(stream, %i[query synchronize address context])
    [graph, event, stream].each { call_each(_1, %i[destroy destroyed?]) }

    expect_covered("CUStream", "CUEvent", "CUGraph", "CUTimer")
  end

  it "hold for arrays and buffers" do
    %i[new zeros].each { typed(CUDeviceArray).__send__(_1, :int, 2, memory: :managed) }
    typed(CUDeviceArray).fill(:half, 2, 1.5, allocator: :plain)
    typed(CUDeviceArray).view(array.pointer, :uint8, 2)
    typed(CUDeviceArray).generate(:long, 2) { _1 * 2 }
    typed(CUDeviceArray).ascending(:double, 2, 0.5, 2)
    call_each(CUDeviceArray, %i[random sorted_random], :int, 2, 1..6)
    [[1, 2], 1..2, 1.step(5, 2), "abcd", StringIO.new("abcd"), buffer].each do |data|
      call_each(CUDeviceArray, %i[from], :float, data)
    end
    typed(Buffer).new(:int, 1, pinned: false)
    typed(Buffer).element_size(:bfloat16)
    call_each(array, %i[context address pointer managed? copy gpu])
    typed(array).attribute(:MEMORY_TYPE)
    typed(array).reshape(2, -1)
    typed(typed(CUDeviceArray.new(:int, 1, memory: :managed)).prefetch(:host)).advise(:read_mostly, 0, set: false)
    typed(array)[0, 2] = [1, 2]
    typed(buffer).pinned?
    typed(typed(buffer).offset(1)).offset(4)
    [array, typed(Buffer).from(:float, 1..4)].each do |elements|
      call_each(elements, %i[type size length empty? element_size nbytes read to_binary to_a each first last dup clone])
      call_each(elements, %i[fill first last offset []], 2)
      [[1..], [9..], [1, 2]].each { typed(elements)[*_1] }
      typed(elements)[0] = 1
      typed(elements).write([1], at: 1, stream: nil)
      [StringIO.new, buffer].each { typed(elements).read(into: _1) }
      typed(elements).each(&:abs)
      call_each(elements, %i[free freed?])
    end
    CUDeviceArray.zeros(:int, 1, memory: :shareable).tap { typed(CUDeviceArray).open(typed(_1).share) }.free

    expect_covered("CUDeviceArray", "Buffer", "MemoryPointer", "_Elements")
  end

  it "hold for enumerators", :nvrtc do
    all = typed(CUEnumerator).range(0...0, precision: :single, seed: 1)
    call_each(all, %i[map collect select filter reject with_index each_with_index sort sort_by uniq running_sum
                      min_by max_by minmax_by find_index find detect each to_cuda])
    typed(all).zip(array)
    call_each(array.gpu, %i[take include?], 1)
    %i[reduce inject].each { call_each(array.gpu, [_1], :+) }
    call_each(array.gpu, %i[sum mean count min max minmax any? all? none? first tally to_a to_array])
    typed(array.gpu).into(array, wait: true)
    typed(array.gpu).histogram(2, 0..4)
    typed(array.gpu.map { [0, _1] }).sum_by_key(1)

    # The block that watches a block's types cannot run on a GPU.
    expect_covered("CUEnumerator", except: [:scan])
  end

  it "hold for structs, textures and transforms", :nvrtc do
    typed(CUStruct).define(:Pair, parts: [:float, 2])
    texture = typed(CUTexture).new(array, filter: :linear, address: :border, normalized: true, channels: 1)
    typed(texture).write(array)
    call_each(texture, %i[type shape context destroy destroyed?])
    call_each(typed(CUTensorMap).tiled(array, box: [4], swizzle: nil), %i[tensor box])
    fft = typed(CUFFT).new(nil)
    call_each(fft, %i[version stream])
    typed(fft).inverse(typed(fft).forward(array, dimensions: 1), into: array)

    expect_covered("CUTexture", "CUTensorMap", "CUFFT")
  end

  it "hold for tensors" do
    %i[new zeros].each { typed(CUTensor).__send__(_1, :bool, [2, 3], memory: :managed) }
    tensor = typed(CUTensor).from(:float, [[1, 2], [3, 4]], allocator: :plain)
    call_each(tensor, %i[type shape strides size nbytes contiguous? context address transpose flatten contiguous dup
                         clone to_a to_binary gpu])
    [[0, 1], [0], [0.., (0..).step(2)]].each { typed(tensor)[*_1] }
    typed(tensor)[0] = [5, 6]
    typed(tensor).fill(1)
    typed(tensor).matmul(tensor, into: nil, type: :float)
    typed(tensor).reshape(4, 1)
    typed(CUTensor).wrap(tensor.address, :float, [2], strides: [2], owner: tensor)
    typed(CUTensor).from_dlpack(typed(tensor).to_dlpack(stream: nil))
    Dir.mktmpdir do |folder|
      typed(tensor).save("#{folder}/one.npy") { |done, total| done + total }
      typed(CUTensor).load("#{folder}/one.npy")
      typed(CUTensor).save_all("#{folder}/all.safetensors", { a: tensor, "b" => array }, metadata: { by: "me" })
      typed(CUTensor).load_all("#{folder}/all.safetensors", only: [:a]) { |done, total| done + total }
    end
    CUTensor.zeros(:int, [1], memory: :shareable).tap { typed(CUTensor).open(typed(_1).share) }.free
    call_each(tensor, %i[free freed?])

    expect_covered("CUTensor")
  end

  it "hold for pointers, pools and copies" do
    pointer = CUDevice.malloc(16)
    { memcpy: [buffer, pointer], memcpy_htod: [pointer, "abcd"], memcpy_dtoh: [buffer.offset(1), pointer],
      memcpy_dtod: [array, pointer], memset: [pointer, 0] }.each do |name, ends|
      call_each(CUMemory, [name], *ends, 4)
      call_each(CUMemory, [:"#{name}_async"], *ends, 4, CUStream.default)
    end
    typed(CUMemory).mem_info
    typed(CUDevicePtr).wrap(pointer.address, 16)
    typed(pointer).offset(4)
    %i[CONTEXT MEMORY_TYPE DEVICE_POINTER DEVICE_ORDINAL].each { typed(pointer).attribute(_1) }
    call_each(pointer, %i[address nbytes free freed?])
    typed(CUMemoryPool).default(0)
    call_each(typed(CUMemoryPool).create(device, keep: 0), %i[device stats trim destroy destroyed?])

    expect_covered("CUMemory", "CUDevicePtr", "CUMemoryPool")
  end

  it "hold for modules, kernels and the simulator" do
    path = fixture("kernels.ptx")
    typed(CUModule).load_data(File.read(path))
    typed(typed(CUModule).new).load(Pathname(path))
    call_each(typed(CUModule.new).load_data(File.read(path)), %i[function_names log unload loaded?])
    typed(kernels).global(:answer)
    typed(kernels).global_array("weights", :float)
    kernel = typed(typed(CUModule).load(path)).function("read_answer")
    call_each(kernel, %i[name signature ptx_version best_block_size])
    call_each(kernel, %i[attribute cache_config= shared_size= block_shape=], 1)
    typed(kernel).occupancy(block: [8, 8], shared: 0)
    call_each(typed(CUScalar).new(:float, 1), %i[type value])
    pointer = CUDevice.malloc(4)
    launches = typed(CUSimulator).record do
      typed(kernel).call(pointer, grid: [2, 2], block: 1, shared: 0, stream: nil, cluster: 2)
      bound = typed(kernel).bind(threads: [2, 2], shared: 0, stream: nil)
      call_each(typed(bound).call(pointer), %i[function grid block])
      typed(kernel).launch_kernel(1, 1, 1, 1, 1, 1, 0, 0, [nil])
      typed(kernel).param = pointer
      call_each(kernel, %i[param_seti param_setf], 0, 1)
      typed(kernel).param_setv(0, pointer, 8)
      typed(kernel).param_set_size(8)
      typed(kernel).launch
      typed(kernel).launch_grid(1, 2)
      typed(kernel).launch_grid_async(1, nil)
    end
    launches.each { call_each(_1, _1.members) }
    typed(CUSimulator).check { typed(CUSimulator).record(run: true) { 1 } }
    typed(CUSimulator).hold { typed(CUSimulator).hide("cuMemAlloc") { 1 } }
    typed(CUSimulator).fail_next("cuMemAlloc", :ERROR_NOT_PERMITTED)

    expect { CUDevice.malloc(1) }.to raise_error(CUNotPermittedError)
    expect_covered("CUModule", "CUFunction", "Bound", "CUScalar", "CUSimulator", "Launch",
                   except: %i[compile compile_file link])
  end

  it "hold for the compiler", :nvrtc do
    Dir.mktmpdir do |folder|
      File.write(path = "#{folder}/one.cu", source = "template <class T> __global__ void one(T* x) { *x = ONE; }")
      options = { name: "one.cu", defines: { ONE: 1 }, include_paths: [folder], headers: { "a.h" => "" },
                  options: ["--use_fast_math"], instantiate: ["one<int>"], cache: true }
      typed(CUModule).compile(source, **options)
      typed(CUModule).compile_file(path, **options)
      program = typed(CUProgram).compile(source, arch: "sm_90", **options)
      call_each(program, %i[ptx cubin log cached? relocatable? function_names load])
      typed(program).signature(:"one<int>")
    end

    expect_covered("CUProgram")
  end

  it "hold for linking", :nvrtc do
    typed(CUModule).link(typed(CUProgram).compile("", arch: "compute_75", lto: true), options: ["-O3"], cache: false)

    expect(calls.problems).to be_empty
  rescue CULibraryNotFoundError
    raise if ENV["SGC_CUDA_NVJITLINK"]

    skip "nvJitLink is not installed"
  end

  it "hold for stream contexts and groups" do
    group = typed(CUDeviceGroup).new(0, CUDevice.get(1))
    typed(CUDeviceGroup).all
    typed(group).with(1) { call_each(group, %i[size each active_index active_device peer_matrix fastest summary]) }
    typed(group).peer?(0, 1)
    typed(group).communicators(timeout: 10).each(&:destroy)
    call_each(CUStreamContext, %i[standard local locals current mutex])
    CUStreamContext.local.destroy
    made = typed(CUStreamContext).create(0, stream: nil, allocator: :plain, seed: 1)
    typed(made).with { typed(made.workspace).fetch(:sums, 8) }
    typed(made).allocator = nil
    call_each(made.workspace, %i[nbytes clear])
    call_each(made, %i[context device index select stream aux_stream event page_locked workspace random timer allocator
                       fft synchronize destroy destroyed?])
    # On another Thread, because the selection lasts.
    Thread.new { call_each(group, %i[[] activate activate_for_copy], 0) }.join

    expect_covered("CUStreamContext", "Workspace", "CUDeviceGroup", except: %i[blas sparse] * 2)
  end

  it "hold for profiles" do
    profile = SGC::CU.profile { SGC::CU.range("all") { array.fill(1).to_a && CUDeviceArray.ascending(:int, 9) } }
    call_each(profile, %i[result events totals duration idle waiting compiling dropped lost to_s inspect])
    (profile.events + profile.totals).each { call_each(_1, _1.members) }
    Dir.mktmpdir { typed(profile).save("#{_1}/profile.json") }

    expect_covered("CUProfile", "Event", "Total")
  end

  it "hold for communicators" do
    typed(CUCommunicator).create(typed(CUCommunicator).unique_id, rank: 0, size: 1).then { typed(_1).abort }
    typed(CUCommunicator).join(timeout: 10) do |world|
      call_each(world, %i[all_reduce reduce broadcast all_gather reduce_scatter], array)
      typed(CUCommunicator).group { typed(world).send_to(0, array) && typed(world).receive_from(0, array.dup) }
      call_each(world, %i[rank size context device barrier destroy destroyed?])
    end

    expect_covered("CUCommunicator")
  end

  it "hold for topologies" do
    found = typed(CUTopology).discover
    resource = typed(CUTopology::ComputeResource).new(type: "Core")
    space = typed(CUTopology::MemorySpace).new(size: 8, usage: nil)
    described = typed(CUTopology::Device).new(id: 1, compute_resources: [resource], extra: { "Rack" => 4 })
    typed(described).add_compute_resource(resource)
    typed(described).add_memory_space(space)
    [typed(CUTopology::Device).from_json(described.to_json), found.devices.first].each do |part|
      call_each(part, %i[id type name uuid compute_capability multiprocessor_count peers compute_resources
                         memory_spaces discovered? context inspect])
    end
    typed(found.devices.first).select
    call_each(resource, %i[type inspect])
    call_each(space, %i[type size usage inspect])
    call_each(found, %i[devices metadata inspect to_h to_json hash])
    call_each(found, %i[merge == eql?], typed(CUTopology).new(devices: [described], metadata: "rack"))
    decimal = typed(typed(CUTopology).from_json('{"Devices": [], "Metadata": 1e999}'))["Metadata"]
    call_each(decimal, %i[to_s inspect to_json to_f hash])
    call_each(decimal, %i[== eql?], decimal)

    expect_covered("CUTopology", "Device", "ComputeResource", "MemorySpace", "Decimal", "_Record")
  end
end
