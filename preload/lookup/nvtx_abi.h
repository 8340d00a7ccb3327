/* The part of NVTX's interface to tools that the shim uses. tests/unit/test_tool_abi.c holds it against the headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <wchar.h>

#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define NVTX_ENTRY_POINT "InitializeInjectionNvtx2"

enum { NVTX_API_VERSION = 3, NVTX_UNTRACKED = -2 };
enum { NVTX_TABLE_CALLBACKS = 1, NVTX_TABLE_VERSION = 3 };
enum { NVTX_MODULE_CORE = 1, NVTX_MODULE_CORE2 = 5, NVTX_MODULES = 7, NVTX_MOST_SLOTS = 32 };
enum { NVTX_TEXT_ASCII = 1, NVTX_TEXT_WIDE = 2, NVTX_TEXT_REGISTERED = 3 };
#define NVTX_MODULE_SIZES \
    { \
        0, 16, 9, 15, 7, 16, 7 \
    }

struct nvtx_event {
    uint16_t version, size;
    uint32_t category;
    int32_t colour_type;
    uint32_t colour;
    int32_t payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

/* Every library that uses NVTX has a table of its own, whose slots a tool fills. */
struct nvtx_callbacks {
    size_t size;
    int (*get_slots)(int module, void ****slots, unsigned *count);
};

struct nvtx_version {
    size_t size;
    uint32_t version, reserved;
    void (*set_tool_version)(uint32_t version);
};

typedef const void *(*nvtx_get_table)(uint32_t id);
typedef int (*nvtx_entry_point)(nvtx_get_table get_table);

/* CALL(name, module, slot, result, parameters) */
#define NVTX_CALLS(CALL) \
    CALL(MarkEx, CORE, 1, void, (const struct nvtx_event *event)) \
    CALL(MarkA, CORE, 2, void, (const char *text)) \
    CALL(MarkW, CORE, 3, void, (const wchar_t *text)) \
    CALL(RangeStartEx, CORE, 4, uint64_t, (const struct nvtx_event *event)) \
    CALL(RangeStartA, CORE, 5, uint64_t, (const char *text)) \
    CALL(RangeStartW, CORE, 6, uint64_t, (const wchar_t *text)) \
    CALL(RangeEnd, CORE, 7, void, (uint64_t id)) \
    CALL(RangePushEx, CORE, 8, int, (const struct nvtx_event *event)) \
    CALL(RangePushA, CORE, 9, int, (const char *text)) \
    CALL(RangePushW, CORE, 10, int, (const wchar_t *text)) \
    CALL(RangePop, CORE, 11, int, (void)) \
    CALL(DomainMarkEx, CORE2, 1, void, (void *domain, const struct nvtx_event *event)) \
    CALL(DomainRangeStartEx, CORE2, 2, uint64_t, (void *domain, const struct nvtx_event *event)) \
    CALL(DomainRangeEnd, CORE2, 3, void, (void *domain, uint64_t id)) \
    CALL(DomainRangePushEx, CORE2, 4, int, (void *domain, const struct nvtx_event *event)) \
    CALL(DomainRangePop, CORE2, 5, int, (void *domain)) \
    CALL(DomainRegisterStringA, CORE2, 10, void *, (void *domain, const char *text)) \
    CALL(DomainRegisterStringW, CORE2, 11, void *, (void *domain, const wchar_t *text)) \
    CALL(DomainCreateA, CORE2, 12, void *, (const char *text)) \
    CALL(DomainCreateW, CORE2, 13, void *, (const wchar_t *text))

#define NVTX_FIELD(name, module, slot, result, parameters) result(*name) parameters;
struct nvtx_functions {
    NVTX_CALLS(NVTX_FIELD)
};
