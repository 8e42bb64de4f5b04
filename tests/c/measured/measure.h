// What a measured program is given. `measure.c` and the drivers are always built by clang, so only the subject varies.
#pragma once
#include <stddef.h>

// One round of the work, which the program defines.
void run(void);

// The time between these two counts.
void start_clock(void);
void stop_clock(void);

// Inputs, the same in every round. They are freed when it ends.
void *zeros(size_t bytes);
void *doubles(size_t count);         // between 0 and 1
void *ints(size_t count, int limit); // from 1 to the limit
void *corpus(size_t bytes);          // stretches of words, of records and of noise

// A number that no optimizer can see.
int hidden(int number);

// Adds to the output, by which builds are compared.
void output(const void *data, size_t bytes);

void require(int holds, const char *what);
