/* Properties: who this process is, what it has loaded, and how it is configured. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These need the recorder's lock. The second tells of the processes that this one has ended, and of a lost parent. */
void describe_process(void);
void describe_family_changes(void);

/* These ask the loader or the libraries, so they must be called without the lock. */
void describe_libraries(void);
void describe_nccl(void);
void describe_torch(const void *function_in_libc10);
/* Describes the device the first time that it is seen. */
void describe_device(unsigned device);

/* 0 if it cannot be read. */
uint64_t resident_bytes(void);
/* Needs the recorder's lock. */
void describe_full_tables(void);
void describe_unfollowed_call(const char *key, bool *is_described);
