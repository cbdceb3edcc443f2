/*
 * The messages of rankctl debug. The coordinator only says where a rank waits.
 * What the user types goes straight to that rank's launcher, which checks for
 * itself who is calling, since a pdb prompt can run any code.
 */
#ifndef RANKRUN_WIRE_DEBUG_MESSAGE_H
#define RANKRUN_WIRE_DEBUG_MESSAGE_H

#include <stdbool.h>

#include "src/wire/lists.h"

/* The run that rankctl names in its handshake at a debug port. */
#define DEBUG_RUN_KEY "debug"

/* A member's ranks that are at a breakpoint, and how to reach them. */
struct breakpoints {
    int attempt;
    struct int_list ranks;
    const char *socket;  /* an abstract Unix socket on the member's host */
    int port;            /* 0 if nothing could prove the owner there */
    const char *address; /* the coordinator adds this for rankctl */
};

/*
 * rankctl first sends the rank, and then a line whenever one is wanted. The
 * launcher sends pdb's output.
 */
struct debug_message {
    int rank;
    const char *text;
    bool wants_line;
    bool has_ended;
};

#endif
