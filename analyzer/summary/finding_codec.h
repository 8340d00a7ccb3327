/* A finding, in a summary. */
#pragma once

#include "codec.h"
#include "findings/finding.h"

/* `all` is the summary's processes. Returns NULL, or why the finding cannot be read. */
const char *code_finding(struct codec codec, struct finding *finding, const process_list *all, json_int_t version);
