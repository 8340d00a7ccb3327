/* The layout of a .gwt file, shared by the shim and the analyzer. docs/contributing/trace-format.md is its description.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TRACE_MAGIC "\x89GWTRACE"
#define TRACE_SUFFIX ".gwt"
#define TRACE_DEFAULT_FOLDER "graphwatch-traces"

enum {
    TRACE_VERSION = 3,
    TRACE_CHUNK_MAGIC = 0x4b4e4843,
    TRACE_CHUNK_SIZE = 256 << 10,
    TRACE_MAX_TEXT = 16 << 10,
    TRACE_MAX_ID = (1 << 24) - 1,
    TRACE_USUAL_MAX_ID = (1 << 20) - 1, /* the shim gives no string, frame or site a higher one */
    TRACE_MAX_DEVICES = 64,
    TRACE_HEARTBEAT_US = 100000,
};

enum trace_ending { ENDING_UNKNOWN, ENDING_EXIT };

/* A property for each process of the job that this one descends from. Its value is 1 for the parent, and so on. */
#define TRACE_ANCESTOR_KEY "ancestor.%u.level"
/* And one for each process that it has sent a signal to end. */
#define TRACE_ENDED_KEY "ended.%u"
/* One for each function that was called and whose work is not followed, and for each of the shim's tables that filled.
 */
#define TRACE_UNFOLLOWED_PREFIX "unfollowed."
/* In a holder's path. A variable of one of the functions that the exception left comes next. */
#define TRACE_PATH_TRACEBACK ".<traceback>"
/* Likewise, for the results that a cache of functools keeps. */
#define TRACE_PATH_CACHE ".<cache>"
#define TRACE_FULL_PREFIX "full."

/* The file is a row of slots of TRACE_CHUNK_SIZE bytes, each holding one chunk. The first slot opens with this. */
struct trace_header {
    char magic[8];
    uint32_t version;
    uint32_t header_size;
    uint32_t chunk_size;
    uint32_t slots;    /* in use; a file that holds fewer was cut off */
    uint64_t start_us; /* since 1970; record times count from here */
    uint64_t end_us;   /* since start_us */
    uint32_t pid;
    uint32_t ending;
    uint32_t exit_status;
    uint32_t stop_errno; /* not 0: recording stopped early for this reason */
    uint64_t alive_us;   /* since start_us: the last sign of life, given only while ranks can wait for each other */
};

/* From version 3 on, the header goes on with this and a table of the records that its writer knows. For each, the table
 * has the tag, one letter for the encoding of each field, and a zero. With it a reader can skip what it does not know,
 * and no record pays for a length. */
struct layout_header {
    uint32_t length;
    uint32_t checksum; /* the low half of the table's XXH3 */
};

#define ENCODING_NUMBER "N"
#define ENCODING_ADDRESS "A"
#define ENCODING_HANDLE "H"
#define ENCODING_TEXT "T"
#define ENCODING_STRING ENCODING_NUMBER
#define ENCODING_STACK ENCODING_NUMBER
#define ENCODING_SITE ENCODING_NUMBER

/* The digest's chunks have a sequence of their own. A vacant slot is about to be used again. */
enum chunk_flags { CHUNK_SEALED = 1, CHUNK_OPENS_EPOCH = 2, CHUNK_OF_DIGEST = 4, CHUNK_VACANT = 8 };

struct chunk_header {
    uint32_t magic;
    uint32_t flags;
    uint32_t sequence; /* the order of reading, which need not be the order of slots */
    uint32_t epoch;
    union {
        struct {
            uint32_t length;  /* of the finished records that follow */
            uint32_t tickets; /* how many queued events they and all before them hold */
        };
        uint64_t committed; /* both are stored at once */
    };
    uint64_t checksum; /* XXH3 of the records, seeded with `sequence`; valid once sealed */
};

