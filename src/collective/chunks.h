/* Carries bytes in messages: as base64, a piece at a time. */
#ifndef RANKRUN_COLLECTIVE_CHUNKS_H
#define RANKRUN_COLLECTIVE_CHUNKS_H

#include <stdbool.h>
#include <stddef.h>

/* Small enough for a coordinator to send to every member in one turn. */
#define PIECE_BYTES (24 << 10)

/* Owns its data. A zeroed struct is empty. */
struct bytes {
    char *data;
    size_t size;
};

void bytes_append(struct bytes *bytes, const void *data, size_t size);
void bytes_clear(struct bytes *bytes);

/* The NUL-terminated text at the offset, which it moves on; or NULL. */
const char *bytes_next_text(const struct bytes *bytes, size_t *offset);

/* The piece that starts at the offset, which is at most the size. */
char *piece_encode(const struct bytes *bytes, size_t offset);

/* Appends a piece. Fails if it is malformed, or makes more than size bytes. */
bool piece_decode(struct bytes *bytes, const char *piece, size_t size);

#endif
