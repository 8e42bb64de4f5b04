// grid 128 1  block 256 1  jitter i32 4096  wanted i32 32768  found i32 32768 out  n 4096
// A search that ends early on a match. The table is random, so entry i stands for the key 3 i plus its lowest bit.
kernel void k(global const int *jitter, global const int *wanted, global int *found, int n) {
  int i = get_global_id(0), key = wanted[i], low = 0, high = n;
  while (low < high) {
    int middle = (low + high) / 2, here = 3 * middle + (jitter[middle] & 1);
    if (here == key) {
      found[i] = middle;
      return;
    }
    if (here < key) low = middle + 1;
    else high = middle;
  }
  found[i] = -low;
}
