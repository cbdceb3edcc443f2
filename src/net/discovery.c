#include "src/net/discovery.h"

#include <string.h>

#include "src/util/random.h"

#define PREFIX "rankrun-beacon-"
#define RANDOM_DIGITS 16

struct unix_listener *discovery_open(struct event_base *base,
                                     unix_accepted_f accepted, void *arg)
{
    char name[sizeof(PREFIX) + RANDOM_DIGITS] = PREFIX;

    random_hex(name + strlen(PREFIX), RANDOM_DIGITS + 1);
    return unix_listen(base, name, accepted, arg);
}

void discovery_list(struct strv *names)
{
    unix_list_names(PREFIX, names);
}
