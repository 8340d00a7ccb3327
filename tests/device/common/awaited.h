/* Kernels do nothing here, but NCCL's spin until other ranks arrive. The stand-in NCCL gets the same effect from a
 * host function that tells the driver, through a private table, what its stream is to wait for. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Once a turn is over, so are all the earlier turns of the same subject. */
typedef struct {
    bool (*is_over)(void *subject, uint64_t turn);
    void *subject;
    uint64_t turn;
} Awaited;

#define PRIVATE_TABLE_ID "stand-in's table"

typedef struct {
    void (*stream_await)(Awaited awaited); /* only from within a host function */
    /* Copies the bytes once that is over, and holds back the copies that read them. */
    void (*receive)(Awaited awaited, void *to, const void *from, size_t size);
} PrivateTable;
