#include "inputs.h"

#include "packed.h"
#include "support/table.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

struct seen_file {
    uint64_t key;
    bool opened;
    UT_hash_handle hh;
};

struct search {
    struct inputs inputs;
    struct seen_file *seen;
    bool takes_summaries, failed;
};

static void add_file(struct search *search, const char *path, const struct stat *status)
{
    struct seen_file *seen = TABLE_ENSURE(search->seen, mix(mix(0, status->st_dev), status->st_ino));
    if (seen->opened)
        return;
    seen->opened = true;
    if (ends_with(path, SUMMARY_SUFFIX)) {
        PUSH(&search->inputs.summaries, format("%s", path));
        return;
    }
    struct trace trace;
    const char *problem = trace_open(&trace, format("%s", path));
    if (problem) {
        complain("%s: %s", trace.name, describe_packed(path) ?: problem);
        search->failed = true;
    } else {
        PUSH(&search->inputs.traces, trace);
    }
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* Subfolders are searched too, since GRAPHWATCH_OUTPUT can make one for each host. */
static void add_path(struct search *search, const char *path)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk)
        fatal("'%s': %s", path, strerror(errno));
    bool found = false, passed_summary = false;
    const char *packed = NULL;
    bool lacks_packed = false;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        bool named = entry->fts_level == FTS_ROOTLEVEL;
        /* macOS adds a ._NAME file beside each one that it copies. */
        bool is_summary = ends_with(entry->fts_name, SUMMARY_SUFFIX) && entry->fts_info == FTS_F;
        bool wanted =
            named || ((is_summary || ends_with(entry->fts_name, TRACE_SUFFIX)) && !starts_with(entry->fts_name, "._"));
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC) {
            search->inputs.has_folder |= named;
        } else if (entry->fts_info == FTS_DNR || (wanted && (entry->fts_errno || entry->fts_info == FTS_SLNONE))) {
            complain("%s: %s", entry->fts_path, strerror(entry->fts_errno ? entry->fts_errno : ENOENT));
            found = search->failed = true;
        } else if (is_summary && !search->takes_summaries) {
            passed_summary = true;
        } else if (wanted) {
            add_file(search, entry->fts_path, entry->fts_statp);
            found = true;
        } else if (entry->fts_info == FTS_F && !lacks_packed && !starts_with(entry->fts_name, "._")) {
            lacks_packed = is_only_packed_copy(entry->fts_path);
            if (lacks_packed || (!packed && is_named_like_archive(entry->fts_name)))
                packed = format("%s", entry->fts_path);
        }
    }
    fts_close(walk);
    if (packed && (lacks_packed || !found) && describe_packed(packed)) {
        complain("%s: %s", printable(packed, strlen(packed)), describe_packed(packed));
        search->failed = true;
    } else if (!found && passed_summary) {
        complain("%s: this command needs the traces themselves; only check, report and ranks read summaries", path);
        search->failed = true;
    } else if (!found) {
        complain("%s: the folder holds no " TRACE_SUFFIX " traces. A process writes one when it first uses a GPU under "
                 "the shim: graphwatch run -- COMMAND",
                 path);
        search->failed = true;
    }
}

static struct inputs open_all(const string_list *paths, bool takes_summaries)
{
    struct search search = {.takes_summaries = takes_summaries};
    FOR_EACH(path, paths) {
        add_path(&search, *path);
    }
    HASH_CLEAR(hh, search.seen);
    if (search.failed)
        exit(STATUS_USAGE);
    return search.inputs;
}

struct inputs inputs_open(const string_list *paths)
{
    return open_all(paths, false);
}

struct inputs inputs_open_with_summaries(const string_list *paths)
{
    return open_all(paths, true);
}
