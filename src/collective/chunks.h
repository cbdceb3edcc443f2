/* Carries bytes in messages, as chunks of base64. */
#ifndef RANKRUN_COLLECTIVE_CHUNKS_H
#define RANKRUN_COLLECTIVE_CHUNKS_H

#include <stdbool.h>
#include <stddef.h>

/*
 * A chunk is small enough for a coordinator to send one to every member in a
 * turn of its loop.
 */
#define CHUNK_BYTES (24 << 10)

/* A byte string that owns its data. A zeroed struct is empty. */
struct bytes {
    char *data;
    size_t size;
};

void bytes_append(struct bytes *bytes, const void *data, size_t size);
void bytes_clear(struct bytes *bytes);

/*
 * Returns the string at the offset and moves the offset past it. Returns NULL
 * if no whole string is left.
 */
const char *bytes_next_text(const struct bytes *bytes, size_t *offset);

/* Encodes the chunk that starts at the offset, which is at most the size. */
char *chunk_encode(const struct bytes *bytes, size_t offset);

/* Appends a chunk. Fails if it is malformed, or makes more than size bytes. */
bool chunk_decode(struct bytes *bytes, const char *piece, size_t size);

#endif
