#include "doctor.h"

#include "support/words.h"
#include "trace_format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LITTLE_ROOM = 1 << 30 };

#define SHARED "so a slow server can stall the job; a folder on the node's own disk is safer"

static const struct file_system {
    unsigned long magic;
    const char *remark;
} file_systems[] = {
    {0x6969, "it is on NFS, " SHARED},
    {0x0bd00bd0, "it is on Lustre, " SHARED},
    {0x47504653, "it is on GPFS, " SHARED},
    {0x19830326, "it is on BeeGFS, " SHARED},
    {0x00c36400, "it is on Ceph, " SHARED},
    {0xfe534d42, "it is on SMB, " SHARED},
    {0xff534d42, "it is on SMB, " SHARED},
    {0x65735546, "it is on FUSE, " SHARED},
    {0x01021994, "it is in memory, so traces count against the job's RAM"},
    {0x794c7630, "it is in a container's own layer, so traces go when the container does; mount a folder"},
};

/* The shim makes the folder when it needs it, and a check should leave nothing behind. */
static const char *nearest_existing(const char *folder)
{
    char *path = format("%s%s", *folder == '/' ? "/" : "./", folder);
    struct stat status;
    while (lstat(path, &status) && errno == ENOENT && strrchr(path, '/') > path)
        *strrchr(path, '/') = '\0';
    return path;
}

/* Does what the shim does to start a trace. Returns the step that failed, or NULL. */
static const char *try_writing(int descriptor)
{
    if ((errno = posix_fallocate(descriptor, 0, TRACE_CHUNK_SIZE)))
        return "no room can be reserved there";
    void *mapping = mmap(NULL, TRACE_CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mapping == MAP_FAILED)
        return "its file system cannot map files";
    munmap(mapping, TRACE_CHUNK_SIZE);
    return NULL;
}

static void describe_disk(observation_list *list, const char *folder, int descriptor)
{
    struct statfs disk = {0};
    uint64_t room = fstatfs(descriptor, &disk) ? 0 : (uint64_t)disk.f_bavail * disk.f_bsize;
    observe(list, "output", HEALTH_OK, "%s can be written%s", folder,
            room ? format(", with %s free", as_bytes(room)) : "");
    if (room && room < LITTLE_ROOM)
        observe(list, "output", HEALTH_WARNING, "that is little room; recording stops when it runs out");
    for (size_t i = 0; i < COUNT_OF(file_systems); i++)
        if (file_systems[i].magic == (uint32_t)disk.f_type)
            observe(list, "output", HEALTH_NOTE, "%s", file_systems[i].remark);
    if (flock(descriptor, LOCK_EX | LOCK_NB))
        observe(list, "output", HEALTH_WARNING, "its files cannot be locked, so a running job will seem to have died");
}

void examine_folder(observation_list *list, const char *folder)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur != RLIM_INFINITY) {
        bool too_low = limit.rlim_cur < TRACE_CHUNK_SIZE;
        observe(list, "output", too_low ? HEALTH_PROBLEM : HEALTH_WARNING, "ulimit -f stops a trace at %s",
                as_bytes(limit.rlim_cur));
        if (too_low)
            return;
    }
    char *path = format("%s/.graphwatch-doctor-XXXXXX", nearest_existing(folder));
    int descriptor = mkostemp(path, O_CLOEXEC);
    const char *failed = descriptor < 0 ? "no file can be made there" : try_writing(descriptor);
    if (failed)
        observe(list, "output", HEALTH_PROBLEM, "%s: %s: %s. Choose another with -o or GRAPHWATCH_OUTPUT", folder,
                failed, strerror(errno));
    else
        describe_disk(list, folder, descriptor);
    if (descriptor >= 0) {
        close(descriptor);
        unlink(path);
    }
}
