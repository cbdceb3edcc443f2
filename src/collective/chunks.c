#include "src/collective/chunks.h"

#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/xalloc.h"

void bytes_append(struct bytes *bytes, const void *data, size_t size)
{
    if (size == 0)
        return;
    bytes->data = xreallocarray(bytes->data, bytes->size + size, 1);
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

void bytes_clear(struct bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct bytes){0};
}

const char *bytes_next_text(const struct bytes *bytes, size_t *offset)
{
    if (*offset >= bytes->size ||
        !memchr(bytes->data + *offset, 0, bytes->size - *offset))
        return NULL;

    const char *text = bytes->data + *offset;
    *offset += strlen(text) + 1;
    return text;
}

char *chunk_encode(const struct bytes *bytes, size_t offset)
{
    size_t size = MIN(bytes->size - offset, CHUNK_BYTES);
    char *piece = xcalloc(BASE64_ENCODE_RAW_LENGTH(size) + 1, 1);

    if (size > 0)
        base64_encode_raw(piece, size, (const uint8_t *)bytes->data + offset);
    return piece;
}

bool chunk_decode(struct bytes *bytes, const char *piece, size_t size)
{
    size_t length = piece ? strlen(piece) : 0, decoded = 0;
    uint8_t *data = xcalloc(BASE64_DECODE_LENGTH(length) + 1, 1);
    struct base64_decode_ctx decoder;

    base64_decode_init(&decoder);

    bool valid =
        base64_decode_update(&decoder, &decoded, data, length, piece) &&
        base64_decode_final(&decoder) && bytes->size + decoded <= size;
    if (valid)
        bytes_append(bytes, data, decoded);
    free(data);
    return valid;
}
