// Kernels for checking the stand-in on PTX that irc did not write. No CUDA headers are needed.

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define SHARED_CODE __device__
#include "scalars.h"

extern "C" __device__ int printf(const char *, ...);

#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define BLOCK __nvvm_read_ptx_sreg_ctaid_x()
#define THREADS __nvvm_read_ptx_sreg_ntid_x()

extern "C" __global__ void scalars(const u64 *inputs, u64 *results) {
  compute(inputs[BLOCK], inputs[THREAD], results + (BLOCK * THREADS + THREAD) * RESULTS);
}

__device__ u64 total = 1000;
__device__ int largest;
__constant__ int weights[2] = {1, 1};
extern __shared__ u64 partial[];

// Adds to `total` the sum of the ids of all threads.
extern "C" __global__ void reduce() {
  __shared__ int warps;
  int sum = (BLOCK * THREADS + THREAD) * weights[THREAD & 1];
  __nvvm_atom_max_gen_i(&largest, sum);
  for (int distance = 16; distance; distance /= 2) sum += __nvvm_shfl_sync_down_i32(-1, sum, distance, 31);
  if (THREAD % 32 == 0) partial[THREAD / 32] = sum;
  if (THREAD == 0) warps = THREADS / 32;
  __syncthreads();
  if (THREAD < warps) __atomic_fetch_add(&total, partial[THREAD], __ATOMIC_RELAXED);
}

extern "C" __global__ void greet(Record record) {
  printf("%s %d %lld %.17g %c\n", "device", record.tag, (long long)record.wide, record.real, 'x');
}

extern "C" __global__ void poke(int *address) { *address = 1; }
