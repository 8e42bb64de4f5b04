// Scales one array and adds it to another, with one thread for each element.
#include <stdio.h>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

int main(int argc, char **argv) {
  static float ones[1000];
  for (float &one : ones) one = 1;
  float *x, *y, last;
  cudaMalloc(&x, sizeof ones);
  cudaMalloc(&y, sizeof ones);
  cudaMemcpy(x, ones, sizeof ones, cudaMemcpyHostToDevice);
  cudaMemcpy(y, ones, sizeof ones, cudaMemcpyHostToDevice);
  saxpy<<<4, 256>>>(1000, 1.5f * argc, x, y);
  cudaMemcpy(&last, y + 999, sizeof last, cudaMemcpyDeviceToHost);
  printf("%g\n", last);
}
