/* An NVTX tool, as Nsight's is one, that prints every call. Its handles are small numbers, which repeat across domains.
 */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DOMAINS = 8, MOST_STRINGS = 8 };

static const char *domains[MOST_DOMAINS] = {"default"}, *strings[MOST_DOMAINS][MOST_STRINGS];
static int depth;

static uintptr_t add(const char **list, size_t size, const char *text)
{
    for (size_t i = 1; i < size; i++)
        if (!list[i] && (list[i] = strdup(text)))
            return i;
    abort();
}

static uintptr_t create_domain(const char *name)
{
    return add(domains, MOST_DOMAINS, name);
}

static uintptr_t register_string(uintptr_t domain, const char *text)
{
    return add(strings[domain], MOST_STRINGS, text);
}

static void print(const char *call, uintptr_t domain, const char *text)
{
    printf("tool: %s %s: %s\n", call, domains[domain], text);
}

static const char *text_of(uintptr_t domain, const nvtxEventAttributes_t *event)
{
    return event->messageType == NVTX_MESSAGE_TYPE_REGISTERED ? strings[domain][(uintptr_t)event->message.registered]
                                                              : event->message.ascii;
}

static void mark(const char *text)
{
    print("mark", 0, text);
}

static int push(const char *text)
{
    print("push", 0, text);
    return depth++;
}

static int push_in(uintptr_t domain, const nvtxEventAttributes_t *event)
{
    print("push", domain, text_of(domain, event));
    return depth++;
}

static int pop_in(uintptr_t domain)
{
    print("pop", domain, "");
    return --depth;
}

static int pop(void)
{
    return pop_in(0);
}

static nvtxRangeId_t start_in(uintptr_t domain, const nvtxEventAttributes_t *event)
{
    print("start", domain, text_of(domain, event));
    return (uintptr_t)strdup(text_of(domain, event));
}

static void end_in(uintptr_t domain, nvtxRangeId_t id)
{
    print("end", domain, (const char *)id);
}

static void name_thread(uint32_t thread, const char *name)
{
    (void)thread;
    print("thread", 0, name);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable core, core2;
    if (getenv("TOOL_DECLINES") || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &core, NULL) ||
        !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &core2, NULL))
        return 0;
    *core[NVTX_CBID_CORE_MarkA] = (NvtxFunctionPointer)mark;
    *core[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *core[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    *core[NVTX_CBID_CORE_NameOsThreadA] = (NvtxFunctionPointer)name_thread;
    *core2[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *core2[NVTX_CBID_CORE2_DomainRegisterStringA] = (NvtxFunctionPointer)register_string;
    *core2[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push_in;
    *core2[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop_in;
    *core2[NVTX_CBID_CORE2_DomainRangeStartEx] = (NvtxFunctionPointer)start_in;
    *core2[NVTX_CBID_CORE2_DomainRangeEnd] = (NvtxFunctionPointer)end_in;
    return 1;
}

int InitializeInjectionNvtxExtension(void *module)
{
    (void)module;
    print("extension", 0, "");
    return 1;
}
