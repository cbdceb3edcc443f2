/* Turns a host's name into addresses without blocking the loop. */
#ifndef RANKRUN_NET_RESOLVE_H
#define RANKRUN_NET_RESOLVE_H

#include "src/net/address.h"

#define LOOKUP_MAX_ADDRESSES 8

struct event_base;
struct lookup;

struct lookup_result {
    union address addresses[LOOKUP_MAX_ADDRESSES];
    int count;
    const char *problem; /* why the count is 0 */
};

/* Called once, from the loop. After that the look-up is gone. */
typedef void (*lookup_f)(const struct lookup_result *result, void *arg);

struct lookup *lookup_start(struct event_base *base, const char *host,
                            lookup_f done, void *arg);

/* Accepts NULL. */
void lookup_cancel(struct lookup *lookup);

/* Blocks. */
void lookup_now(const char *host, struct lookup_result *result);

#endif
