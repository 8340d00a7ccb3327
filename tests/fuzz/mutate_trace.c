/* Changes a trace record by record. */
#include "script.h"

enum { MOST_ENTRIES = 20000, TRIES = 64 };

struct mutation {
    struct script *script;
    const struct script *donor;
    size_t at, length; /* a run of the script's entries, which is not empty */
};

static struct entry *any_entry(const struct script *script)
{
    return &script->entries.items[below(script->entries.count)];
}

static size_t any_length(size_t most)
{
    size_t length = 1 + below(1u << below(9));
    return MIN(length, most);
}

static size_t any_field(uint8_t tag)
{
    size_t count = 0;
    FOR_EACH_FIELD(field, tag) {
        count++;
    }
    return below(count);
}

/* What another field of the same meaning holds, so that ids, handles and addresses refer to something. */
static uint64_t plausible_value(const struct script *script, uint8_t tag, size_t field)
{
    __typeof__(*layouts->fields) wanted = layouts[tag].fields[field];
    for (int i = 0; i < TRIES; i++) {
        const struct entry *entry = any_entry(script);
        FOR_EACH_FIELD(other, entry->tag) {
            __typeof__(wanted) found = layouts[entry->tag].fields[other];
            const char *meaning = strcmp(found.name, "id") ? found.name : layouts[entry->tag].name;
            if (wanted.kind == IS_STRING
                    ? entry->tag == TAG_string
                    : found.kind == wanted.kind && (wanted.kind != IS_NUMBER || !strcmp(meaning, wanted.name)))
                return entry->values[other];
        }
    }
    return below(4);
}

static struct entry *make_room(struct script *script, size_t at, size_t length)
{
    size_t after = script->entries.count - at;
    EXTEND(&script->entries, script->entries.count + length);
    memmove(script->entries.items + at + length, script->entries.items + at, after * sizeof(struct entry));
    return script->entries.items + at;
}

static void change_field(struct mutation mutation)
{
    struct entry *entry = &mutation.script->entries.items[mutation.at];
    size_t field = any_field(entry->tag);
    if (layouts[entry->tag].fields[field].kind == IS_TEXT)
        entry->text = odd_text(entry->text);
    else
        entry->values[field] =
            below(3) ? odd_number(entry->values[field]) : plausible_value(mutation.script, entry->tag, field);
}

/* Rules look for trends, and sums overflow only if many terms are large. */
static void change_field_throughout(struct mutation mutation)
{
    struct entry first = mutation.script->entries.items[mutation.at];
    size_t field = any_field(first.tag);
    uint64_t value = odd_number(first.values[field]), stride = below(2) ? 0 : odd_number(value), every = 1 + below(2);
    for (size_t i = mutation.at, seen = 0; i < mutation.script->entries.count; i++) {
        struct entry *entry = &mutation.script->entries.items[i];
        if (entry->tag == first.tag && seen++ % every == 0)
            entry->values[field] = value + stride * (seen - 1);
    }
}

static void change_text(struct mutation mutation)
{
    for (int i = 0; i < TRIES; i++) {
        struct entry *entry = any_entry(mutation.script);
        if (entry->text.length) {
            entry->text = odd_text(entry->text);
            return;
        }
    }
}

/* Strings that are new get ids from here on. */
static uint64_t next_string_id(const struct script *script)
{
    uint64_t highest = 0;
    FOR_EACH(entry, &script->entries) {
        highest = entry->tag == TAG_string ? MAX(highest, entry->values[0]) : highest;
    }
    return highest + 1;
}

/* The class may be "" for any. */
static void add_record_of(struct mutation mutation, const char *class)
{
    struct entry entry = {.pause = below(100), .text = odd_text((struct text){0})};
    do
        entry.tag = below(TAGS);
    while (!layouts[entry.tag].name || !starts_with(layouts[entry.tag].class, class));
    FOR_EACH_FIELD(field, entry.tag) {
        entry.values[field] = below(6) ? plausible_value(mutation.script, entry.tag, field) : odd_number(0);
        if (layouts[entry.tag].fields[field].kind != IS_STRING || below(2))
            continue;
        struct entry string = {TAG_string, 0, {next_string_id(mutation.script)}, odd_text((struct text){0})};
        *make_room(mutation.script, mutation.at++, 1) = string;
        entry.values[field] = string.values[0];
    }
    *make_room(mutation.script, mutation.at + 1, 1) = entry;
}

static void add_record(struct mutation mutation)
{
    add_record_of(mutation, "");
}

static void drop_run(struct mutation mutation)
{
    struct entry *run = mutation.script->entries.items + mutation.at;
    mutation.script->entries.count -= mutation.length;
    memmove(run, run + mutation.length, (mutation.script->entries.count - mutation.at) * sizeof *run);
}

static void drop_rest(struct mutation mutation)
{
    mutation.script->entries.count = mutation.at + 1;
    mutation.script->header.ending = below(2);
}

