/* The shim is one more library that uses NVTX, with a table of its own, so the program need not use NVTX at all. */
#include "nvtx_out.h"

#include "base/shim.h"
#include "nvtx_attach.h"

#include <stdarg.h>
#include <stdio.h>

static void *functions[NVTX_MODULES][NVTX_MOST_SLOTS];
static void **slots[NVTX_MODULES][NVTX_MOST_SLOTS + 1];
static struct nvtx_functions tool;
static void *domain;

static int get_slots(int module, void ****table, unsigned *count)
{
    /* What NVTX's own tables hold, counting the unused slot 0. Tools trust these figures. */
    static const unsigned sizes[NVTX_MODULES] = NVTX_MODULE_SIZES;
    if (module <= 0 || module >= NVTX_MODULES)
        return false;
    for (unsigned i = 1; i < sizes[module]; i++)
        slots[module][i] = &functions[module][i];
    if (table)
        *table = slots[module];
    if (count)
        *count = sizes[module];
    return true;
}

static void ignore_version(uint32_t version)
{
    (void)version;
}

static const void *get_table(uint32_t id)
{
    static const struct nvtx_callbacks callbacks = {sizeof callbacks, get_slots};
    static const struct nvtx_version version = {sizeof version, NVTX_API_VERSION, 0, ignore_version};
    return id == NVTX_TABLE_CALLBACKS ? (const void *)&callbacks : id == NVTX_TABLE_VERSION ? &version : NULL;
}

static bool connect(void)
{
    nvtx_entry_point entry_point = nvtx_load_tool();
    if (!entry_point || !nvtx_call_tool(entry_point, get_table))
        return false;
#define TAKE(name, module, index, ...) tool.name = functions[NVTX_MODULE_##module][index];
    NVTX_CALLS(TAKE)
    if (!tool.DomainCreateA || !tool.DomainRangeStartEx || !tool.DomainRangeEnd)
        return false;
    domain = tool.DomainCreateA("graphwatch");
    return true;
}

/* A thread that arrives while another connects goes without, rather than wait for the loader. */
static bool is_connected(void)
{
    static bool tried, connected;
    if (!__atomic_exchange_n(&tried, true, __ATOMIC_RELAXED))
        __atomic_store_n(&connected, connect(), __ATOMIC_RELEASE);
    return __atomic_load_n(&connected, __ATOMIC_ACQUIRE);
}

uint64_t nvtx_out_begin(const char *format, ...)
{
    if (!is_connected())
        return 0;
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct nvtx_event event = {NVTX_API_VERSION, sizeof event, .message_type = NVTX_TEXT_ASCII, .message = text};
    return tool.DomainRangeStartEx(domain, &event);
}

void nvtx_out_end(uint64_t id)
{
    if (id)
        tool.DomainRangeEnd(domain, id);
}
