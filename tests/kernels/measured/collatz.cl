// grid 64 1  block 128 1  starts i32 8192  steps i32 8192 out
// The length of each Collatz sequence: a divergent branch, in a loop that threads leave at very different times.
kernel void k(global const int *starts, global int *steps) {
  int i = get_global_id(0), count = 0;
  for (unsigned n = starts[i] + 1; n != 1; count++) {
    if (n % 2 == 0) n /= 2;
    else n = 3 * n + 1;
  }
  steps[i] = count;
}
