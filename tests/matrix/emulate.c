/* usage: emulate PROGRAM ARGUMENT...
 * Starts an aarch64 program under qemu-user, and keeps the loader's variables from qemu's own loader. It is linked
 * statically, so that they do not apply to itself either. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    static const char *const for_the_loader[] = {"LD_PRELOAD", "LD_LIBRARY_PATH"};
    char *command[count + 5], **word = command;
    *word++ = EMULATOR;
    for (size_t i = 0; i < sizeof for_the_loader / sizeof *for_the_loader; i++) {
        const char *value = getenv(for_the_loader[i]);
        if (!value)
            continue;
        *word++ = "-E";
        if (asprintf(word++, "%s=%s", for_the_loader[i], value) < 0)
            return 1;
        unsetenv(for_the_loader[i]);
    }
    while ((*word++ = *++arguments)) {
    }
    execv(EMULATOR, command);
    perror(EMULATOR);
    return 127;
}
