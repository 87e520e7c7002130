// The kernels that take points in, and measure them.

#include "common.cuh"

// unpack turns some rows, which came column by column as float32 or float64, into the values from a point on.
// A block takes neighbouring rows, so that the cache serves most of its reads.
extern "C" __global__ void unpack(const Points *points, const void *columns, int valueBytes, int first, int rows) {
    constexpr unsigned PerBlock = 8 * Threads;
    const unsigned dims = points->dims, end = min((blockIdx.x + 1) * PerBlock, rows * dims);
    double *values = points->values + (i64)first * dims;
#pragma unroll 4
    for (unsigned i = blockIdx.x * PerBlock + threadIdx.x; i < end; i += Threads) {
        const unsigned from = i % dims * rows + i / dims;
        values[i] = valueBytes == 4 ? __ldg((const float *)columns + from) : __ldg((const double *)columns + from);
    }
}

// eachValue gives a thread values of one feature alone, and returns that feature. The grid has a thread for each.
template <class Take>
__device__ inline int eachValue(const Points &points, Take take) {
    const unsigned thread = blockIdx.x * Threads + threadIdx.x, stride = gridDim.x * Threads / points.dims * points.dims;
    const int feature = thread % (unsigned)points.dims;
    if (thread >= stride) return feature;
#pragma unroll 4
    for (i64 i = thread; i < (i64)points.count * points.dims; i += stride) take(feature, __ldg(points.values + i));
    return feature;
}

// largest raises each feature's greatest magnitude. Magnitudes are in the order of their bits.
extern "C" __global__ void largest(const Points *of, u64 *magnitudes) {
    __shared__ u64 ofBlock[1024];
    const Points points = *of;
    for (int feature = threadIdx.x; feature < points.dims; feature += Threads) ofBlock[feature] = 0;
    __syncthreads();
    u64 own = 0;
    const int feature = eachValue(points, [&](int, double x) { own = max(own, (u64)__double_as_longlong(x) << 1 >> 1); });
    atomicMax(&ofBlock[feature], own);
    __syncthreads();
    for (int feature = threadIdx.x; feature < points.dims; feature += Threads) atomicMax(&magnitudes[feature], ofBlock[feature]);
}

// moments adds exact.MomentsOf to four totals for each feature.
extern "C" __global__ void moments(const Points *of, const double *grid, Int *out) {
    constexpr u64 Few = 1 << 16, Middling = 1ull << 40;
    const Points points = *of;
    const Totals totals(out, 4 * points.dims);
    Int sum = {}, low = {}, high = {};
    i64 blurred = 0;
    const int feature = eachValue(points, [&](int feature, double x) {
        const double scaled = __dmul_rn(x, __ldg(grid + feature));
        const i64 whole = __double2ll_rz(scaled);
        const u64 size = whole < 0 ? -whole : whole;
        if (size < Middling) blurred += size >= Few ? -1 : (double)whole != scaled;
        sum = plus(sum, Int{(u64)whole, (u64)(whole >> 63)});
        low = plus(low, Int{size * size, 0});
        high = plus(high, Int{__umul64hi(size, size), 0});
    });
    totals.add(4 * feature, lane(), sum);
    totals.add(4 * feature + 1, lane(), low);
    totals.add(4 * feature + 2, lane(), high);
    totals.add(4 * feature + 3, lane(), Int{(u64)blurred, 0});
    totals.flush();
}

// squares gives each point's squared distance from its centroid.
extern "C" __global__ void squares(const Points *of, const Plan *by, double *out) {
    const Points points = *of;
    const Plan plan = *by;
    const int point = blockIdx.x * Threads + threadIdx.x;
    if (point < points.count) out[point] = square(points, plan, point, points.clusters[point]);
}

// inertia adds the weighted squares to an exact.Sum.
extern "C" __global__ void inertia(const Points *of, const Plan *by, Int *out) {
    constexpr int Fraction = 52, Ranges = 256;
    const Points points = *of;
    const Plan plan = *by;
    const Totals totals(out, Ranges);
    // Most squares lie in two neighbouring ranges of exponents, so a thread keeps the last even one and the last odd one.
    Int sums[2] = {};
    int ranges[2] = {};
    for (int point = blockIdx.x * Threads + threadIdx.x; point < points.count; point += gridDim.x * Threads) {
        const double weight = points.weights ? (double)points.weights[point] : 1;
        const u64 word = __double_as_longlong(__dmul_rn(square(points, plan, point, points.clusters[point]), weight));
        const int stored = word >> Fraction & 0x7ff, exponent = max(stored, 1), range = exponent / 8;
        const u64 digits = (word & ((1ull << Fraction) - 1)) | (u64)min(stored, 1) << Fraction;
#pragma unroll
        for (int odd = 0; odd < 2; odd++) {
            if (range % 2 != odd) continue;
            if (range != ranges[odd]) totals.add(ranges[odd], lane(), sums[odd]), sums[odd] = Int{}, ranges[odd] = range;
            sums[odd] = plus(sums[odd], Int{digits << exponent % 8, 0});
        }
    }
    totals.add(ranges[0], lane(), sums[0]);
    totals.add(ranges[1], lane(), sums[1]);
    totals.flush();
}
