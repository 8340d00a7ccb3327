#pragma once

/* Builds a file into the program as the string `name`. The path is from the root of the checkout. */
#define EMBED(name, path) \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))
