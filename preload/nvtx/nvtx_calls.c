/* Handles and ids are the tool's where there is one, because NVTX's extensions pass them to it directly. */
#include "nvtx_calls.h"

#include "ranges.h"

struct nvtx_functions nvtx_tool;

#define TOOL(name, otherwise, ...) (nvtx_tool.name ? nvtx_tool.name(__VA_ARGS__) : (otherwise))

static struct nvtx_text ascii(const char *text)
{
    return (struct nvtx_text){NVTX_TEXT_ASCII, text};
}

static struct nvtx_text wide(const wchar_t *text)
{
    return (struct nvtx_text){NVTX_TEXT_WIDE, text};
}

static struct nvtx_text message_of(const struct nvtx_event *event)
{
    return event && event->size >= sizeof *event ? (struct nvtx_text){event->message_type, event->message}
                                                 : ascii(NULL);
}

static uint64_t started(uint64_t id, void *domain, struct nvtx_text name)
{
    if (id)
        ranges_begin(id, domain, name);
    return id;
}

static uint64_t new_id(void)
{
    static uint64_t last;
    return __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
}

/* A mark, a start and a push each come in several forms. */
#define EVENTS(mark, start, push, parameters, domain, name, ...) \
    static void mark parameters \
    { \
        ranges_mark(domain, name); \
        TOOL(mark, (void)0, __VA_ARGS__); \
    } \
    static uint64_t start parameters \
    { \
        return started(TOOL(start, new_id(), __VA_ARGS__), domain, name); \
    } \
    static int push parameters \
    { \
        ranges_begin(RANGE_PUSHED, domain, name); \
        return TOOL(push, NVTX_UNTRACKED, __VA_ARGS__); \
    }
EVENTS(MarkA, RangeStartA, RangePushA, (const char *text), NULL, ascii(text), text)
EVENTS(MarkW, RangeStartW, RangePushW, (const wchar_t *text), NULL, wide(text), text)
EVENTS(MarkEx, RangeStartEx, RangePushEx, (const struct nvtx_event *event), NULL, message_of(event), event)
EVENTS(DomainMarkEx, DomainRangeStartEx, DomainRangePushEx, (void *domain, const struct nvtx_event *event), domain,
       message_of(event), domain, event)

static void RangeEnd(uint64_t id)
{
    if (id)
        ranges_end(id, NULL);
    TOOL(RangeEnd, (void)0, id);
}

static void DomainRangeEnd(void *domain, uint64_t id)
{
    if (id)
        ranges_end(id, domain);
    TOOL(DomainRangeEnd, (void)0, domain, id);
}

static int RangePop(void)
{
    ranges_end(RANGE_PUSHED, NULL);
    return TOOL(RangePop, NVTX_UNTRACKED);
}

static int DomainRangePop(void *domain)
{
    ranges_end(RANGE_PUSHED, domain);
    return TOOL(DomainRangePop, NVTX_UNTRACKED, domain);
}

#define NAMING(call, parameters, scope, name, ...) \
    static void *call parameters \
    { \
        void *handle = TOOL(call, NULL, __VA_ARGS__); \
        return handle || !nvtx_tool.call ? ranges_name_handle(scope, handle, name) : NULL; \
    }
NAMING(DomainCreateA, (const char *text), SCOPE_OF_DOMAINS, ascii(text), text)
NAMING(DomainCreateW, (const wchar_t *text), SCOPE_OF_DOMAINS, wide(text), text)
NAMING(DomainRegisterStringA, (void *domain, const char *text), domain, ascii(text), domain, text)
NAMING(DomainRegisterStringW, (void *domain, const wchar_t *text), domain, wide(text), domain, text)

#define RECORDER(name, ...) .name = (name),
const struct nvtx_functions nvtx_recorders = {NVTX_CALLS(RECORDER)};
