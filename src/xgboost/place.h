/* Where a worker or a tracker listens, and how the others are told. */
#ifndef XGBOOST_PLACE_H
#define XGBOOST_PLACE_H

#include "collective/pieces.h"
#include "launcher/setup.h"
#include "wire/message.h"

struct place {
    struct address_label host;
    int port;
};

/* The address at which the other ranks reach this host. */
union address place_own_address(const struct setup *setup,
                                const struct placement *placement);

bool place_find_free(const union address *address, struct place *place);

struct bytes place_pack(const struct place *place);

/* Finds one among those that have been joined. */
bool place_unpack(const struct bytes *joined, int index, struct place *place);

#endif
