#include "net/beacon.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/random.h"
#include "util/text.h"

#define PREFIX "rankrun-beacon-"
#define RANDOM_DIGITS 16

struct local_listener *beacon_open(struct event_base *base,
                                   local_accepted_f accepted, void *arg)
{
    char name[sizeof(PREFIX) + RANDOM_DIGITS] = PREFIX;

    random_hex(name + strlen(PREFIX), RANDOM_DIGITS + 1);
    return local_listen(base, name, accepted, arg);
}

void beacon_list(struct strv *names)
{
    FILE *table = fopen("/proc/net/unix", "re");
    char *line = NULL;
    size_t room = 0;

    while (table && getline(&line, &room, table) > 0) {
        char *found = strstr(line, " @" PREFIX);
        const char *name = found ? text_trim(found + strlen(" @")) : NULL;

        if (name && !strv_contains(names, name))
            strv_push(names, name);
    }
    free(line);
    if (table)
        fclose(table);
}
