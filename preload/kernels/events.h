/* Events, as far as they put graph launches in order, or join the streams of a capture. */
#pragma once

#include "lookup/cuda_abi.h"

void on_event_record(cu_handle event, cu_handle stream);
void on_event_wait(cu_handle event, cu_handle stream);
void on_event_done(cu_handle event);
void on_event_destroy(cu_handle event);
