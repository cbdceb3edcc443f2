/* What each request means: its effect on the table, and its reply. */
#ifndef RANKRUN_STORE_CLIENT_H
#define RANKRUN_STORE_CLIENT_H

#include "src/store/replies.h"
#include "src/store/request.h"
#include "src/store/table.h"

/* The reply to a WAIT or BARRIER, which the waiter's wake must add. */
#define CLIENT_STOP_WAITING 0

struct store_client {
    struct table *table;
    struct table_waiter waiter;
    struct replies replies;
    bool validated;
};

/* Returns NULL, or what the client did that must end its connection. */
const char *client_apply(struct store_client *client, struct request *request);

void client_clear(struct store_client *client);

#endif
