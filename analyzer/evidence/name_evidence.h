/* Tensors' names in findings. */
#pragma once

#include "findings/rule.h"

/* Its name is the path, its kind the shape and the type, its range the function or module whose variable the path
 * starts from, and its ranks the kind of container that `[*]` is of. Each follows the subject that it names. */
#define TENSOR_SUBJECT(name, role) SUBJECT(name, TENSOR_KEY_PREFIX role, "")

/* Adds nothing, and gives NULL, if `name` is NULL. */
struct subject *add_tensor(struct finding *finding, struct subject_type type, const struct tensor_name *name);
/* "meter.history[*]['logits'] (512 x 1024 float32; a list of 212, in main)" */
const char *cite_tensor(const struct subject *tensor);
/* The subject that comes straight after `subject`, if it is of that type; or else NULL. */
const struct subject *subject_after(const struct finding *finding, const struct subject *subject,
                                    struct subject_type type);

/* Who keeps the blocks of a stack that has leaked since that step: a path, an autograd graph, or no Python object. */
void add_keeper(struct finding *finding, const struct process *process, const struct holder *holder, uint64_t since);
/* Of the subject that add_keeper was called after. */
void say_keeper(struct wording *wording, const struct finding *finding, const struct subject *leaking);
void add_graph_keeper(struct finding *finding, const struct tensor_name *end);
bool is_kept_by_graph(const struct finding *finding);
bool is_kept_by_exception(const struct finding *finding);
bool is_kept_by_cache(const struct finding *finding);
bool is_kept_by_hook(const struct finding *finding); /* one of many on a module */
bool is_kept_by_queue(const struct finding *finding);
bool may_be_kept_by_handles(const struct finding *finding);
bool is_kept_by_cycle(const struct finding *finding);
/* The variable whose autograd graph is deep enough to span so many batches, if there is one. */
void add_deepest_graph(struct finding *finding, const struct process *process, uint64_t batches);
