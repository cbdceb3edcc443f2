#include "src/util/process_name.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

void process_name_set(const char *name, char *const *argv)
{
    size_t room = 0;

    prctl(PR_SET_NAME, name);
    if (!argv)
        return;
    for (char *const *word = argv; *word == argv[0] + room; word++)
        room += strlen(*word) + 1;
    memset(argv[0], 0, room);
    snprintf(argv[0], room, "%s", name);
}
