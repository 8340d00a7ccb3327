/* The part of CUPTI's binary interface that the shim uses. tests/unit/test_tool_abi.c holds it against the headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CUPTI_NOT_INITIALIZED = 15, CUPTI_HAS_SUBSCRIBER = 39 };
enum { CUPTI_DRIVER_CALLS = 1, CUPTI_GRAPH_LAUNCH = 514, CUPTI_GRAPH_LAUNCH_PTSZ = 515 };
enum { CUPTI_GRAPH_RUNS = 51, CUPTI_FORCED = 1 };

struct cupti_call {
    int site;
    const void *name, *parameters, *result, *symbol, *context;
    uint32_t context_id;
    uint64_t *correlation_data;
    uint32_t correlation;
};

/* The start of a record, which every version shares. */
struct cupti_graph_run {
    int kind;
    uint32_t correlation;
    uint64_t start, end;
};

typedef void (*cupti_call_handler)(void *data, int domain, uint32_t call, const struct cupti_call *details);
typedef void (*cupti_buffer_source)(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void (*cupti_buffer_sink)(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

#define CUPTI_CALLS(CALL) \
    CALL(cuptiGetResultString, int, const char **) \
    CALL(cuptiGetTimestamp, uint64_t *) \
    CALL(cuptiSubscribe, void **, cupti_call_handler, void *) \
    CALL(cuptiUnsubscribe, void *) \
    CALL(cuptiEnableCallback, uint32_t, void *, int, uint32_t) \
    CALL(cuptiActivityRegisterCallbacks, cupti_buffer_source, cupti_buffer_sink) \
    CALL(cuptiActivityEnable, int) \
    CALL(cuptiActivityDisable, int) \
    CALL(cuptiActivityFlushAll, uint32_t) \
    CALL(cuptiActivityGetNextRecord, uint8_t *, size_t, const struct cupti_graph_run **)

#define CUPTI_FIELD(name, ...) int (*name)(__VA_ARGS__);
struct cupti_functions {
    CUPTI_CALLS(CUPTI_FIELD)
};
