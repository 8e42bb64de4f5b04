// Runs the PTX of kernels.cu through the driver API, and makes the mistakes that a driver must refuse.

#include <stdio.h>
#include <stdlib.h>

#define SHARED_CODE
#include "scalars.h"

int cuInit(unsigned), cuDeviceGet(int *, int), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuCtxSynchronize(void), cuModuleLoadData(void **, const void *), cuModuleGetFunction(void **, void *, const char *);
int cuModuleGetGlobal_v2(u64 *, size_t *, void *, const char *), cuMemAlloc_v2(u64 *, size_t), cuMemFree_v2(u64);
int cuMemcpyHtoD_v2(u64, const void *, size_t), cuMemcpyDtoH_v2(void *, u64, size_t);
int cuLaunchKernel(void *, u32, u32, u32, u32, u32, u32, u32, void *, void **, void **);

enum { SUCCESS, INVALID_VALUE, NOT_INITIALIZED = 3, INVALID_CONTEXT = 201, INVALID_PTX = 218, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700 };

#define EXPECT(wanted, found) expect(wanted, found, #found)

static void expect(u64 wanted, u64 found, const char *what) {
  if (wanted == found) return;
  fprintf(stderr, "%s is %llu, not %llu\n", what, found, wanted);
  exit(1);
}

static void *module;

static int launch(const char *name, u32 grid, u32 block, u32 shared, void **params) {
  void *kernel;
  EXPECT(SUCCESS, cuModuleGetFunction(&kernel, module, name));
  return cuLaunchKernel(kernel, grid, 1, 1, block, 1, 1, shared, NULL, params, NULL);
}

static u64 variable(const char *name) {
  u64 address;
  EXPECT(SUCCESS, cuModuleGetGlobal_v2(&address, NULL, module, name));
  return address;
}

static void check_scalars(void) {
  enum { COUNT = 24 };
  static u64 inputs[COUNT] = {0, 1, -1, 2, 127, 128, 0x8000, 0x7fffffff, 0x80000000, 1ull << 63, -7, 1000};
  static u64 results[COUNT][COUNT][RESULTS];
  for (int at = 12; at < COUNT; at++) inputs[at] = (inputs[at - 1] * 6364136223846793005 + at) >> at % 5;
  u64 from, to;
  EXPECT(SUCCESS, cuMemAlloc_v2(&from, sizeof inputs));
  EXPECT(SUCCESS, cuMemAlloc_v2(&to, sizeof results));
  EXPECT(SUCCESS, cuMemcpyHtoD_v2(from, inputs, sizeof inputs));
  EXPECT(SUCCESS, cuMemcpyHtoD_v2(to, results, sizeof results));
  EXPECT(SUCCESS, launch("scalars", COUNT, COUNT, 0, (void *[]){&from, &to}));
  EXPECT(SUCCESS, cuMemcpyDtoH_v2(results, to, sizeof results));
  for (int pair = 0; pair < COUNT * COUNT; pair++) {
    u64 a = inputs[pair / COUNT], b = inputs[pair % COUNT], wanted[RESULTS] = {0};
    compute(a, b, wanted);
    for (int at = 0; at < RESULTS; at++) {
      char what[80];
      snprintf(what, sizeof what, "result %d for %#llx and %#llx", at, a, b);
      expect(wanted[at], results[pair / COUNT][pair % COUNT][at], what);
    }
  }
  EXPECT(SUCCESS, cuMemFree_v2(to));
  EXPECT(INVALID_VALUE, cuMemFree_v2(to));
  EXPECT(INVALID_VALUE, cuMemcpyHtoD_v2(from + 8, inputs, sizeof inputs));
}

static void check_reduction(void) {
  u64 total;
  int largest;
  EXPECT(SUCCESS, cuMemcpyHtoD_v2(variable("weights"), (int[]){2, 2}, 8));
  EXPECT(SUCCESS, launch("reduce", 3, 64, 16, NULL));
  EXPECT(SUCCESS, cuMemcpyDtoH_v2(&total, variable("total"), 8));
  EXPECT(SUCCESS, cuMemcpyDtoH_v2(&largest, variable("largest"), 4));
  EXPECT(1000 + 191 * 192, total);
  EXPECT(2 * 191, largest);
}

int main(void) {
  static char ptx[1 << 22];
  fread(ptx, 1, sizeof ptx - 1, stdin);
  int device;
  void *context, *unused;
  u64 address;
  EXPECT(NOT_INITIALIZED, cuDeviceGet(&device, 0));
  EXPECT(SUCCESS, cuInit(0));
  EXPECT(SUCCESS, cuDeviceGet(&device, 0));
  EXPECT(SUCCESS, cuDevicePrimaryCtxRetain(&context, device));
  EXPECT(INVALID_CONTEXT, cuMemAlloc_v2(&address, 8));
  EXPECT(SUCCESS, cuCtxSetCurrent(context));
  EXPECT(INVALID_VALUE, cuMemAlloc_v2(&address, 0));
  EXPECT(INVALID_PTX, cuModuleLoadData(&unused, ".version 8.1\n.target sm_70\n.address_size 64\n.entry k() { dance; }"));
  EXPECT(SUCCESS, cuModuleLoadData(&module, ptx));
  EXPECT(NOT_FOUND, cuModuleGetFunction(&unused, module, "missing"));
  EXPECT(INVALID_VALUE, launch("reduce", 0, 1, 0, NULL));
  EXPECT(INVALID_VALUE, launch("reduce", 1, 1025, 0, NULL));
  check_scalars();
  check_reduction();
  EXPECT(SUCCESS, launch("greet", 1, 1, 0, (void *[]){&(Record){-3, 0.1, {0}, 1ull << 40}}));
  EXPECT(SUCCESS, cuCtxSynchronize());

  // A fault shows when the host waits, and ruins the context.
  int *on_host = &device;
  EXPECT(SUCCESS, launch("poke", 1, 1, 0, (void *[]){&on_host}));
  EXPECT(ILLEGAL_ADDRESS, cuCtxSynchronize());
  EXPECT(ILLEGAL_ADDRESS, cuMemAlloc_v2(&address, 8));
}