static void drop_kind(struct mutation mutation)
{
    uint8_t tag = mutation.script->entries.items[mutation.at].tag;
    size_t kept = 0;
    FOR_EACH(entry, &mutation.script->entries) {
        if (entry->tag != tag)
            mutation.script->entries.items[kept++] = *entry;
    }
    mutation.script->entries.count = kept;
}

static void move_on(struct entry *entry, uint64_t id_stride, uint64_t address_stride)
{
    static const char *const ids[] = {"id", "recording", "capture", "correlation", NULL};
    FOR_EACH_FIELD(field, entry->tag) {
        if (layouts[entry->tag].fields[field].kind == IS_ADDRESS)
            entry->values[field] += address_stride;
        else if (entry->values[field] && contains_any(layouts[entry->tag].fields[field].name, ids))
            entry->values[field] += id_stride;
    }
}

/* Makes a loop of the run, with fresh ids or addresses in each round. */
static void repeat_run(struct mutation mutation)
{
    size_t added = mutation.length * any_length(1 + 1024 / mutation.length);
    uint64_t id_stride = below(3), address_stride = below(2) << (ADDRESS_SHIFT + below(16));
    struct entry *copy = make_room(mutation.script, mutation.at + mutation.length, added);
    for (; added--; copy++) {
        *copy = *(copy - mutation.length);
        move_on(copy, id_stride, address_stride);
    }
}

static void borrow_run(struct mutation mutation)
{
    const struct script *donor = mutation.donor;
    size_t from = below(donor->entries.count), length = any_length(donor->entries.count - from);
    if (length)
        memcpy(make_room(mutation.script, mutation.at + 1, length), donor->entries.items + from,
               length * sizeof(struct entry));
}

static void swap_records(struct mutation mutation)
{
    struct entry *one = mutation.script->entries.items + mutation.at, *other = one + mutation.length - 1, was = *one;
    *one = *other;
    *other = was;
}

static void change_pauses(struct mutation mutation)
{
    uint64_t pause = odd_number(1000000);
    for (size_t i = below(2) ? mutation.length : 1; i--;)
        mutation.script->entries.items[mutation.at + i].pause = pause;
}

/* Puts a chunk's start before the entry at `at`, followed by the state that opens an epoch. */
static void open_epoch(struct mutation mutation, uint64_t flags, uint64_t missing, uint64_t epoch)
{
    struct entry *opening = make_room(mutation.script, mutation.at++, 2);
    opening[0] = (struct entry){.tag = TAG_chunk, .values = {flags, missing, epoch}};
    opening[1] = (struct entry){.tag = TAG_epoch_begin, .values = {epoch}};
    for (size_t left = below(12); left--;)
        add_record_of(mutation, "STATE");
}

static void begin_chunk(struct mutation mutation)
{
    open_epoch(mutation, below(16), below(2), below(4));
}

/* As under the size cap: the run becomes the digest of epochs that were dropped. */
static void thin_out(struct mutation mutation)
{
    open_epoch((struct mutation){mutation.script, NULL, mutation.at + mutation.length, 0}, CHUNK_OPENS_EPOCH, 1, 2);
    open_epoch(mutation, CHUNK_OF_DIGEST, 0, 1);
}

static void change_header(struct mutation mutation)
{
    struct trace_header *header = &mutation.script->header;
    uint64_t *times[] = {&header->start_us, &header->end_us, &header->alive_us}, *time = times[below(COUNT_OF(times))];
    uint32_t *codes[] = {&header->version, &header->pid, &header->ending, &header->exit_status, &header->stop_errno};
    uint32_t *code = codes[below(COUNT_OF(codes))];
    if (below(2))
        *time = odd_number(*time);
    else
        *code = odd_number(*code);
}

void mutate_trace(byte_list *changed, struct text file, struct text donor_file)
{
    static void (*const changes[])(struct mutation) = {change_field,
                                                       change_field,
                                                       change_field,
                                                       change_field,
                                                       change_field_throughout,
                                                       change_field_throughout,
                                                       change_text,
                                                       add_record,
                                                       add_record,
                                                       add_record,
                                                       drop_run,
                                                       drop_run,
                                                       drop_rest,
                                                       drop_kind,
                                                       repeat_run,
                                                       borrow_run,
                                                       borrow_run,
                                                       swap_records,
                                                       begin_chunk,
                                                       change_text,
                                                       change_pauses,
                                                       change_header,
                                                       thin_out};
    struct script script = script_read(file), donor = script_read(donor_file);
    for (uint64_t left = 1 + below(1u << below(4)); left-- && script.entries.count < MOST_ENTRIES;) {
        if (!script.entries.count)
            PUSH(&script.entries, (struct entry){.tag = TAG_chunk, .values = {CHUNK_OPENS_EPOCH}});
        size_t at = below(script.entries.count);
        changes[below(COUNT_OF(changes))](
            (struct mutation){&script, &donor, at, any_length(script.entries.count - at)});
    }
    script_write(&script, changed);
    RELEASE(&script.entries);
    RELEASE(&donor.entries);
}
