#include "native_symbols.h"

#include "demangle.h"

#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <sys/stat.h>

struct module {
    uint64_t key;
    bool opened;
    Dwfl *session;
    Dwfl_Module *contents;
    UT_hash_handle hh;
};

static struct module *modules;

static bool has_build_id(Dwfl_Module *module, const char *wanted)
{
    const unsigned char *bytes;
    GElf_Addr address;
    int length = dwfl_module_build_id(module, &bytes, &address);
    const char *found = "";
    for (int i = 0; i < length; i++)
        found = format("%s%02x", found, bytes[i]);
    return !strcmp(found, wanted);
}

static Dwfl_Module *open_module(const char *path, const char *build_id)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    struct module *module = TABLE_ENSURE(modules, mix(hash_string(path), hash_string(build_id)));
    struct stat status;
    if (module->opened)
        return module->contents;
    module->opened = true;
    unsetenv("DEBUGINFOD_URLS"); /* Ubuntu sets it, and a gate must not wait on the network */
    if (stat(path, &status) || !S_ISREG(status.st_mode) || !(module->session = dwfl_begin(&callbacks)))
        return NULL;
    Dwfl_Module *contents = dwfl_report_elf(module->session, path, path, -1, 0, true);
    dwfl_report_end(module->session, NULL, NULL);
    return module->contents = contents && has_build_id(contents, build_id) ? contents : NULL;
}

struct place native_place(const char *path, const char *build_id, uint64_t offset)
{
    struct place place = {path, 0, ""};
    Dwfl_Module *module = open_module(path, build_id);
    if (!module)
        return place;
    const char *function = dwfl_module_addrname(module, offset);
    if (function)
        place.function = shorten_name(printable(function, strlen(function)));
    Dwfl_Line *entry = dwfl_module_getsrc(module, offset);
    int line = 0;
    const char *file = entry ? dwfl_lineinfo(entry, NULL, &line, NULL, NULL, NULL) : NULL;
    if (!file || line <= 0)
        return place;
    const char *folder = *file == '/' ? NULL : dwfl_line_comp_dir(entry);
    file = folder ? format("%s/%s", folder, file) : file;
    return (struct place){printable(file, strlen(file)), line, place.function};
}
