/* A preload that makes every file system one without shared mappings. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the declaration is libc's. */
void *mmap(void *address, size_t length, int protection, int flags, int descriptor, off_t offset)
{
    if (descriptor < 0 || !(flags & MAP_SHARED))
        return (void *)syscall(SYS_mmap, address, length, protection, flags, descriptor, offset);
    errno = ENODEV;
    return MAP_FAILED;
}
