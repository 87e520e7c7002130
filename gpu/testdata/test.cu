extern "C" __global__ void scale(double *values, long long n, float factor, double shift, int sign) {
    const long long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = sign * (values[i] * factor + shift);
}
