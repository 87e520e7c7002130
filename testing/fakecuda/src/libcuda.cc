// A libcuda for tests, which runs the real kernels' source on the CPU with a fibre for each thread.
//
// It is strict where hardware may forgive: a stream's work waits until someone waits for it, fresh memory holds rubbish,
// buffers have guards, and every other block runs its threads backwards. It cannot vouch for PTX, races or speed.
//
// It reads these variables at each call:
//   FAKE_CUDA_DEVICES  how many GPUs there are (1)
//   FAKE_CUDA_MEMORY   bytes that can be allocated (1 GiB)
//   FAKE_CUDA_CLAIMED  bytes that it reports on top of those, as if another process took them just afterwards (0)
//   FAKE_CUDA_LOSE_AT  the launch, counted for the process, at which the device is lost (never)
//   FAKE_CUDA_LOG      a file to which it writes its counts, as JSON

#include <cuda.h>
#include <setjmp.h>
#include <ucontext.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

// What the kernels need of CUDA C.
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) ushort4 { unsigned short x, y, z, w; };
static struct { unsigned x, y; } threadIdx, blockIdx, gridDim;
template <class T> static T __ldg(const T *p) { return *p; }
template <class T> static T atomicAdd(T *p, T x) { return (*p += x) - x; }
static double __dadd_rn(double a, double b) { return a + b; }
static double __dsub_rn(double a, double b) { return a - b; }
static double __dmul_rn(double a, double b) { return a * b; }
static long long __double2ll_rz(double x) { return x; }
static long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
static float __int_as_float(int i) { float f; return memcpy(&f, &i, 4), f; }
static void __syncthreads();

#include "kmeans.cu"

namespace {

long long setting(const char *name, long long otherwise) { return getenv(name) && *getenv(name) ? atoll(getenv(name)) : otherwise; }

[[noreturn]] void fail(const char *why) { fprintf(stderr, "fake CUDA driver: %s\n", why), abort(); }

struct Fibre { jmp_buf at; bool begun, done; };
Fibre fibres[1024];
jmp_buf scheduler;
std::function<void()> body;

void pause() { if (!_setjmp(fibres[threadIdx.x].at)) _longjmp(scheduler, 1); }

void resume(unsigned thread) {
    threadIdx.x = thread;
    if (_setjmp(scheduler)) return;
    if (fibres[thread].begun) _longjmp(fibres[thread].at, 1);
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {malloc(128 << 10), 0, 128 << 10};
    makecontext(&context, [] { for (;;) body(), fibres[threadIdx.x].done = true, pause(); }, 0);
    fibres[thread].begun = true;
    setcontext(&context);
}

void runBlock(unsigned threads, bool backwards) {
    for (unsigned i = 0; i < threads; i++) fibres[i].done = false;
    for (unsigned done = 0; done < threads;) {
        for (unsigned i = 0; i < threads; i++) resume(backwards ? threads - 1 - i : i);
        for (unsigned i = 0; i < threads; i++) done += fibres[i].done;
        if (done % threads) fail("only some threads of a block reached a barrier");
    }
}

struct Kernel {
    size_t arity;
    std::function<void(const u64 *)> call;

    template <class... A> Kernel(void (*f)(A...)) : Kernel(f, std::index_sequence_for<A...>()) {}
    template <class... A, size_t... I> Kernel(void (*f)(A...), std::index_sequence<I...>) : arity(sizeof...(A)), call([f](const u64 *args) { f((A)args[I]...); }) {}
};

std::map<std::string, Kernel> kernels = {{"scale", scale}, {"screenFew", screenFew}, {"screenMany", screenMany}, {"settle", settle}, {"tally", tally}, {"measure", measure}};

constexpr size_t Guard = 4096;
constexpr char Rubbish = 0x5a;
std::mutex lock;
std::map<char *, size_t> onDevice, pinned;
std::map<CUstream, std::vector<std::function<void()>>> streams;
long long launches, uploaded, allocations, refusals, contexts, modules, retained, handles;
bool lost;
thread_local long long current;

size_t sizeOf(std::map<char *, size_t> &blocks) {
    size_t sum = 0;
    for (auto [start, size] : blocks) sum += size;
    return sum;
}

void within(std::map<char *, size_t> &blocks, const void *start, size_t size) {
    auto block = blocks.upper_bound((char *)start);
    if (block == blocks.begin() || (--block, (char *)start + size > block->first + block->second)) fail("a copy leaves its buffer, or the host's is not pinned");
}

char *allocate(std::map<char *, size_t> &blocks, size_t size) {
    size_t whole = (size + 3 * Guard) / Guard * Guard;
    char *start = (char *)memset(aligned_alloc(Guard, whole), Rubbish, whole) + Guard;
    return blocks[start] = size, start;
}

CUresult release(std::map<char *, size_t> &blocks, char *start) {
    if (!blocks.count(start)) fail("freeing what is not allocated");
    return free(start - Guard), blocks.erase(start), CUDA_SUCCESS;
}

void checkGuards() {
    static const std::string guard(Guard, Rubbish);
    for (auto [start, size] : onDevice)
        if (memcmp(start - Guard, guard.data(), Guard) || memcmp(start + size, guard.data(), Guard)) fail("a kernel wrote outside its buffer");
}

void log() {
    FILE *out = getenv("FAKE_CUDA_LOG") ? fopen(getenv("FAKE_CUDA_LOG"), "w") : nullptr;
    if (!out) return;
    fprintf(out, R"({"Launches":%lld,"Uploaded":%lld,"Allocations":%lld,"Refusals":%lld,"Contexts":%lld,"Modules":%lld,"Held":%zu})", launches, uploaded,
            allocations, refusals, contexts, modules, sizeOf(onDevice) + sizeOf(pinned) + streams.size());
    fclose(out);
}

CUresult enqueue(CUstream stream, std::function<void()> work) {
    if (!streams.count(stream)) fail("no such stream");
    return streams[stream].push_back(work), CUDA_SUCCESS;
}

} // namespace

