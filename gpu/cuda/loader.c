//go:build cuda

// Stands in for libcuda at link time, and loads it when it is first needed. Linked to the real library, a program would
// not start without a driver, and gorgonia.org/cu would end it at start-up without a device.

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define HIDDEN __attribute__((visibility("hidden"))) // so that the driver never calls these in place of its own

enum { Success = 0, StubLibrary = 34, NotFound = 500 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *library;
static int started;

static void *find(void) {
    const char *path = getenv("TRACKBEAM_LIBCUDA");
    if (path && *path) return dlopen(path, RTLD_NOW);
    void *found = dlopen("libcuda.so.1", RTLD_NOW);
    if (found) return found;
    // Dataflow mounts the driver off the loader's path, where it would not find its own compiler either.
    dlopen("/usr/local/nvidia/lib64/libnvidia-ptxjitcompiler.so.1", RTLD_NOW);
    return dlopen("/usr/local/nvidia/lib64/libcuda.so.1", RTLD_NOW);
}

HIDDEN int trackbeam_load_driver(void) {
    pthread_mutex_lock(&lock);
    int loaded = library || (library = find());
    pthread_mutex_unlock(&lock);
    return loaded;
}

HIDDEN int trackbeam_start_driver(void) {
    if (!trackbeam_load_driver()) return StubLibrary;
    pthread_mutex_lock(&lock);
    int (*init)(unsigned) = dlsym(library, "cuInit");
    int result = started ? Success : init ? init(0) : NotFound;
    started = result == Success;
    pthread_mutex_unlock(&lock);
    return result;
}

HIDDEN int cuInit(unsigned flags) { return Success; }

// The calls that matter here take at most eleven integers or pointers, which pass through whatever their number.
typedef int (*Call)(long, long, long, long, long, long, long, long, long, long, long);

static int resolve(Call *cache, const char *name, Call *call) {
    if ((*call = __atomic_load_n(cache, __ATOMIC_ACQUIRE))) return Success;
    int result = trackbeam_start_driver();
    if (result != Success) return result;
    __atomic_store_n(cache, *call = (Call)dlsym(library, name), __ATOMIC_RELEASE);
    return *call ? Success : NotFound;
}

#define F(name)                                                                                               \
    HIDDEN int name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) { \
        static Call cache;                                                                                    \
        Call call;                                                                                            \
        int result = resolve(&cache, #name, &call);                                                           \
        return result == Success ? call(a, b, c, d, e, f, g, h, i, j, k) : result;                            \
    }

// All that gorgonia.org/cu and driver.go refer to.
F(cuArray3DCreate_v2) F(cuArray3DGetDescriptor_v2) F(cuArrayCreate_v2) F(cuArrayDestroy) F(cuArrayGetDescriptor_v2)
F(cuCtxCreate_v2) F(cuCtxDestroy_v2) F(cuCtxDisablePeerAccess) F(cuCtxEnablePeerAccess) F(cuCtxGetApiVersion)
F(cuCtxGetCacheConfig) F(cuCtxGetCurrent) F(cuCtxGetDevice) F(cuCtxGetFlags) F(cuCtxGetLimit) F(cuCtxGetSharedMemConfig)
F(cuCtxGetStreamPriorityRange) F(cuCtxPopCurrent_v2) F(cuCtxPushCurrent_v2) F(cuCtxResetPersistingL2Cache)
F(cuCtxSetCacheConfig) F(cuCtxSetCurrent) F(cuCtxSetLimit) F(cuCtxSetSharedMemConfig) F(cuCtxSynchronize)
F(cuDeviceCanAccessPeer) F(cuDeviceGet) F(cuDeviceGetAttribute) F(cuDeviceGetCount) F(cuDeviceGetName)
F(cuDeviceGetP2PAttribute) F(cuDeviceGetUuid) F(cuDevicePrimaryCtxGetState) F(cuDevicePrimaryCtxRelease_v2)
F(cuDevicePrimaryCtxReset_v2) F(cuDevicePrimaryCtxRetain) F(cuDevicePrimaryCtxSetFlags_v2) F(cuDeviceTotalMem_v2)
F(cuDriverGetVersion) F(cuEventCreate) F(cuEventDestroy_v2) F(cuEventElapsedTime) F(cuEventQuery) F(cuEventRecord)
F(cuEventSynchronize) F(cuFuncGetAttribute) F(cuFuncSetCacheConfig) F(cuFuncSetSharedMemConfig) F(cuGraphAddChildGraphNode)
F(cuGraphAddDependencies) F(cuGraphAddEmptyNode) F(cuGraphAddHostNode) F(cuGraphAddKernelNode_v2) F(cuGraphAddMemcpyNode)
F(cuGraphAddMemsetNode) F(cuGraphClone) F(cuGraphCreate) F(cuGraphDestroy) F(cuGraphDestroyNode) F(cuGraphExecDestroy)
F(cuGraphGetEdges) F(cuLaunchKernel) F(cuLinkAddData_v2) F(cuLinkAddFile_v2) F(cuLinkComplete) F(cuLinkCreate_v2)
F(cuLinkDestroy) F(cuMemAdvise) F(cuMemAllocManaged) F(cuMemAllocPitch_v2) F(cuMemAlloc_v2) F(cuMemFreeHost) F(cuMemFree_v2)
F(cuMemGetAddressRange_v2) F(cuMemGetInfo_v2) F(cuMemHostAlloc) F(cuMemPrefetchAsync) F(cuMemcpy) F(cuMemcpy2DAsync_v2)
F(cuMemcpy2DUnaligned_v2) F(cuMemcpy2D_v2) F(cuMemcpy3DAsync_v2) F(cuMemcpy3DPeer) F(cuMemcpy3DPeerAsync) F(cuMemcpy3D_v2)
F(cuMemcpyAsync) F(cuMemcpyAtoA_v2) F(cuMemcpyAtoD_v2) F(cuMemcpyAtoHAsync_v2) F(cuMemcpyAtoH_v2) F(cuMemcpyDtoA_v2)
F(cuMemcpyDtoDAsync_v2) F(cuMemcpyDtoD_v2) F(cuMemcpyDtoHAsync_v2) F(cuMemcpyDtoH_v2) F(cuMemcpyHtoAAsync_v2)
F(cuMemcpyHtoA_v2) F(cuMemcpyHtoDAsync_v2) F(cuMemcpyHtoD_v2) F(cuMemcpyPeer) F(cuMemcpyPeerAsync) F(cuMemsetD16Async)
F(cuMemsetD16_v2) F(cuMemsetD2D16Async) F(cuMemsetD2D16_v2) F(cuMemsetD2D32Async) F(cuMemsetD2D32_v2) F(cuMemsetD2D8Async)
F(cuMemsetD2D8_v2) F(cuMemsetD32Async) F(cuMemsetD32_v2) F(cuMemsetD8Async) F(cuMemsetD8_v2) F(cuModuleGetFunction)
F(cuModuleGetGlobal_v2) F(cuModuleGetSurfRef) F(cuModuleGetTexRef) F(cuModuleLoad) F(cuModuleLoadData) F(cuModuleLoadDataEx)
F(cuModuleLoadFatBinary) F(cuModuleUnload) F(cuOccupancyMaxActiveBlocksPerMultiprocessor)
F(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags) F(cuPointerGetAttribute) F(cuPointerSetAttribute)
F(cuStreamAttachMemAsync) F(cuStreamCreate) F(cuStreamCreateWithPriority) F(cuStreamDestroy_v2) F(cuStreamGetFlags)
F(cuStreamGetPriority) F(cuStreamQuery) F(cuStreamSynchronize) F(cuStreamWaitEvent) F(cuStreamWaitValue32_v2)
F(cuStreamWriteValue32_v2) F(cuSurfRefGetArray) F(cuSurfRefSetArray) F(cuTexRefGetAddressMode) F(cuTexRefGetAddress_v2)
F(cuTexRefGetArray) F(cuTexRefGetBorderColor) F(cuTexRefGetFilterMode) F(cuTexRefGetFlags) F(cuTexRefGetFormat)
F(cuTexRefGetMaxAnisotropy) F(cuTexRefSetAddress2D_v3) F(cuTexRefSetAddressMode) F(cuTexRefSetAddress_v2)
F(cuTexRefSetArray) F(cuTexRefSetBorderColor) F(cuTexRefSetFilterMode) F(cuTexRefSetFlags) F(cuTexRefSetFormat)
F(cuTexRefSetMaxAnisotropy) F(cuTexRefSetMipmapFilterMode) F(cuTexRefSetMipmapLevelBias) F(cuTexRefSetMipmapLevelClamp)
