// What the kernels of K-Means share. "go generate" compiles each .cu file beside this one to PTX.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned short Cluster;

constexpr int Warp = 32, Warps = 8, Threads = Warps * Warp;
constexpr int Group = 4 * Warp; // A warp looks at so many points at once, four to a thread.
constexpr unsigned AllLanes = 0xffffffff;
constexpr Cluster None = 0xffff;

// An Int is an exact.Int.
struct alignas(16) Int {
    u64 low, high;
};

// Points are the arrays of some points, which part.go lays out. They have room for whole blocks of any kernel.
struct Points {
    int count, dims;
    double *values;     // by point and feature
    const i64 *weights; // null if each point counts once
    Cluster *clusters;
    void *tiles;        // the values as single.cu or half.cu screens them
    // The rest is for half.cu alone.
    float *slacks;
    Cluster *verdicts;
    uint4 *candidates;
};

// A Plan is what a round needs apart from the points. plan.go fills it in.
struct Plan {
    int k, slots;         // slots is k, padded to whole panels
    int anew, tallying;   // Anew, the points come from no cluster.
    float gain, margin, floor;
    int steps;            // of 16 features, in half.cu
    const double *factor, *grid; // by feature
    const double *origin, *lens; // by feature: the tiles hold (value - origin) * lens
    const double *centroids;     // by centroid and feature
    const float *weights;        // by feature, in single.cu
    void *table;                 // the centroids as single.cu or half.cu screens with them
    float *biases, *slacks;      // by slot, in half.cu
    u64 *measured;               // how many pairs half.cu has left to float64
    Int *totals;                 // by centroid and feature, and then the weights by centroid
};

__device__ inline int lane() { return threadIdx.x % Warp; }

__device__ inline float infinity() { return __int_as_float(0x7f800000); }

__device__ inline Int plus(Int a, Int b) {
    const u64 low = a.low + b.low;
    return Int{low, a.high + b.high + (low < a.low)};
}

__device__ inline Int product(i64 a, i64 b) { return Int{(u64)a * (u64)b, (u64)__mul64hi(a, b)}; }

// Whoever overflows the low word carries, so the order of the additions does not matter.
__device__ inline void addAtomically(Int *total, Int x) {
    const u64 old = atomicAdd(&total->low, x.low);
    const u64 high = x.high + (old + x.low < old);
    if (high != 0) atomicAdd(&total->high, high);
}

constexpr int SharedCells = 1024;
__shared__ Int sharedCells[SharedCells];

// Totals are exact sums that a whole grid adds to. Where they fit, a block keeps its own in shared memory until it ends,
// in as many copies as there is room for, so that threads seldom meet. All threads of a block make and flush them.
struct Totals {
    Int *global;
    int cells, copies;

    __device__ Totals(Int *global, int cells) : global(global), cells(cells), copies(Warp) {
        while (copies * cells > SharedCells) copies /= 2;
        for (int i = threadIdx.x; i < copies * cells; i += Threads) sharedCells[i] = Int{};
        __syncthreads();
    }

    __device__ void add(int cell, int salt, Int x) const {
        if (copies > 0)
            addAtomically(&sharedCells[cell * copies + (salt & (copies - 1))], x);
        else
            addAtomically(&global[cell], x);
    }

    __device__ void flush() const {
        __syncthreads();
        for (int cell = threadIdx.x; copies > 0 && cell < cells; cell += Threads) {
            Int sum = {};
#pragma unroll 1
            for (int copy = 0; copy < copies; copy++) sum = plus(sum, sharedCells[cell * copies + copy]);
            if (sum.low != 0 || sum.high != 0) addAtomically(&global[cell], sum);
        }
    }
};

// term is one feature's part of Space.Square. The intrinsics keep the compiler from fusing its operations.
__device__ inline double term(const Points &points, const Plan &plan, i64 point, int cluster, int feature) {
    const double x = __ldg(points.values + point * points.dims + feature);
    const double y = __ldg(plan.centroids + cluster * points.dims + feature);
    const double delta = __dmul_rn(__dsub_rn(x, y), __ldg(plan.factor + feature));
    return __dmul_rn(delta, delta);
}

// square is Space.Square, to the last bit.
__device__ inline double square(const Points &points, const Plan &plan, i64 point, int cluster) {
    double sum = 0;
#pragma unroll 2
    for (int feature = 0; feature < points.dims; feature++) sum = __dadd_rn(sum, term(points, plan, point, cluster, feature));
    return sum;
}
