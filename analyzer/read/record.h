/* One decoded record. */
#pragma once

#include "trace_format.h"

/* Not in the file: it stands where records are missing. The digest's records come between the last two kinds. */
#define TAG_gap ((enum record_tag)0)
enum gap_kind { GAP_DAMAGE, GAP_SIZE_CAP, GAP_SIZE_CAP_END };

struct record {
    enum record_tag tag;
    uint64_t time;
    union {
        enum gap_kind gap;
#define RECORD(tag, name, class, fields) struct record_##name name;
#include "trace_records.def"
    };
};
