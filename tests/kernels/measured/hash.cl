// grid 256 1  block 256 1  keys i32 65536  hashes i32 65536 out  rounds 16
// Rounds of multiplications, rotations and exclusive ors on two words, with hardly any memory traffic.
static unsigned rotated(unsigned x, int by) { return x << by | x >> (32 - by); }
kernel void k(global const int *keys, global int *hashes, int rounds) {
  int i = get_global_id(0);
  unsigned left = keys[i], right = i;
  for (int round = 0; round < rounds; round++) {
    left = rotated(left + right, 7) * 0x9e3779b1u;
    right = rotated(right, 19) ^ (left >> 11) ^ round;
  }
  hashes[i] = left ^ right;
}
