#include "pools.h"

#include "base/containers.h"
#include "lookup/driver.h"

#include <pthread.h>

/* It is held across questions to the driver, so it cannot be the recorder's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map devices; /* by pool, counted from 1 */
static cu_handle latest;   /* to be put there */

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
