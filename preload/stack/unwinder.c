#include "unwinder.h"

#include "base/shim.h"
#include "lookup/real_functions.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __aarch64__
#define ARCHITECTURE "aarch64"
#else
#define ARCHITECTURE "x86_64"
#endif

enum { SMALLEST_PAGE = 4096, PAGES_REMEMBERED = 8, NO_SUCH_ACTION = -1, KERNEL_MASK_BYTES = 8 };

/* The start of libunwind's unw_accessors_t. */
struct accessors {
    void *find_proc_info, *put_unwind_info, *get_dyn_info_list_addr;
    int (*access_mem)(void *space, uintptr_t address, uintptr_t *value, int is_write, void *argument);
};

/* The kernel reads the new signal mask before it looks at the action, and then changes nothing. */
static bool is_readable(uintptr_t address)
{
    static THREAD_LOCAL uintptr_t readable[PAGES_REMEMBERED];
    uintptr_t page = address / SMALLEST_PAGE, *known = &readable[page % PAGES_REMEMBERED];
    if (!page || *known == page)
        return page;
    int kept_error = errno;
    syscall(SYS_rt_sigprocmask, NO_SUCH_ACTION, page * SMALLEST_PAGE, NULL, KERNEL_MASK_BYTES);
    if (errno != EFAULT)
        *known = page;
    errno = kept_error;
    return *known == page;
}

static int access_memory(void *space, uintptr_t address, uintptr_t *value, int is_write, void *argument)
{
    (void)space, (void)argument;
    if (is_write)
        *(uintptr_t *)address = *value;
    else if (is_readable(address) && is_readable(address + sizeof *value - 1))
        *value = *(const uintptr_t *)address;
    else
        return -1;
    return 0;
}

/* libunwind tests an address by writing from it into a pipe. Once a program has closed all descriptors and opened
 * files of its own, that would read, write and close those files. */
static void keep_off_descriptors(void *library)
{
    void **space = find_in(library, "_UL" ARCHITECTURE "_local_addr_space");
    struct accessors *(*accessors_of)(void *space) = find_in(library, "_U" ARCHITECTURE "_get_accessors");
    if (space && *space && accessors_of)
        __atomic_store_n(&accessors_of(*space)->access_mem, access_memory, __ATOMIC_RELAXED);
}

/* Loaded globally, libunwind would take over C++ exceptions and break pthread_exit, so it is opened privately. */
unwinder *unwinder_load(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        dlerror();
        return NULL;
    }
    keep_off_descriptors(library);
    return find_in(library, "unw_backtrace");
}
