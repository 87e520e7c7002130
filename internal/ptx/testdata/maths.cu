// Each thread applies some of CUDA's functions to one number.
extern "C" __global__ void __launch_bounds__(128) maths(double *out) {
    const float x = (threadIdx.x + 1) * 0.37f;
    const unsigned word = threadIdx.x * 0x9e3779b9u;
    const double results[] = {
        expf(-x), log1pf(x), roundf(x), round(-1.5 * x), __saturatef(x - 3), atan2f(x, -2), exp((double)x), sqrtf(x),
        (double)__funnelshift_l(word, word, 5), (double)__byte_perm(word, 0, 0x0123),
    };
    constexpr int Count = sizeof results / sizeof *results;
#pragma unroll
    for (int i = 0; i < Count; i++) out[threadIdx.x * Count + i] = results[i];
}
