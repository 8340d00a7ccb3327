/* Chooses what walks native stacks. */
#pragma once

typedef int unwinder(void **addresses, int most);

/* libunwind's, or NULL if there is none. It calls the loader. */
unwinder *unwinder_load(void);
