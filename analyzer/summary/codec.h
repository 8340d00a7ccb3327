/* Writes a struct as JSON or reads it back, by one function that lists its fields. What a file lacks reads as zero.
 * The names are the file format, so each is spelled out, and none may change. */
#pragma once

#include "model/job/places.h"

#include <jansson.h>

struct codec {
    json_t *object;
    bool reads;
    struct process *process; /* whose sites these are */
};

void code_number(struct codec codec, const char *name, uint64_t *number);
/* A text that the file lacks reads as "", or as NULL. */
void code_text(struct codec codec, const char *name, const char **text);
void code_text_or_null(struct codec codec, const char *name, const char **text);
void code_place(struct codec codec, const char *name, struct place *place);
/* Its fields go into the codec's own object. */
void code_route(struct codec codec, struct route *route);
/* It is written as the place that the user would be shown. */
void code_site(struct codec codec, const char *name, struct site *site);
void code_numbers(struct codec codec, const char *name, number_list *numbers);
void code_bytes(struct codec codec, const char *name, uint8_t **bytes, size_t *count);
struct codec code_object(struct codec codec, const char *name);
/* The number of items that the list will have. */
size_t code_length(struct codec codec, const char *name, size_t count);
struct codec code_item(struct codec codec, const char *name, size_t index);

#define CODE_NUMBER(codec, name, field) \
    do { \
        uint64_t number_ = (field); \
        code_number(codec, name, &number_); \
        (field) = (__typeof__(field))number_; \
    } while (0)
#define CODE_LIST(codec, name, list, function) \
    do { \
        EXTEND(&(list), code_length(codec, name, (list).count)); \
        for (size_t at_ = 0; at_ < (list).count; at_++) \
            function(code_item(codec, name, at_), &(list).items[at_]); \
    } while (0)
