/* uthash, set up for tables whose key is a uint64_t named `key`. */
#pragma once

#include "base.h"

#define HASH_FUNCTION(key_pointer, length, hash) ((hash) = (unsigned)mix(0, *(const uint64_t *)(key_pointer)))
#define uthash_fatal(message) fatal("out of memory")
#include <uthash.h>
/* By default a table grows only once some chain has ten entries. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 5U

#define TABLE_FIND(table, wanted) \
    ({ \
        uint64_t key_ = (wanted); \
        __typeof__(&*(table)) found_; \
        HASH_FIND(hh, table, &key_, sizeof key_, found_); \
        found_; \
    })
#define TABLE_ADD(table, entry) HASH_ADD(hh, table, key, sizeof(uint64_t), entry)

/* Finds the entry, or adds one that is zero but for its key. */
#define TABLE_ENSURE(table, wanted) \
    ({ \
        __typeof__(table) entry_ = TABLE_FIND(table, wanted); \
        if (!entry_) { \
            entry_ = keep(sizeof *entry_); \
            entry_->key = (wanted); \
            TABLE_ADD(table, entry_); \
        } \
        entry_; \
    })
