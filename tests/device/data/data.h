/* The little data that is real: small copies, what a broadcast brings, and what PyTorch works out from that. */
#pragma once
#include "../driver/kernel.h"

/* A piece of work that reads one range and writes another. */
typedef struct Work Work;
struct Work {
    void (*run)(const Work *work);
    char *to;
    const char *from;
    size_t to_size, from_size;
    int64_t operand;
};

/* ---- arrivals.c */
void data_receive(Awaited awaited, void *to, const void *from, size_t size);
bool data_was_received(const void *address);
/* Does it now and returns true, unless it reads bytes that have yet to arrive. */
bool data_run(Work work);
bool data_copy(void *to, const void *from, size_t size);
/* Does the work whose bytes have arrived. */
void data_catch_up(void);

/* ---- integers.c */
void choose_arithmetic(KernelCode *code);
