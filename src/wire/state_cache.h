/*
 * In a restart, thousands of members report the same few states, and parsing
 * each copy would be the largest cost outside the kernel. So channels can share
 * a cache of the latest member_state and run_state messages, with their text.
 */
#ifndef RANKRUN_WIRE_STATE_CACHE_H
#define RANKRUN_WIRE_STATE_CACHE_H

#include "src/wire/message.h"

/* A healthy member passes through four states in a restart. */
#define STATE_CACHE_SIZE 8

/* A cache of all zeros is empty. */
struct state_cache {
    struct cached_state {
        char *text;
        size_t length;
        struct message message;
    } entries[STATE_CACHE_SIZE];
    int oldest;
};

/* Has the same result as message_decode. The cache may be NULL. */
bool state_cache_decode(struct state_cache *cache, struct message *message,
                        const char *bytes, size_t length);

void state_cache_clear(struct state_cache *cache);

#endif
