/* Every change of each device's memory, in a bounded space. When it is full, each stretch of time keeps only the moment
 * at which most was in use; as with spans, the first and the latest changes stay as they are. */
#pragma once

#include "load/loader.h"

struct level {
    uint64_t time, in_use;
    uint64_t parts[PART_COUNT];
};

struct memory_course {
    uint64_t device;
    VECTOR(struct level) levels; /* each holds until the next */
    size_t limit;
    uint64_t grain;
};

typedef VECTOR(struct memory_course) course_list;

/* One for each device that the process used. They share the limit. */
course_list courses_for(const struct process *process, size_t limit);
/* Call it after each record. */
void courses_follow(course_list *courses, const struct replay *replay, const struct record *record);
void courses_release(course_list *courses);
bool course_has_part(const struct memory_course *course, enum part part);
