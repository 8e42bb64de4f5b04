// Atomics, shuffles, votes, math and printf in a kernel.
#include <stdio.h>

struct Totals { int count, largest; unsigned ballot; float sum; int last; };

__global__ void gather(Totals *totals) {
  __shared__ int staged[32];
  int lane = threadIdx.x, sum = lane;
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  staged[lane] = sum + lane;
  __syncwarp();
  unsigned ballot = __ballot_sync(~0u, lane % 4 == 0);
  atomicAdd(&totals->count, 1);
  atomicMax(&totals->largest, staged[31 - lane]);
  atomicAdd(&totals->sum, sqrtf(float(lane * lane)));
  if (lane == 0) {
    totals->ballot = ballot;
    atomicCAS(&totals->last, 0, __popc(ballot));
    printf("kernel: %d %.4f %.4f %s\n", sum, expf(1.0f + lane), pow(2.0, 0.5 + lane), "text");
  }
}

int main() {
  Totals totals = {}, *on_device;
  cudaMalloc(&on_device, sizeof totals);
  cudaMemcpy(on_device, &totals, sizeof totals, cudaMemcpyHostToDevice);
  printf("before\n");
  gather<<<1, 32>>>(on_device);
  cudaMemcpy(&totals, on_device, sizeof totals, cudaMemcpyDeviceToHost);
  printf("%d %d %x %g %d\n", totals.count, totals.largest, totals.ballot, totals.sum, totals.last);
}
// prints: before
// prints: kernel: 496 2.7183 1.4142 text
// prints: 32 527 11111111 496 8
