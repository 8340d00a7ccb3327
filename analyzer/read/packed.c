#include "packed.h"

#include "trace.h"

#include <fcntl.h>
#include <unistd.h>

static const struct packing {
    const char *magic;
    size_t offset;
    const char *suffix, *tar_suffix, *command;
} packings[] = {
    {"\x1f\x8b", 0, ".gz", ".tgz", "gzip -dk"},
    {"\xfd"
     "7zXZ",
     0, ".xz", ".txz", "xz -dk"},
    {"\x28\xb5\x2f\xfd", 0, ".zst", ".tzst", "zstd -dk"},
    {"BZh", 0, ".bz2", ".tbz2", "bzip2 -dk"},
    {"PK\3\4", 0, NULL, NULL, "unzip"},
    {"ustar", 257, NULL, NULL, "tar -xf"},
};

static const struct packing *packing_of(const char *path)
{
    char start[512] = "";
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_read = descriptor >= 0 && pread(descriptor, start, sizeof start, 0) > 0;
    if (descriptor >= 0)
        close(descriptor);
    for (size_t i = 0; is_read && i < COUNT_OF(packings); i++)
        if (!memcmp(start + packings[i].offset, packings[i].magic, strlen(packings[i].magic)))
            return &packings[i];
    return NULL;
}

static const char *for_shell(const char *path)
{
    const char *word = *path == '-' ? "./" : "";
    path = printable(path, strlen(path));
    if (!path[strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./")])
        return format("%s%s", word, path);
    for (const char *quote; (quote = strchr(path, '\'')); path = quote + 1)
        word = format("%s%.*s'\\''", word, (int)(quote - path), path);
    return format("'%s%s'", word, path);
}

const char *describe_packed(const char *path)
{
    const struct packing *packing = packing_of(path);
    if (!packing)
        return NULL;
    if (!packing->suffix || ends_with(path, packing->tar_suffix) || ends_with(path, format(".tar%s", packing->suffix)))
        return format("this is an archive. Unpack it, and give the traces that it holds: %s %s",
                      packing->suffix ? "tar -xf" : packing->command, for_shell(path));
    if (ends_with(path, packing->suffix))
        return format("the file is compressed. Unpack it first: %s %s", packing->command, for_shell(path));
    return format("the file is compressed. Unpack it first: %s <%s >unpacked" TRACE_SUFFIX, packing->command,
                  for_shell(path));
}

bool is_only_packed_copy(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(packings); i++) {
        if (!packings[i].suffix || !ends_with(path, packings[i].suffix))
            continue;
        const char *unpacked = format("%.*s", (int)(strlen(path) - strlen(packings[i].suffix)), path);
        return (ends_with(unpacked, TRACE_SUFFIX) || ends_with(unpacked, SUMMARY_SUFFIX)) && access(unpacked, F_OK);
    }
    return false;
}

bool is_named_like_archive(const char *path)
{
    bool is_like = strstr(base_name(path), ".tar") || ends_with(path, ".zip");
    for (size_t i = 0; i < COUNT_OF(packings); i++)
        is_like |= packings[i].tar_suffix && ends_with(path, packings[i].tar_suffix);
    return is_like;
}
