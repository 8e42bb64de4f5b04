// A kernel, a device function and a C function that another file defines. Each file has a private kernel of one name.
#include <stdio.h>

__global__ void square(int *data);
void finish(int *data);
extern "C" int sum(const int *data, int count);

__device__ int bias() { return 3; }
static __global__ void step(int *data) { data[threadIdx.x] = threadIdx.x; }

int main() {
  int result[4], *data;
  cudaMalloc(&data, sizeof result);
  step<<<1, 4>>>(data);
  square<<<1, 4>>>(data);
  finish(data);
  cudaMemcpy(result, data, sizeof result, cudaMemcpyDeviceToHost);
  printf("%d\n", sum(result, 4));
}
// prints: 260
