/* Where a worker or a tracker listens, and how the others are told. */
#ifndef RANKRUN_LAUNCHER_XGBOOST_ADDRESS_H
#define RANKRUN_LAUNCHER_XGBOOST_ADDRESS_H

#include "launcher/common/node_context.h"
#include "src/collective/chunks.h"
#include "src/wire/message.h"

struct place {
    struct address_label host;
    int port;
};

/* The address at which the other ranks reach this host. */
union address place_own_address(const struct node_context *node,
                                const struct placement *placement);

bool place_find_free(const union address *address, struct place *place);

struct bytes place_pack(const struct place *place);

/* Finds one among those that have been joined. */
bool place_unpack(const struct bytes *joined, int index, struct place *place);

#endif
