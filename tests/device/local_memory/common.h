#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define THREAD __nvvm_read_ptx_sreg_tid_x()

struct Weights { float w[64]; };
