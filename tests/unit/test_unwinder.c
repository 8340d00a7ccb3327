#include "unit.h"

#include "preload/stack/unwinder.c"

#include <sys/mman.h>

void *find_in(void *handle, const char *name)
{
    return dlsym(handle, name);
}

TEST(a_wrong_guess_at_a_frame_is_refused_and_does_not_crash)
{
    uintptr_t page = sysconf(_SC_PAGESIZE), value = 0;
    uintptr_t *words = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t barred = (uintptr_t)words + page, unmapped = barred + page;
    assert_int_equal(mprotect((void *)barred, page, PROT_NONE) | munmap((void *)unmapped, page), 0);
    words[page / sizeof value - 1] = 77;
    errno = EDOM;
    assert_int_equal(access_memory(NULL, barred - sizeof value, &value, false, NULL), 0);
    assert_int_equal(value, 77);
    const uintptr_t refused[] = {0, 8, barred - 1, barred, unmapped, UINTPTR_MAX - 3};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(access_memory(NULL, refused[i], &value, false, NULL), -1);
    assert_int_equal(errno, EDOM);
}
