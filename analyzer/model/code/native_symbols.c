#include "native_symbols.h"

#include "demangle.h"
#include "support/table.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <sys/stat.h>

/* A file is opened once, by however many names and build ids a trace knows it. */
struct module {
    uint64_t key;
    const char *build_id; /* NULL until it has been opened */
    Dwfl *session;
    Dwfl_Module *contents;
    UT_hash_handle hh;
};

/* Finding a function's name takes a pass over all the module's symbols. */
struct known_place {
    uint64_t key;
    struct place place;
    UT_hash_handle hh;
};

static struct module *modules;
static struct known_place *known_places;

static const char *build_id_of(Dwfl_Module *module)
{
    const unsigned char *bytes;
    GElf_Addr address;
    int length = module ? dwfl_module_build_id(module, &bytes, &address) : 0;
    const char *found = "";
    for (int i = 0; i < length; i++)
        found = format("%s%02x", found, bytes[i]);
    return found;
}

static void load(struct module *module, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    unsetenv("DEBUGINFOD_URLS"); /* Ubuntu sets it, and a gate must not wait on the network */
    if ((module->session = dwfl_begin(&callbacks))) {
        module->contents = dwfl_report_elf(module->session, path, path, -1, 0, true);
        dwfl_report_end(module->session, NULL, NULL);
    }
    module->build_id = build_id_of(module->contents);
}

static Dwfl_Module *open_module(const char *path, const char *build_id)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    struct module *module = TABLE_ENSURE(modules, mix(mix(0, status.st_dev), status.st_ino));
    if (!module->build_id)
        load(module, path);
    return strcmp(module->build_id, build_id) ? NULL : module->contents;
}

static struct place source_place(const char *folder, const char *file, uint64_t line, const char *function)
{
    file = folder && *file != '/' ? format("%s/%s", folder, file) : file;
    return (struct place){printable(file, strlen(file)), line, function};
}

static struct place look_up(const char *path, const char *build_id, uint64_t offset)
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
    return source_place(dwfl_line_comp_dir(entry), file, line, place.function);
}

struct place native_place(const char *path, const char *build_id, uint64_t offset)
{
    uint64_t key = mix(mix(hash_string(path), hash_string(build_id)), offset);
    struct known_place *known = TABLE_ENSURE(known_places, key);
    if (!known->place.file)
        known->place = look_up(path, build_id, offset);
    return known->place;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) ? 0 : number;
}

struct place native_inliner(const char *path, const char *build_id, uint64_t offset, int level)
{
    struct place place = {path, 0, ""};
    Dwarf_Addr bias;
    Dwarf_Files *files;
    Dwarf_Attribute folder;
    Dwfl_Module *module = open_module(path, build_id);
    Dwarf_Die *unit = module ? dwfl_module_addrdie(module, offset, &bias) : NULL, *innermost = NULL, *scopes = NULL;
    if (!unit || dwarf_getsrcfiles(unit, &files, NULL))
        return place;
    int count = dwarf_getscopes(unit, offset - bias, &innermost) > 0 ? dwarf_getscopes_die(innermost, &scopes) : 0;
    for (int i = 0; i < count; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine || --level)
            continue;
        const char *file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
        if (file)
            place = source_place(dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &folder)), file,
                                 number_of(&scopes[i], DW_AT_call_line), native_place(path, build_id, offset).function);
    }
    free(innermost);
    free(scopes);
    return place;
}
