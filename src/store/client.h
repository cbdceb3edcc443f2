/* What each request means: its effect on the table, and its reply. */
#ifndef STORE_CLIENT_H
#define STORE_CLIENT_H

#include "store/replies.h"
#include "store/request.h"
#include "store/table.h"

/* The reply to a WAIT or BARRIER, which the waiter's wake must add. */
#define CLIENT_STOP_WAITING 0

struct client {
    struct table *table;
    struct waiter waiter;
    struct replies replies;
    bool validated;
};

/* Returns NULL, or what the client did that must end its connection. */
const char *client_apply(struct client *client, struct request *request);

void client_clear(struct client *client);

#endif
