// Launches in one, two and three dimensions, templates, references, structs by value, and the runtime's errors.
#include <stdio.h>

struct Range {
  int low, high;
  __host__ __device__ bool has(int i) const { return i >= low && i < high; }
};

__host__ __device__ int side() {
#ifdef __CUDA_ARCH__
  return 2;
#else
  return 1;
#endif
}

template <class T> __device__ void add_to(T &sum, T term) { sum += term; }

template <class T> __global__ void scale(T *data, T factor, Range range) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < range.high; i += blockDim.x * gridDim.x)
    if (range.has(i)) add_to(data[i], data[i] * factor);
}

__global__ void label(int *cells) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  cells[(threadIdx.z * 4 + y) * 4 + x] = 100 * threadIdx.z + 10 * y + x + 1000 * side();
}

int main() {
  float numbers[100], *on_device;
  for (int i = 0; i < 100; i++) numbers[i] = i;
  cudaMalloc(&on_device, sizeof numbers);
  cudaMemcpy(on_device, numbers, sizeof numbers, cudaMemcpyHostToDevice);
  scale<<<2, 16>>>(on_device, 0.5f, Range{10, 90});
  cudaMemcpy(numbers, on_device, sizeof numbers, cudaMemcpyDeviceToHost);
  printf("%g %g %g %g\n", numbers[9], numbers[10], numbers[89], numbers[90]);

  int cells[32], *grid;
  cudaMalloc(&grid, sizeof cells);
  label<<<dim3(2, 2), dim3(2, 2, 2)>>>(grid);
  cudaMemcpy(cells, grid, sizeof cells, cudaMemcpyDeviceToHost);
  printf("%d %d %d, host %d\n", cells[0], cells[7], cells[31], side());

  label<<<1, 2048>>>(grid);
  printf("%s\n", cudaGetErrorName(cudaGetLastError()));
  printf("%s\n", cudaGetErrorString(cudaGetLastError()));
  void *huge;
  printf("%s\n", cudaGetErrorName(cudaMalloc(&huge, 1ull << 50)));
  cudaFree(grid);
  cudaFree(on_device);
}
// prints: 9 15 133.5 90
// prints: 2000 2013 2133, host 1
// prints: cudaErrorInvalidConfiguration
// prints: no error
// prints: cudaErrorMemoryAllocation
