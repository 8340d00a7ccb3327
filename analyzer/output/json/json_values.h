/* What the JSON outputs share. */
#pragma once

#include "model/job/job.h"
#include "model/job/places.h"

#include <jansson.h>

#define SET json_object_set_new
#define SET_NUMBER(object, key, value) SET(object, key, json_unsigned(value))
#define SET_TEXT(object, key, value) SET(object, key, text_or_null(value))

/* A number, or a string of hexadecimal digits if JSON readers could not hold it. */
json_t *json_unsigned(uint64_t number);
json_t *text_or_null(const char *text);
json_t *texts_json(const string_list *list);
json_t *rank_json(const struct process *process);
json_t *place_json(struct place place);
/* An object that says which process this is. */
json_t *identity_json(const struct process *process);
/* Adds which run was read, prints the document, and frees it. */
void print_document(json_t *document, const struct job *job);
