/* Turns a host's name into addresses without blocking the loop. */
#ifndef RANKRUN_NET_RESOLVE_H
#define RANKRUN_NET_RESOLVE_H

#include "src/net/address.h"

#define RESOLVE_MAX_ADDRESSES 8

struct event_base;
struct resolver;

struct resolve_result {
    union address addresses[RESOLVE_MAX_ADDRESSES];
    int count;
    const char *problem; /* why the count is 0 */
};

/* This is called once, from the loop. The resolver is freed afterwards. */
typedef void (*resolved_f)(const struct resolve_result *result, void *arg);

struct resolver *resolve_start(struct event_base *base, const char *host,
                               resolved_f done, void *arg);

/* Accepts NULL. */
void resolve_cancel(struct resolver *resolver);

/* This blocks, so it is for threads and for programs that have no loop. */
void resolve_now(const char *host, struct resolve_result *result);

#endif
