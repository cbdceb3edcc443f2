/*
 * The queue of replies to one client. It refers to values and does not copy
 * them, so a short request for many values cannot claim much memory.
 */
#ifndef RANKRUN_STORE_REPLIES_H
#define RANKRUN_STORE_REPLIES_H

#include <stdint.h>

#include "src/store/blob.h"

/* A zeroed struct is an empty queue. */
struct replies {
    struct reply_chunk *unsent;
    size_t sent_bytes; /* how much of the first chunk is sent */
    size_t held_bytes; /* the size of all chunks, structs included */
};

void replies_add_u8(struct replies *replies, uint8_t number);
void replies_add_u32(struct replies *replies, uint32_t number);
void replies_add_i64(struct replies *replies, int64_t number);

/* Both of these send the length first. A NULL blob is empty. */
void replies_add_span(struct replies *replies, struct span span);
void replies_add_blob(struct replies *replies, struct blob *blob);

/* Sends as much as the socket takes at once. Returns -1 if it is broken. */
int replies_send(struct replies *replies, int fd);

void replies_clear(struct replies *replies);

#endif
