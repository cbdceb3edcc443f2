#include "src/store/blob.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/xalloc.h"

static struct blob *reserve(struct blob *blob, size_t capacity)
{
    blob = xreallocarray(blob, sizeof(*blob) + capacity + 1, 1);
    blob->capacity = capacity;
    return blob;
}

static struct blob *fill(struct blob *blob, struct span more)
{
    memcpy(blob->bytes + blob->length, more.bytes, more.length);
    blob->length += more.length;
    blob->bytes[blob->length] = '\0';
    return blob;
}

struct blob *blob_create(struct span content)
{
    struct blob *blob = reserve(NULL, content.length);

    blob->refcount = 1;
    blob->length = 0;
    return fill(blob, content);
}

struct blob *blob_ref(struct blob *blob)
{
    blob->refcount++;
    return blob;
}

void blob_unref(struct blob *blob)
{
    if (blob && --blob->refcount == 0)
        free(blob);
}

struct span blob_span(const struct blob *blob)
{
    return blob ? (struct span){blob->bytes, blob->length}
                : (struct span){"", 0};
}

struct blob *blob_append(struct blob *blob, struct span more)
{
    if (!blob)
        return blob_create(more);
    if (blob->refcount > 1) {
        blob->refcount--;
        blob = blob_create(blob_span(blob));
    }

    size_t needed = blob->length + more.length;
    if (needed > blob->capacity)
        blob = reserve(blob, MAX(needed, 2 * blob->capacity));
    return fill(blob, more);
}
