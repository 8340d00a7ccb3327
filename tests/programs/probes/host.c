/* usage: host LIBRARY FUNCTION
 * A C program that opens a library locally, as Python does, and calls one function of it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    void *library = count == 3 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    void (*function)(void) = library ? dlsym(library, arguments[2]) : NULL;
    if (!function) {
        fprintf(stderr, "host: %s\n", dlerror() ?: "name a library and a function");
        return 2;
    }
    function();
    return 0;
}
