// Just enough of a C library to run kernels on one core, and to print one integer.

static long system_call(long number, long a, long b, long c, long d, long e) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                     x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

void exit(int status) { system_call(93, status, 0, 0, 0, 0); }
void *mmap(void *at, long size, int access, int flags) { return (void *)system_call(222, 0, size, access, flags, -1); }
int mprotect(void *at, long size, int access) { return system_call(226, (long)at, size, access, 0, 0); }
void *aligned_alloc(long align, long size) { return mmap(0, size, 3, 0x22); }
void free(void *memory) {}
int sched_getaffinity(void) { return -1; }
int pthread_create(void) { return 1; }
int pthread_join(void) { return 1; }
int snprintf(void) { return 0; }
int dprintf(void) { return 0; }
int fflush(void) { return 0; }

void *memset(void *to, int byte, unsigned long size) {
    while (size--) ((volatile char *)to)[size] = byte;
    return to;
}

int printf(const char *format, long number) {
    char text[24], *start = text + sizeof text;
    *--start = '\n';
    for (unsigned long rest = number < 0 ? -(unsigned long)number : number; rest; rest /= 10) *--start = '0' + rest % 10;
    if (number < 0) *--start = '-';
    return system_call(64, 1, (long)start, text + sizeof text - start, 0, 0);
}

int main(void);
void _start(void) { exit(main()); }
