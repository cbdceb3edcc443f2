#include "src/net/pending_connections.h"

#include <utlist.h>

#include "src/util/fd.h"
#include "src/util/macros.h"

#define SHARE_OF_LIMIT 4
#define MAX_GUESTS 8192

static struct guest *guests; /* oldest first */
static int count;

void lobby_enter(struct guest *guest, void (*evict)(void *arg), void *arg)
{
    int room = MIN(descriptors_limit() / SHARE_OF_LIMIT, MAX_GUESTS);

    while (count >= room && lobby_evict_oldest())
        continue;
    *guest = (struct guest){.evict = evict, .arg = arg};
    DL_APPEND(guests, guest);
    count++;
}

void lobby_leave(struct guest *guest)
{
    if (!guest->evict)
        return;
    DL_DELETE(guests, guest);
    guest->evict = NULL;
    count--;
}

bool lobby_evict_oldest(void)
{
    if (!guests)
        return false;

    struct guest oldest = *guests;
    lobby_leave(guests);
    oldest.evict(oldest.arg);
    return true;
}
