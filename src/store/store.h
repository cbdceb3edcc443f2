/* The key-value store that PyTorch's ranks connect to: a TCPStore server. */
#ifndef RANKRUN_STORE_STORE_H
#define RANKRUN_STORE_STORE_H

#include <stdbool.h>
#include <stddef.h>

struct event_base;
struct store;

#define STORE_GREETING_BYTES 4

/* Whether a connection that opens with these bytes is a PyTorch client. */
bool store_recognises(const unsigned char greeting[STORE_GREETING_BYTES]);

struct store *store_create(struct event_base *base);

/*
 * Closes every connection, which is the only way to make a waiting client fail.
 * Accepts NULL.
 */
void store_destroy(struct store *store);

/*
 * Takes over a non-blocking socket with TCP_NODELAY. The caller has read the
 * greeting from it, and nothing more.
 */
void store_adopt(struct store *store, int fd,
                 const unsigned char greeting[STORE_GREETING_BYTES]);

#endif
