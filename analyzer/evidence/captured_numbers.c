#include "captured_numbers.h"

#include "model/job/source_text.h"

enum { MOST_GROUPS = 64, MOST_LINES = 2048 };

/* One that lay on the stack of a node, and not already on that of its capture. */
struct captured_line {
    uint64_t key;
    const struct frame *frame;
    const char *text;
    bool was_read;
    UT_hash_handle hh;
};

static struct captured_line *list_lines(const struct process *process, const struct recording *recording)
{
    struct captured_line *lines = NULL;
    FOR_EACH(origin, &recording->group->origins) {
        for (const struct frame *frame = frame_of(&process->symbols, *origin);
             frame->defined && HASH_COUNT(lines) < MOST_LINES &&
             !is_on_stack(&process->symbols, frame->id, recording->stack);
             frame = frame_of(&process->symbols, frame->caller))
            if (!frame->native)
                TABLE_ENSURE(lines, mix(hash_string(frame->file), frame->line))->frame = frame;
    }
    return lines;
}

static const char *text_of(const struct process *process, struct captured_line *line)
{
    if (!line->was_read)
        line->text = line_as_run(process, place_of_frame(process, line->frame->id));
    line->was_read = true;
    return line->text ?: "";
}

/* PyTorch's own optimizers pass each of these to their kernels. Another may copy it to the device first. */
static bool optimizer_takes(const struct process *process, struct captured_line *line, const char *setting)
{
    static const char *const settings[] = {"lr",  "weight_decay", "momentum", "dampening",
                                           "eps", "alpha",        "rho",      "lr_decay"};
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        is_known |= !strcmp(setting, settings[i]);
    if (!is_known || !line->frame->optimizer_call)
        return false;
    if (file_has_trait(line->frame->file, FRAME_OPTIMIZER))
        return function_has_trait(line->frame->function, FRAME_OPTIMIZER_STEP);
    return line_reads(text_of(process, line), setting, false) ||
           strstr(text_of(process, line), format("['%s']", setting)) ||
           strstr(text_of(process, line), format("[\"%s\"]", setting));
}

static bool is_in_scope(const struct process *process, const struct changed_number *number, const struct frame *frame)
{
    return !strcmp(frame->function, number->owner) || !strcmp(frame->function, "<module>") ||
           !is_shadowed(process, place_of_frame(process, frame->id),
                        format("%.*s", (int)strcspn(number->path, ".["), number->path));
}

static bool line_takes(const struct process *process, struct captured_line *line, const struct changed_number *number,
                       const struct recording *recording)
{
    const struct record_number_changed *record = &number->record;
    if (record->capture == recording->capture && record->receiver_length &&
        record->receiver_length < strlen(number->path) &&
        line_reads(text_of(process, line), format("self%s", number->path + record->receiver_length),
                   record->is_float || process->history.recordings.count == 1 /* or the index may choose the graph */))
        return true;
    /* A variable that became a number later, as with loss = loss.item(), was a tensor in the capture. */
    return line->frame->owner == OWNER_USER && record->launches <= recording->launches_before_first &&
           line_reads(text_of(process, line), number->path, record->is_float) &&
           is_in_scope(process, number, line->frame);
}

/* A line that is captured several times may be captured once for each value. */
static void add_frozen(frozen_number_list *found, const struct process *process, const struct recording *recording)
{
    struct captured_line *lines = NULL;
    for (const struct changed_number *number = process->host_hazards.changed_numbers; number;
         number = number->hh.next) {
        bool of_optimizer = number->record.of_optimizer && strstr(number->path, ".param_groups[");
        if (recording->id > number->record.recordings || recording->last_launch.position < number->position ||
            (of_optimizer ? number->record.capture != recording->capture : recording->group->recordings.count > 1))
            continue;
        struct captured_line *line = lines = lines ?: list_lines(process, recording);
        while (line && !(of_optimizer ? optimizer_takes(process, line, number->name)
                                      : line_takes(process, line, number, recording)))
            line = line->hh.next;
        if (line)
            PUSH(found, (struct frozen_number){number, recording, line->frame->id, of_optimizer,
                                               !of_optimizer && strstr(text_of(process, line), " else ")});
    }
    HASH_CLEAR(hh, lines);
}

frozen_number_list find_frozen_numbers(const struct process *process)
{
    frozen_number_list found = {0};
    size_t searched = 0;
    FOR_EACH(group, &process->history.groups) {
        const struct recording *latest = LAST(&(*group)->recordings);
        if ((*group)->origins.count && latest->launches && !latest->updates && searched++ < MOST_GROUPS)
            add_frozen(&found, process, latest);
    }
    return found;
}
