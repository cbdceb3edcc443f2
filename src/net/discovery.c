#include "src/net/discovery.h"

#include <string.h>

#include "src/util/random.h"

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
    local_list(PREFIX, names);
}
