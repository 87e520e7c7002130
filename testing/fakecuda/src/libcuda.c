// A libcuda that hands each call back to the test program that loaded it. See library.go.

extern int fakeCUDACall(const char *name, unsigned long *arguments);

#define F(name)                                                                                       \
    int name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) { \
        unsigned long arguments[] = {a, b, c, d, e, f, g, h, i, j, k};                                \
        return fakeCUDACall(#name, arguments);                                                        \
    }

F(cuInit) F(cuDeviceGetCount) F(cuDeviceGet) F(cuDeviceGetName) F(cuDeviceGetAttribute) F(cuDeviceTotalMem_v2)
F(cuDevicePrimaryCtxRetain) F(cuDevicePrimaryCtxRelease_v2) F(cuCtxSetCurrent) F(cuModuleLoadData) F(cuModuleGetFunction)
F(cuMemGetInfo_v2) F(cuMemAlloc_v2) F(cuMemFree_v2) F(cuMemHostAlloc) F(cuMemFreeHost)
F(cuStreamCreate) F(cuStreamDestroy_v2) F(cuStreamSynchronize) F(cuEventCreate) F(cuEventDestroy_v2) F(cuEventRecord)
F(cuEventSynchronize) F(cuMemsetD8Async) F(cuMemcpyHtoDAsync_v2) F(cuMemcpyDtoHAsync_v2) F(cuLaunchKernel)
