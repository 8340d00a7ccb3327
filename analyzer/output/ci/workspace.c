#include "workspace.h"

#include "findings/blame.h"
#include "model/code/frameworks.h"

#include <limits.h>
#include <sys/stat.h>

/* Without links and dots, if the file is here. */
static const char *resolved(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? format("%s", real) : path;
}

static const char *beneath(const char *folder, const char *path)
{
    const char *prefix = format("%s%s", folder, ends_with(folder, "/") ? "" : "/");
    return starts_with(path, prefix) ? format("%s", path + strlen(prefix)) : NULL;
}

static bool has_file(const char *workspace, const char *relative)
{
    struct stat status;
    return !strstr(relative, "../") && !stat(format("%s/%s", workspace, relative), &status) && S_ISREG(status.st_mode);
}

static const char *path_in_workspace(const char *workspace, const char *directory, const char *file)
{
    const char *path = *file == '/' ? file : format("%s/%s", directory, file);
    const char *relative = beneath(workspace, resolved(path));
    if (relative && !file_has_trait(path, FRAME_PYTHON_PACKAGE) && has_file(workspace, relative))
        return relative;
    /* A bare name such as utils.py proves little, unless the job was started beside it. */
    bool is_beside_job = !strcmp(path, format("%s/%s", directory, base_name(path)));
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        bool telling = strchr(slash + 1, '/') || is_beside_job;
        if (telling && !file_has_trait(slash, FRAME_PYTHON_PACKAGE) && has_file(workspace, slash + 1))
            return slash + 1;
    }
    return NULL;
}

struct place place_in_workspace(const struct finding *finding)
{
    const char *workspace = resolved(getenv("GITHUB_WORKSPACE") ?: getenv("CI_PROJECT_DIR") ?: ".");
    const char *directory =
        finding->processes.count ? process_property(finding->processes.items[0], "directory") : NULL;
    location_list unordered = locations_of(finding), locations = in_order_of_blame(&unordered);
    RELEASE(&unordered);
    struct place found = {0};
    FOR_EACH(location, &locations) {
        const char *file = path_in_workspace(workspace, directory ?: workspace, location->place.file);
        if (!found.file && file && location->place.line)
            found = (struct place){printable(file, strlen(file)), location->place.line, location->place.function};
    }
    RELEASE(&locations);
    return found;
}
