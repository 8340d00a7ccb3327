#include "shim_path.h"

#include "support/base.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHIM_NAME "libgraphwatch.so"

/* The loader splits LD_PRELOAD at spaces and colons, and has no way to quote them. It also expands $LIB and its like.
 */
static bool can_preload(const char *path)
{
    return !strpbrk(path, " :$");
}

/* Whoever can write there chooses what runs inside the job. */
static bool make_private_folder(const char *path)
{
    struct stat status;
    mkdir(path, 0700);
    return !lstat(path, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static const char *link_in(const char *parent, const char *name, const char *target)
{
    if (!parent || *parent != '/' || !can_preload(parent))
        return NULL;
    mkdir(parent, 0700);
    const char *folder = format("%s/%s", parent, name), *link = format("%s/lib-%016lx", folder, hash_string(target));
    char found[PATH_MAX];
    if (!make_private_folder(folder) || (symlink(target, link) && errno != EEXIST))
        return NULL;
    return realpath(link, found) && !strcmp(found, target) ? link : NULL;
}

/* The link is to the whole folder, where the shim finds the libraries that it opens. A home comes first, since the
 * other nodes of a job are likely to see it too. */
static const char *plainer_name(const char *folder)
{
    const char *home = getenv("HOME"), *own = format("graphwatch-%u", geteuid());
    return link_in(getenv("XDG_CACHE_HOME"), "graphwatch", folder)
               ?: link_in(home ? format("%s/.cache", home) : NULL, "graphwatch", folder)
                  ?: link_in(getenv("TMPDIR"), own, folder) ?: link_in("/tmp", own, folder);
}

const char *find_shim(const char **problem)
{
    /* As make, make install and a wheel lay it out. */
    static const char *const places[] = {".", "../lib/graphwatch", "../libexec/graphwatch"};
    char self[PATH_MAX], folder[PATH_MAX];
    if (!realpath("/proc/self/exe", self)) {
        *problem = format("cannot tell where graphwatch is installed: /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    const char *own_folder = format("%.*s", (int)(base_name(self) - self), self);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!realpath(format("%s%s", own_folder, places[i]), folder) || access(format("%s/" SHIM_NAME, folder), R_OK))
            continue;
        const char *plain = can_preload(folder) ? folder : plainer_name(folder);
        *problem = format("%s: LD_PRELOAD cannot hold a space, a colon or a $, and no link to this folder could be "
                          "made. Set XDG_CACHE_HOME to a folder of yours that has none",
                          folder);
        return plain ? format("%s/" SHIM_NAME, plain) : NULL;
    }
    *problem =
        format(SHIM_NAME " is neither in %s nor in ../lib/graphwatch from there; install graphwatch again", own_folder);
    return NULL;
}

const char *shim_path(void)
{
    const char *problem, *shim = find_shim(&problem);
    if (!shim)
        fatal("%s", problem);
    return shim;
}

void preload_shim(const char *shim)
{
    const char *preloads = getenv("LD_PRELOAD");
    setenv("LD_PRELOAD", preloads && *preloads ? format("%s:%s", shim, preloads) : shim, true);
}
