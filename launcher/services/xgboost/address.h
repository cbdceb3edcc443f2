/*
 * The address at which an XGBoost worker or tracker listens, and its form in an
 * allgather.
 */
#ifndef RANKRUN_LAUNCHER_XGBOOST_ADDRESS_H
#define RANKRUN_LAUNCHER_XGBOOST_ADDRESS_H

#include "launcher/common/node_context.h"
#include "src/collective/chunks.h"
#include "src/wire/message.h"

struct xgboost_address {
    struct address_label host;
    int port;
};

/* Returns the address at which the other ranks reach this host. */
union address xgboost_own_host(const struct node_context *node,
                               const struct placement *placement);

bool xgboost_address_find_free(const union address *host,
                               struct xgboost_address *address);

struct bytes xgboost_address_pack(const struct xgboost_address *address);

/* Finds one address in the result of an allgather. */
bool xgboost_address_unpack(const struct bytes *joined, int index,
                            struct xgboost_address *address);

#endif
