#include "native_stack.h"

#include "base/shim.h"
#include "trace/definitions.h"
#include "unwinder.h"

#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_BUILD_ID = 32 };

/* On aarch64 libunwind gives addresses that are a byte short of glibc's, within the same instruction. */
#ifdef __aarch64__
enum { INSTRUCTION_ALIGNMENT = 4 };
#else
enum { INSTRUCTION_ALIGNMENT = 1 };
#endif

/* glibc's unwinder is some forty times slower than libunwind's, but it is always there. */
static unwinder *unwind = backtrace;

void native_stack_prepare(void)
{
    unwinder *loaded = unwinder_load();
    if (loaded)
        __atomic_store_n(&unwind, loaded, __ATOMIC_RELAXED);
}

void native_stack_read(struct native_stack *stack)
{
    stack->count = __atomic_load_n(&unwind, __ATOMIC_RELAXED)(stack->addresses, MAX_NATIVE_FRAMES);
}

static bool holds(const struct dl_phdr_info *module, const void *address)
{
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && (uintptr_t)address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

static struct native_module describe(const struct dl_phdr_info *info)
{
    struct native_module module = {.path = info->dlpi_name, .bias = info->dlpi_addr};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        const uint8_t *at = (const uint8_t *)(info->dlpi_addr + segment->p_vaddr), *end = at + segment->p_memsz;
        while (segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const void *)at;
            const uint8_t *contents = at + sizeof *note + (note->n_namesz + 3) / 4 * 4;
            at = contents + (note->n_descsz + 3) / 4 * 4;
            if (note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= MAX_BUILD_ID && at <= end) {
                module.build_id = contents;
                module.build_id_size = note->n_descsz;
            }
        }
    }
    return module;
}

struct search {
    struct native_stack *stack;
    const void *boundary;
};

static int claim_frames(struct dl_phdr_info *module, size_t size, void *search_pointer)
{
    (void)size;
    const struct search *search = search_pointer;
    struct native_stack *stack = search->stack;
    for (int i = 0; i < stack->count; i++) {
        if (!holds(module, stack->addresses[i]))
            continue;
        if (search->boundary && holds(module, search->boundary))
            stack->count = i;
        else if (!holds(module, (const void *)claim_frames))
            stack->modules[i] = describe(module);
    }
    return 0;
}

void native_stack_locate(struct native_stack *stack, const void *boundary)
{
    memset(stack->modules, 0, sizeof stack->modules);
    dl_iterate_phdr(claim_frames, &(struct search){stack, boundary});
}

bool native_stack_passes_through(const struct native_stack *stack, const char *library)
{
    for (int i = 0; i < stack->count; i++)
        if (stack->modules[i].path && strstr(stack->modules[i].path, library))
            return true;
    return false;
}

/* The loader leaves the main program's name empty, and other names as they were given to it. */
static uint32_t intern_path(const char *path)
{
    static char absolute[PATH_MAX];
    return intern_string(*path != '/' && realpath(*path ? path : "/proc/self/exe", absolute) ? absolute : path);
}

uint32_t native_stack_intern(const struct native_stack *stack, uint32_t caller)
{
    static struct definition frames[MAX_NATIVE_FRAMES];
    size_t count = 0;
    for (int i = stack->count - 1; i >= 0; i--) {
        const struct native_module *module = &stack->modules[i];
        if (!module->path)
            continue;
        char build_id[2 * MAX_BUILD_ID + 1] = "";
        for (size_t byte = 0; byte < module->build_id_size; byte++)
            snprintf(build_id + 2 * byte, 3, "%02x", module->build_id[byte]);
        /* One byte back from the return address is inside the call, and so on its line. */
        uint64_t offset = (uintptr_t)stack->addresses[i] - 1 - module->bias;
        offset -= offset % INSTRUCTION_ALIGNMENT;
        frames[count++] = (struct definition){.tag = TAG_native_frame,
                                              .native_frame = {.module = intern_path(module->path),
                                                               .build_id = intern_string(build_id),
                                                               .offset = offset}};
    }
    return intern_stack(caller, frames, count);
}