static void __syncthreads() { pause(); }

#define LOCKED std::lock_guard<std::mutex> guard(lock)
#define IN_CONTEXT                                                       \
    LOCKED;                                                              \
    if (!retained || current != contexts) return CUDA_ERROR_INVALID_CONTEXT; \
    if (lost) return CUDA_ERROR_LAUNCH_FAILED

CUresult cuInit(unsigned) { return setting("FAKE_CUDA_DEVICES", 1) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
CUresult cuDeviceGetCount(int *count) { return *count = setting("FAKE_CUDA_DEVICES", 1), CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = index, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int size, CUdevice) { return snprintf(name, size, "fake GPU"), CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice) {
    return *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
    LOCKED;
    contexts += retained++ == 0;
    return *context = (CUcontext)(contexts << 20), CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
    LOCKED;
    if (--retained > 0) return CUDA_SUCCESS;
    for (auto *blocks : {&onDevice, &pinned})
        while (!blocks->empty()) release(*blocks, blocks->begin()->first);
    return streams.clear(), lost = false, log(), CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context) { return current = (long long)context >> 20, CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *module, const void *ptx) {
    IN_CONTEXT;
    return modules++, *module = (CUmodule)strdup((const char *)ptx), CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    if (!kernels.count(name) || !strstr((char *)module, (".entry " + std::string(name) + "(").c_str())) return CUDA_ERROR_NOT_FOUND;
    return *function = (CUfunction)&kernels.at(name), CUDA_SUCCESS;
}
CUresult cuMemGetInfo(size_t *available, size_t *total) {
    IN_CONTEXT;
    *total = setting("FAKE_CUDA_MEMORY", 1 << 30) + setting("FAKE_CUDA_CLAIMED", 0);
    return *available = *total - std::min(*total, sizeOf(onDevice)), CUDA_SUCCESS;
}
CUresult cuMemAlloc(CUdeviceptr *start, size_t size) {
    IN_CONTEXT;
    if (sizeOf(onDevice) + size > (size_t)setting("FAKE_CUDA_MEMORY", 1 << 30)) return refusals++, log(), CUDA_ERROR_OUT_OF_MEMORY;
    return allocations++, *start = (CUdeviceptr)allocate(onDevice, size), CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr start) { IN_CONTEXT; return release(onDevice, (char *)start), log(), CUDA_SUCCESS; }
CUresult cuMemHostAlloc(void **start, size_t size, unsigned) { IN_CONTEXT; return allocations++, *start = allocate(pinned, size), CUDA_SUCCESS; }
CUresult cuMemFreeHost(void *start) { IN_CONTEXT; return release(pinned, (char *)start), log(), CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream *stream, unsigned) { IN_CONTEXT; return streams[*stream = (CUstream)(++handles << 20)], CUDA_SUCCESS; }
CUresult cuStreamDestroy(CUstream stream) { IN_CONTEXT; return streams.erase(stream), log(), CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream stream) {
    IN_CONTEXT;
    if (streams.at(stream).empty()) return CUDA_SUCCESS;
    for (auto &work : streams[stream])
        if (!lost) work();
    return streams[stream].clear(), checkGuards(), log(), lost ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    IN_CONTEXT;
    return enqueue(stream, [=] { within(onDevice, (void *)to, size), memset((void *)to, value, size); });
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    IN_CONTEXT;
    return enqueue(stream, [=] { within(onDevice, (void *)to, size), within(pinned, from, size), memcpy((void *)to, from, size), uploaded += size; });
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    IN_CONTEXT;
    return enqueue(stream, [=] { within(onDevice, (void *)from, size), within(pinned, to, size), memcpy(to, (void *)from, size); });
}
CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned, unsigned, unsigned, CUstream stream, void **slots, void **) {
    IN_CONTEXT;
    if (x == 0 || y == 0 || y > 65535 || z != 1 || threads == 0 || threads > 1024) return CUDA_ERROR_INVALID_VALUE;
    const Kernel *kernel = (Kernel *)function;
    std::vector<u64> args;
    while (args.size() < kernel->arity) args.push_back(*(u64 *)slots[args.size()]);
    return enqueue(stream, [=] {
        lost = ++launches == setting("FAKE_CUDA_LOSE_AT", 0);
        body = [&] { kernel->call(args.data()); };
        gridDim = {x, y};
        for (blockIdx.y = 0; blockIdx.y < y && !lost; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < x; blockIdx.x++) runBlock(threads, (launches + blockIdx.x) % 2);
    });
}
