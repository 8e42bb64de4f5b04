// Atomics, alone and between threads.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_long total;
static atomic_flag lock = ATOMIC_FLAG_INIT;
static atomic_bool started;
static int step, guarded;

static void *count(void *unused) {
    while (!atomic_load_explicit(&started, memory_order_acquire)) {}
    for (int i = 0; i < 10000; i++) {
        total += step;
        while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire)) {}
        guarded++;
        atomic_flag_clear_explicit(&lock, memory_order_release);
    }
    return unused;
}

int main(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, count, NULL);
    step = 3;
    atomic_store_explicit(&started, 1, memory_order_release);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    printf("%ld %d\n", total, guarded);

    atomic_thread_fence(memory_order_seq_cst);
    atomic_signal_fence(memory_order_acquire);
    short small = 12;
    printf("%d ", __atomic_fetch_sub(&small, 20, __ATOMIC_RELAXED));
    printf("%d ", __atomic_fetch_max(&small, 5, __ATOMIC_RELAXED));
    printf("%d ", __atomic_fetch_min((unsigned short *)&small, 65535, __ATOMIC_RELAXED));
    printf("%d ", __atomic_or_fetch(&small, 48, __ATOMIC_ACQ_REL));
    printf("%d ", __atomic_and_fetch(&small, 60, __ATOMIC_RELEASE));
    printf("%d\n", __sync_xor_and_fetch(&small, 1));

    _Atomic(int *) pointer = &step;
    int *expected = &guarded;
    for (int i = 0; i < 2; i++) printf("%d ", atomic_compare_exchange_strong(&pointer, &expected, &guarded));
    _Atomic double real = 1.5;
    real += 2, real -= 0.25, real *= 3;
    printf("%d %g\n", *pointer, real);
    return 0;
}
