// The three kinds of device variable, barriers, and the runtime's calls for memory, streams, events and devices.
#include <stdio.h>

__constant__ int weights[4];
__device__ int total = 5;

__global__ void reverse(int *data) {
  __shared__ int tile[64];
  extern __shared__ int more[];
  tile[threadIdx.x] = data[threadIdx.x] * weights[threadIdx.x % 4];
  more[threadIdx.x] = threadIdx.x;
  __syncthreads();
  data[threadIdx.x] = tile[63 - threadIdx.x] + more[(threadIdx.x + 1) % 64];
  if (threadIdx.x == 0) total += tile[63];
}

int main() {
  int count, given[4] = {1, 2, 3, 4}, *pinned, *data, *copy, sum;
  cudaDeviceProp properties;
  cudaGetDeviceCount(&count);
  cudaGetDeviceProperties(&properties, 0);
  printf("%d device, warps of %d\n", count, properties.warpSize);

  cudaStream_t stream;
  cudaEvent_t start, stop;
  cudaStreamCreate(&stream);
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  cudaMallocHost(&pinned, 256);
  for (int i = 0; i < 64; i++) pinned[i] = i;
  cudaMalloc(&data, 256);
  cudaMalloc(&copy, 256);
  cudaMemcpyToSymbol(weights, given, sizeof given);
  cudaEventRecord(start, stream);
  cudaMemcpyAsync(data, pinned, 256, cudaMemcpyHostToDevice, stream);
  reverse<<<1, 64, 256, stream>>>(data);
  cudaEventRecord(stop, stream);
  cudaEventSynchronize(stop);
  float milliseconds = -1;
  cudaEventElapsedTime(&milliseconds, start, stop);
  cudaMemset(copy, 1, 256);
  cudaMemcpy(copy, data, 8, cudaMemcpyDeviceToDevice);
  cudaMemcpy(pinned, copy, 256, cudaMemcpyDeviceToHost);
  cudaMemcpyFromSymbol(&sum, total, sizeof sum);
  printf("%d %d %#x, total %d, timed %d\n", pinned[0], pinned[1], pinned[2], sum, milliseconds >= 0);
  cudaFreeHost(pinned);
  cudaStreamDestroy(stream);
}
// prints: 1 device, warps of 32
// prints: 253 188 0x1010101, total 257, timed 1
