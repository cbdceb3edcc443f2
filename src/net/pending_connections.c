#include "src/net/pending_connections.h"

#include <utlist.h>

#include "src/util/fd.h"
#include "src/util/macros.h"

#define SHARE_OF_LIMIT 4
#define MAX_PENDING 8192

static struct pending_connection *all_pending; /* oldest first */
static int count;

void pending_connections_add(struct pending_connection *pending,
                             void (*evict)(void *arg), void *arg)
{
    int room = MIN(fd_limit() / SHARE_OF_LIMIT, MAX_PENDING);

    while (count >= room && pending_connections_evict_oldest())
        continue;
    *pending = (struct pending_connection){.evict = evict, .arg = arg};
    DL_APPEND(all_pending, pending);
    count++;
}

void pending_connections_remove(struct pending_connection *pending)
{
    if (!pending->evict)
        return;
    DL_DELETE(all_pending, pending);
    pending->evict = NULL;
    count--;
}

bool pending_connections_evict_oldest(void)
{
    if (!all_pending)
        return false;

    struct pending_connection oldest = *all_pending;
    pending_connections_remove(all_pending);
    oldest.evict(oldest.arg);
    return true;
}
