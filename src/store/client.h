/*
 * Applies one client's TCPStore requests to the table, and queues the replies.
 */
#ifndef RANKRUN_STORE_CLIENT_H
#define RANKRUN_STORE_CLIENT_H

#include "src/store/replies.h"
#include "src/store/request.h"
#include "src/store/table.h"

/* The reply to a WAIT or BARRIER. The waiter's wake callback must queue it. */
#define CLIENT_STOP_WAITING 0

struct store_client {
    struct table *table;
    struct table_waiter waiter;
    struct replies replies;
    bool validated;
};

/* Returns NULL, or the client's mistake, for which it must be disconnected. */
const char *client_apply(struct store_client *client, struct request *request);

void client_clear(struct store_client *client);

#endif
