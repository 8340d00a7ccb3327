/* A preload that makes calls fail, or dawdle, for the shim alone. FAULT names the kind, and FAULT_AFTER how many of
 * its calls go well first. With FAULT_ONCE only one fails. When one has, it creates the file FAULT_WITNESS. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))
#define STRIKES(kind) strikes(kind, __builtin_return_address(0))

enum { SLOW_WRITE_US = 30000 };

void *__libc_malloc(size_t size);                     /* NOLINT(*-reserved-identifier,cert-dcl*) */
void *__libc_calloc(size_t count, size_t size);       /* NOLINT(*-reserved-identifier,cert-dcl*) */
void *__libc_realloc(void *old, size_t size);         /* NOLINT(*-reserved-identifier,cert-dcl*) */
void *__libc_memalign(size_t alignment, size_t size); /* NOLINT(*-reserved-identifier,cert-dcl*) */

static const char *fault, *witness;
static long after, calls;
static bool once;

__attribute__((constructor)) static void read_settings(void)
{
    after = strtol(getenv("FAULT_AFTER") ?: "0", NULL, 10);
    once = getenv("FAULT_ONCE");
    witness = getenv("FAULT_WITNESS");
    fault = getenv("FAULT");
}

static bool strikes(const char *kind, const void *caller)
{
    Dl_info object;
    if (!fault || strcmp(fault, kind) != 0 || !dladdr(caller, &object) || !strstr(object.dli_fname, "libgraphwatch"))
        return false;
    long call = __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
    if (call == after && witness)
        mknod(witness, S_IFREG | 0600, 0);
    return once ? call == after : call >= after;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the declarations are libc's. */

/* The file does not grow, so a store into its mapping would raise SIGBUS, as on a disk that is really full. */
int posix_fallocate(int descriptor, off_t offset, off_t size)
{
    if (STRIKES("slow"))
        usleep(SLOW_WRITE_US);
    return STRIKES("disk_full") ? ENOSPC : REAL(posix_fallocate)(descriptor, offset, size);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if ((flags & O_ACCMODE) != O_RDONLY && STRIKES("read_only"))
        return errno = EROFS, -1;
    return openat(AT_FDCWD, path, flags, mode);
}

#define UNLESS_IT_STRIKES(allocation) (STRIKES("no_memory") ? (errno = ENOMEM, NULL) : (allocation))

void *malloc(size_t size)
{
    return UNLESS_IT_STRIKES(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return UNLESS_IT_STRIKES(__libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
    return UNLESS_IT_STRIKES(__libc_realloc(old, size));
}

void *reallocarray(void *old, size_t count, size_t size)
{
    return UNLESS_IT_STRIKES(REAL(reallocarray)(old, count, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return UNLESS_IT_STRIKES(__libc_memalign(alignment, size));
}

char *strdup(const char *string)
{
    return UNLESS_IT_STRIKES(REAL(strdup)(string));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
