// Buffers that live in globals, and pairs of kernels that fuse: with int indices, on a matrix, and in grid-stride loops.
#include <stdio.h>
#include <stdlib.h>

float *first, *second;

float *allocate(int count) {
  float *buffer;
  cudaMalloc(&buffer, count * sizeof(float));
  return buffer;
}

__global__ void count_up(float *to, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = i;
}
__global__ void twice(float *to, const float *from, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = 2 * from[i];
}
__global__ void add_row(float *matrix, int side) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < side && y < side) matrix[y * side + x] += y;
}
__global__ void negate(float *to, const float *from, int side) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < side && y < side) to[y * side + x] = -from[y * side + x];
}
__global__ void shift(float *data, int n, float by) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) data[i] += by;
}

void run(int side) {
  int n = side * side;
  float *a = first, *b = second;
  count_up<<<(n + 63) / 64, 64>>>(a, n);
  twice<<<(n + 63) / 64, 64>>>(b, a, n);
  dim3 block(8, 4), grid((side + 7) / 8, (side + 3) / 4);
  add_row<<<grid, block>>>(b, side);
  negate<<<grid, block>>>(a, b, side);
  shift<<<3, 32>>>(a, 400, 0.25f);
  shift<<<3, 32>>>(a, 400, 0.5f);
}

int main(int argc, char **argv) {
  int side = argc > 1 ? atoi(argv[1]) : 20;
  first = allocate(side * side);
  second = allocate(side * side);
  run(side);
  float result[2];
  cudaMemcpy(result, first + 398, sizeof result, cudaMemcpyDeviceToHost);
  printf("%g %g\n", result[0], result[1]);
}
// prints: -814.25 -816.25
