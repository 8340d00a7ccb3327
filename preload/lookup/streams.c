#include "streams.h"

THREAD_LOCAL char this_thread;
