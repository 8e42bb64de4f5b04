// Variable-length arrays, computed goto, setjmp, thread-locals, weak symbols and fences.
#include <setjmp.h>
#include <stdio.h>

_Thread_local int calls = 3;
static _Thread_local int *own;
__attribute__((weak)) int fallback(void) { return 7; }
__attribute__((weak)) const int level = 2;
extern int absent(void) __attribute__((weak));
extern int missing __attribute__((weak));

static long triangle(int n) {
  long all = 0;
  for (int round = 1; round <= n; round++) {
    long row[round];
    for (int i = 0; i < round; i++) row[i] = i * round;
    all += row[round - 1];
  }
  return all;
}

static int run(const char *code) {
  static void *const handlers[] = {&&increment, &&twice, &&stop};
  int value = 0;
  goto *handlers[*code++ - '0'];
increment:
  value++;
  goto *handlers[*code++ - '0'];
twice:
  value *= 2;
  goto *handlers[*code++ - '0'];
stop:
  return value;
}

static jmp_buf escape;

static void descend(int depth) {
  calls++;
  if (depth == 0) longjmp(escape, 9);
  descend(depth - 1);
}

int main(void) {
  volatile int attempts = 0;
  switch (setjmp(escape)) {
  case 0:
    attempts++;
    descend(4);
    break;
  case 9:
    if (attempts++ < 2) descend(1);
  }
  own = &calls;
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  printf("%ld %d %d %d\n", triangle(20), run("001012"), attempts, *own);
  printf("%d %d %d %d\n", fallback(), level, absent ? absent() : -1, &missing ? missing : -1);
}
