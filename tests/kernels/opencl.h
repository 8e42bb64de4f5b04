// As much of OpenCL C as the measured kernels use, so that clang can compile them as C for `irc import`.

// These are defined in opencl.ir.
long thread_id(int axis), block_id(int axis), block_dim(int axis);
void barrier(int fences);

#define kernel
#define global
// The benchmark turns each static variable into a shared global.
#define local static
#define CLK_LOCAL_MEM_FENCE 1

#define get_local_id thread_id
#define get_group_id block_id
#define get_local_size block_dim
#define get_global_id(axis) (block_id(axis) * block_dim(axis) + thread_id(axis))
#define sqrt __builtin_sqrtf