/* A tensor event or a graph launch that is yet to be written as a record. A queue of them ends the first slot. */
struct queued_event {
    uint32_t ticket; /* plus one; it is stored last */
    uint16_t tag, device;
    uint32_t thread, stack;
    uint64_t time;
    union {
        struct queued_tensor {
            uint64_t address, size, allocated, reserved;
        } tensor;
        struct queued_launch {
            uint64_t recording, stream;
            uint64_t executable, stream_key; /* for the shim alone */
        } launch;
    };
    uint64_t eager_kernels; /* for the shim alone: how many came before a launch */
};

enum { TRACE_QUEUE_LENGTH = 256, TRACE_QUEUE_BYTES = TRACE_QUEUE_LENGTH * sizeof(struct queued_event) };

_Static_assert(sizeof(struct trace_header) == 64 && sizeof(struct chunk_header) == 32 &&
                   sizeof(struct queued_event) == 64,
               "these are the file format");

enum memory_kind {
    MEMORY_PLAIN,
    MEMORY_MANAGED,
    MEMORY_STREAM_ORDERED,
    MEMORY_PINNED_HOST,
    MEMORY_RESERVATION, /* addresses only */
    MEMORY_PHYSICAL,    /* its "address" is the handle */
    MEMORY_MAPPING,
    MEMORY_IMPORTED,      /* addressable here, but another process's */
    MEMORY_GRAPH,         /* an allocation node */
    MEMORY_PHYSICAL_HOST, /* like MEMORY_PHYSICAL, but located on the host */
    MEMORY_KINDS
};

/* The values are CUgraphNodeType's; kinds not named here are kept as they come. */
enum node_kind { NODE_KERNEL, NODE_COPY, NODE_MEMSET, NODE_HOST, NODE_CHILD };

/* The `offset` of the addresses that copies and memsets hold. */
enum { OFFSET_TARGET = 0, OFFSET_SOURCE = 8 };

/* What a node does with a buffer. One that writes it may read it too; one that updates it is known to. */
enum access { ACCESS_UNKNOWN, ACCESS_READ, ACCESS_WRITE, ACCESS_UPDATE };

enum group_event { GROUP_STARTED, GROUP_LAUNCHED, GROUP_DISCARDED };

enum call_direction { DIRECTION_ALL, DIRECTION_SEND, DIRECTION_RECEIVE };

/* The most telling comes first. */
enum tensor_role {
    TENSOR_PARAMETER,
    TENSOR_GRADIENT,
    TENSOR_BUFFER,
    TENSOR_OPTIMIZER_STATE,
    TENSOR_OF_MODULE,
    TENSOR_OTHER
};

enum walk_reason {
    WALK_FOR_WORK,
    WALK_FOR_RECORDING,
    WALK_FOR_FAILURE,
    WALK_FOR_EXIT,
    WALK_FOR_REPLAYS,
    WALK_FOR_STAGING,
    WALK_REASONS
};

/* What a walk got to the end of: nothing; what the program's own variables lead to; that, and the frames and modules of
 * the libraries that have used the GPU. */
enum reach { REACHED_PART, REACHED_PROGRAM, REACHED_LIBRARIES };

enum omission { OMITS_CONTENTS, OMITS_CAPTURED_CALLS, OMITS_RECORDINGS, OMITS_FAILURES, OMITS_OUT_OF_MEMORY };

struct text {
    const char *bytes;
    size_t length;
};

#define FIELD_TYPE_NUMBER uint64_t
#define FIELD_TYPE_ADDRESS uint64_t
#define FIELD_TYPE_HANDLE uint64_t
#define FIELD_TYPE_TEXT struct text
#define FIELD_TYPE_STRING uint32_t
#define FIELD_TYPE_STACK uint32_t
#define FIELD_TYPE_SITE uint32_t

#define FIELD(kind, name) FIELD_TYPE_##kind name;
#define RECORD(tag, name, class, fields) \
    struct record_##name { \
        fields \
    };
#include "trace_records.def"

enum record_tag {
#define RECORD(tag, name, class, fields) TAG_##name = tag,
#include "trace_records.def"
};

/* Times, addresses and handles are written as differences from these, which restart at 0 in every chunk. */
struct delta_state {
    uint64_t time, address, handle;
};

/* PyTorch's blocks start at multiples of 512 bytes, so most differences can drop nine bits. */
enum { ADDRESS_SHIFT = 9 };
