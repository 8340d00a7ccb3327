/* Joins the recorder to all that the shim keeps track of. */
#pragma once

#include "trace/recorder.h"

extern const struct recorder_callbacks subject_callbacks;
