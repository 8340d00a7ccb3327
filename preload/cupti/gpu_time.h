/* When each graph launch ran on the GPU, from CUPTI, if GRAPHWATCH_GPU_TIME asks for it. */
#pragma once

#include <stdbool.h>

/* Before a capture or an instantiation: CUPTI times only executables that are made after it starts. */
void gpu_time_start(void);
/* Whether the next has anything to write for the launch that this thread has just made. */
bool gpu_time_follows_launch(void);
/* Straight after a `launch` record, with the recorder's lock. */
void gpu_time_note_launch(void);
/* Writes all that CUPTI knows, finished or not. */
void gpu_time_flush(void);
/* Another profiler is about to take CUPTI, which serves one at a time. The program's own tool wins. */
void gpu_time_give_way(void);
