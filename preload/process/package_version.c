#include "package_version.h"

#include "base/shim.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *file, *package;
} packages[] = {{"/libcudart.", "cuda_runtime"}, {"/libcublas.", "cublas"}, {"/libcudnn.", "cudnn"}};

/* SITE/nvidia/cudnn/lib/libcudnn.so.9 belongs to SITE/nvidia_cudnn_cu13-9.19.0.56.dist-info. */
bool package_version(const char *library_path, char *version, size_t size)
{
    const char *site_end = NULL, *package = NULL;
    for (const char *at = library_path; (at = strstr(at, "/nvidia/")); at++)
        site_end = at;
    for (size_t i = 0; site_end && i < COUNT_OF(packages); i++)
        package = strstr(site_end, packages[i].file) ? packages[i].package : package;
    if (!package)
        return false;
    char pattern[PATH_MAX];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%.*s/nvidia_%s{,_cu[0-9][0-9]}-[0-9]*.dist-info", (int)(site_end - library_path),
             library_path, package);
    bool is_known = !glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) && found.gl_pathc == 1;
    if (is_known) {
        const char *start = strchr(strrchr(found.gl_pathv[0], '/'), '-') + 1;
        snprintf(version, size, "%.*s", (int)(strlen(start) - strlen(".dist-info")), start);
    }
    globfree(&found);
    return is_known;
}
