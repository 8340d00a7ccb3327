#include "pools.h"

#include "base/containers.h"
#include "lookup/driver.h"
#include "trace_format.h"

#include <pthread.h>

/* It is held across questions to the driver, so it cannot be the recorder's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map devices; /* by pool, counted from 1 */
static cu_handle latest;   /* to be put there */

enum { PAGE_SHIFT = 21, DEVICE_BITS = 8 };
_Static_assert(TRACE_MAX_DEVICES < 1 << DEVICE_BITS, "an entry has room for any device");

/* Each entry is the top of a hash over a device, counted from 1, so one load reads both and no lock is needed. */
static uint64_t known_pages[1024];
static uint64_t shrinkings;

uint64_t pool_pages_of(cu_address address, size_t size, cu_handle pool, cu_handle stream)
{
    uint64_t source = (uintptr_t)pool ^ (uintptr_t)stream << 1 ^ __atomic_load_n(&shrinkings, __ATOMIC_RELAXED) << 48;
    return mix(mix(source, address >> PAGE_SHIFT), (address + size - 1) >> PAGE_SHIFT);
}

int pool_device_of_pages(uint64_t pages)
{
    uint64_t entry = __atomic_load_n(&known_pages[pages % COUNT_OF(known_pages)], __ATOMIC_RELAXED);
    return (entry ^ pages) >> DEVICE_BITS ? -1 : (int)(uint8_t)entry - 1;
}

void pool_note_pages(uint64_t pages, unsigned device)
{
    if (device < TRACE_MAX_DEVICES)
        __atomic_store_n(&known_pages[pages % COUNT_OF(known_pages)],
                         pages >> DEVICE_BITS << DEVICE_BITS | (device + 1), __ATOMIC_RELAXED);
}

void pools_forget_pages(void)
{
    __atomic_fetch_add(&shrinkings, 1, __ATOMIC_RELAXED);
}

void pool_note_use(cu_handle pool, int device)
{
    if (pool == __atomic_load_n(&latest, __ATOMIC_RELAXED))
        return;
    pthread_mutex_lock(&lock);
    map_put(&devices, (uintptr_t)pool, device + 1);
    __atomic_store_n(&latest, pool, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
}

int pool_forget(cu_handle pool)
{
    pools_forget_pages();
    pthread_mutex_lock(&lock);
    __atomic_store_n(&latest, NULL, __ATOMIC_RELAXED);
    int device = (int)map_take(&devices, (uintptr_t)pool) - 1;
    pthread_mutex_unlock(&lock);
    return device;
}

int pool_device(cu_handle pool)
{
    pthread_mutex_lock(&lock);
    int device = (int)map_get(&devices, (uintptr_t)pool) - 1;
    pthread_mutex_unlock(&lock);
    return device;
}

uint64_t pools_reserved(unsigned device)
{
    uint64_t sum = 0;
    /* Looked up before the lock is taken: a library's constructor may allocate while it holds the loader's. */
    cuMemPoolGetAttribute_type get_attribute = (cuMemPoolGetAttribute_type)driver_query(QUERY_cuMemPoolGetAttribute);
    RELAXED_SCOPE;
    pthread_mutex_lock(&lock);
    FOR_EACH(slot, &devices) {
        uint64_t bytes = 0;
        if (slot->value == device + 1 && get_attribute &&
            !get_attribute((cu_handle)slot->key, CU_POOL_RESERVED, &bytes))
            sum += bytes;
    }
    pthread_mutex_unlock(&lock);
    return sum;
}
