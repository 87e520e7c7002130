// The kernel with which a GPU is checked before its first use.
extern "C" __global__ void squareEach(double *numbers) { numbers[threadIdx.x] *= numbers[threadIdx.x]; }
