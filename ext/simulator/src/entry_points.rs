//! The C entry points, and the function that implements each.

use std::ffi::{c_int, c_void};

use crate::abi::{
    ArrayCopy, ArrayLayout, DeviceResource, Handle, In, LaunchConfig, NodeParameters, Out, PoolAccess, PoolProperties,
    Sampler, SharedForBlock, SharedHandle, Text, TextureSource, UpdateResult, Word,
};
use crate::dispatch::EntryPoint;
use crate::{capture, context, copy, device, event, function, graph, launch, limits, memory, module, pool};
use crate::{green, interprocess, nodes, status, stream};
use crate::{tensor_map, texture};

macro_rules! entry_points {
    ($($name:ident($($argument:ident: $type:ty),* $(,)?) => $implementation:path;)*) => {
        #[allow(non_upper_case_globals)]
        mod entries {
            use super::*;
            $(pub static $name: EntryPoint = EntryPoint::new(stringify!($name), || super::$name as *const c_void);)*
        }

        pub static ALL: &[&EntryPoint] = &[$(&entries::$name),*];

        $(
            #[allow(non_snake_case)]
            extern "C" fn $name($($argument: $type),*) -> u32 {
                entries::$name.call(|| $implementation($($argument),*))
            }
        )*
    };
}

entry_points! {
    cuInit(flags: u32) => device::initialize;
    cuDriverGetVersion(version: Out<c_int>) => device::driver_version;
    cuGetErrorName(code: u32, name: Text) => status::name;
    cuGetErrorString(code: u32, text: Text) => status::description;

    cuDeviceGetCount(count: Out<c_int>) => device::count;
    cuDeviceGet(device: Out<c_int>, ordinal: c_int) => device::get;
    cuDeviceGetName(name: Out<u8>, length: c_int, device: c_int) => device::name;
    cuDeviceGetPCIBusId(id: Out<u8>, length: c_int, device: c_int) => device::pci_bus_id;
    cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: c_int) => device::uuid;
    cuDeviceTotalMem_v2(bytes: Out<usize>, device: c_int) => device::total_memory;
    cuDeviceGetAttribute(value: Out<c_int>, attribute: u32, device: c_int) => device::attribute;
    cuDeviceCanAccessPeer(can: Out<c_int>, device: c_int, peer: c_int) => device::can_access_peer;
    cuDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) => context::retain_primary;
    cuDevicePrimaryCtxRelease_v2(device: c_int) => context::release_primary;
    cuDevicePrimaryCtxGetState(device: c_int, flags: Out<u32>, active: Out<c_int>) => context::primary_state;

    cuCtxCreate_v2(context: Out<Handle>, flags: u32, device: c_int) => context::create;
    cuCtxDestroy_v2(context: Handle) => context::destroy;
    cuCtxGetCurrent(context: Out<Handle>) => context::get_current;
    cuCtxSetCurrent(context: Handle) => context::set_current;
    cuCtxPushCurrent_v2(context: Handle) => context::push;
    cuCtxPopCurrent_v2(context: Out<Handle>) => context::pop;
    cuCtxGetId(context: Handle, id: Out<u64>) => context::id;
    cuCtxGetDevice(device: Out<c_int>) => context::device;
    cuCtxGetFlags(flags: Out<u32>) => context::flags;
    cuCtxGetApiVersion(context: Handle, version: Out<u32>) => context::api_version;
    cuCtxGetLimit(value: Out<usize>, limit: u32) => limits::get;
    cuCtxSetLimit(limit: u32, value: usize) => limits::set;
    cuCtxGetCacheConfig(config: Out<u32>) => context::cache_config;
    cuCtxSetCacheConfig(config: u32) => context::set_cache_config;
    cuCtxGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) => stream::priority_range;
    cuCtxSynchronize() => context::synchronize;
    cuCtxRecordEvent(context: Handle, event: Handle) => event::record_context;
    cuCtxEnablePeerAccess(peer: Handle, flags: u32) => context::enable_peer_access;
    cuCtxDisablePeerAccess(peer: Handle) => context::disable_peer_access;

    cuDeviceGetDevResource(device: c_int, resource: Out<DeviceResource>, kind: u32) => green::device_resource;
    cuDevSmResourceSplitByCount(
        groups: Out<DeviceResource>, count: Out<u32>, whole: In<DeviceResource>, rest: Out<DeviceResource>, flags: u32,
        least: u32,
    ) => green::split;
    cuDevResourceGenerateDesc(description: Out<Handle>, resources: In<DeviceResource>, count: u32) => green::describe;
    cuGreenCtxCreate(context: Out<Handle>, description: Handle, device: c_int, flags: u32) => green::create;
    cuGreenCtxDestroy(context: Handle) => green::destroy;
    cuCtxFromGreenCtx(context: Out<Handle>, given: Handle) => green::as_context;
    cuGreenCtxStreamCreate(stream: Out<Handle>, context: Handle, flags: u32, priority: c_int) => green::create_stream;

    cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) => memory::info;
    cuMemAlloc_v2(address: Out<usize>, bytes: usize) => memory::allocate;
    cuMemAllocManaged(address: Out<usize>, bytes: usize, flags: u32) => memory::allocate_managed;
    cuMemFree_v2(address: usize) => memory::free;
    cuMemHostAlloc(address: Out<usize>, bytes: usize, flags: u32) => memory::allocate_pinned;
    cuMemFreeHost(address: usize) => memory::free_pinned;
    cuPointerGetAttribute(value: Out<u8>, attribute: u32, address: usize) => memory::pointer_attribute;

    cuIpcGetMemHandle(handle: Out<SharedHandle>, address: usize) => interprocess::share_memory;
    cuIpcOpenMemHandle_v2(address: Out<usize>, handle: SharedHandle, flags: u32) => interprocess::open_memory;
    cuIpcCloseMemHandle(address: usize) => interprocess::close_memory;
    cuIpcGetEventHandle(handle: Out<SharedHandle>, event: Handle) => interprocess::share_event;
    cuIpcOpenEventHandle(event: Out<Handle>, handle: SharedHandle) => interprocess::open_event;

    cuMemcpyAsync(to: usize, from: usize, bytes: usize, stream: Handle) => copy::unified;
    cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: Handle) => copy::to_device;
    cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: Handle) => copy::to_host;
    cuMemcpyPeerAsync(
        to: usize, to_context: Handle, from: usize, from_context: Handle, bytes: usize, stream: Handle,
    ) => copy::between_peers;
    cuMemsetD8Async(to: usize, value: u8, count: usize, stream: Handle) => copy::fill_8;
    cuMemsetD16Async(to: usize, value: u16, count: usize, stream: Handle) => copy::fill_16;
    cuMemsetD32Async(to: usize, value: u32, count: usize, stream: Handle) => copy::fill_32;
    cuMemsetD2D32Async(
        to: usize, pitch: usize, value: u32, width: usize, height: usize, stream: Handle,
    ) => copy::fill_rows_32;

    cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: c_int) => pool::default;
    cuMemPoolCreate(pool: Out<Handle>, properties: In<PoolProperties>) => pool::create;
    cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<u8>) => pool::attribute;
    cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: In<u8>) => pool::set_attribute;
    cuMemPoolSetAccess(pool: Handle, access: In<PoolAccess>, count: usize) => pool::set_access;
    cuMemPoolTrimTo(pool: Handle, keep: usize) => pool::trim;
    cuMemAllocFromPoolAsync(address: Out<usize>, bytes: usize, pool: Handle, stream: Handle) => pool::allocate;
    cuMemFreeAsync(address: usize, stream: Handle) => pool::free;

    cuModuleLoadDataEx(
        module: Out<Handle>, image: In<u8>, count: u32, options: In<u32>, values: Out<Word>,
    ) => module::load;
    cuModuleUnload(module: Handle) => module::unload;
    cuModuleGetFunction(function: Out<Handle>, module: Handle, name: In<u8>) => module::function;
    cuModuleGetGlobal_v2(address: Out<usize>, bytes: Out<usize>, module: Handle, name: In<u8>) => module::global;
    cuModuleGetFunctionCount(count: Out<u32>, module: Handle) => module::function_count;
    cuModuleEnumerateFunctions(functions: Out<Handle>, count: u32, module: Handle) => module::functions;
    cuFuncGetName(name: Text, function: Handle) => function::name;
    cuFuncGetAttribute(value: Out<c_int>, attribute: u32, function: Handle) => function::attribute;
    cuFuncSetAttribute(function: Handle, attribute: u32, value: c_int) => function::set_attribute;
    cuFuncSetCacheConfig(function: Handle, config: u32) => function::set_cache_config;
    cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>) => function::parameter;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<c_int>, function: Handle, block: c_int, shared: usize,
    ) => function::active_blocks;
    cuOccupancyMaxPotentialBlockSize(
        grid: Out<c_int>, block: Out<c_int>, function: Handle, shared_for: SharedForBlock, shared: usize, limit: c_int,
    ) => function::best_block_size;
    cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: Handle, parameters: In<Word>, extra: In<Word>,
    ) => launch::plain;
    cuLaunchKernelEx(
        config: In<LaunchConfig>, function: Handle, parameters: In<Word>, extra: In<Word>,
    ) => launch::configured;

    cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: c_int) => stream::create;
    cuStreamDestroy_v2(stream: Handle) => stream::destroy;
    cuStreamQuery(stream: Handle) => stream::query;
    cuStreamSynchronize(stream: Handle) => stream::synchronize;
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) => event::make_stream_wait;

    cuEventCreate(event: Out<Handle>, flags: u32) => event::create;
    cuEventDestroy_v2(event: Handle) => event::destroy;
    cuEventRecord(event: Handle, stream: Handle) => event::record;
    cuEventQuery(event: Handle) => event::query;
    cuEventSynchronize(event: Handle) => event::synchronize;
    cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, stop: Handle) => event::elapsed_time;

    cuStreamBeginCapture_v2(stream: Handle, mode: u32) => capture::begin;
    cuStreamBeginCaptureToGraph(
        stream: Handle, graph: Handle, after: In<Handle>, edges: In<u8>, count: usize, mode: u32,
    ) => capture::begin_into;
    cuStreamGetCaptureInfo_v2(
        stream: Handle, status: Out<u32>, id: Out<u64>, graph: Out<Handle>, after: Out<*const Handle>, count: Out<usize>,
    ) => capture::info;
    cuStreamUpdateCaptureDependencies(
        stream: Handle, after: In<Handle>, count: usize, flags: u32,
    ) => capture::update_dependencies;
    cuStreamEndCapture(stream: Handle, graph: Out<Handle>) => capture::end;
    cuGraphConditionalHandleCreate(
        condition: Out<Handle>, graph: Handle, context: Handle, value: u32, flags: u32,
    ) => nodes::create_condition;
    cuGraphAddNode(
        node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, parameters: Out<NodeParameters>,
    ) => nodes::add;
    cuGraphAddChildGraphNode(
        node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, child: Handle,
    ) => nodes::add_child;
    cuGraphAddDependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize) => nodes::add_dependencies;
    cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64) => graph::instantiate;
    cuGraphExecUpdate_v2(executable: Handle, graph: Handle, result: Out<UpdateResult>) => graph::update;
    cuGraphLaunch(executable: Handle, stream: Handle) => graph::launch;
    cuGraphExecDestroy(executable: Handle) => graph::destroy_executable;
    cuGraphDestroy(graph: Handle) => graph::destroy;

    cuMemPrefetchAsync(address: usize, bytes: usize, device: c_int, stream: Handle) => memory::prefetch;
    cuMemAdvise(address: usize, bytes: usize, advice: u32, device: c_int) => memory::advise;

    cuArray3DCreate_v2(array: Out<Handle>, layout: In<ArrayLayout>) => texture::create_array;
    cuArrayDestroy(array: Handle) => texture::destroy_array;
    cuMemcpy3DAsync_v2(request: In<ArrayCopy>, stream: Handle) => texture::copy_to_array;
    cuTexObjectCreate(handle: Out<Handle>, source: In<TextureSource>, sampler: In<Sampler>, view: In<u8>) => texture::create;
    cuTexObjectDestroy(handle: Handle) => texture::destroy;
    cuTensorMapEncodeTiled(
        map: Out<[u8; 128]>, element: u32, rank: u32, start: usize, sizes: In<u64>, pitches: In<u64>, tile: In<u32>,
        steps: In<u32>, interleave: u32, swizzle: u32, promotion: u32, fill: u32,
    ) => tensor_map::encode_tiled;
}
