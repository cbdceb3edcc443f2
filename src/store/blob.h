/*
 * A growable byte string with a reference count. A value that a thousand slow
 * clients are reading is stored once, and each of them gets it as it was when
 * they asked.
 */
#ifndef RANKRUN_STORE_BLOB_H
#define RANKRUN_STORE_BLOB_H

#include <stddef.h>

/* Bytes that belong to someone else. */
struct span {
    const char *bytes;
    size_t length;
};

struct blob {
    size_t refcount;
    size_t capacity;
    size_t length;
    char bytes[]; /* followed by a NUL */
};

struct blob *blob_create(struct span content);
struct blob *blob_ref(struct blob *blob);

/* In the functions below, NULL is an empty blob. */
void blob_unref(struct blob *blob);
struct span blob_span(const struct blob *blob);

/*
 * Consumes the caller's reference, and returns one to the longer blob. Other
 * holders of the old blob see no change.
 */
struct blob *blob_append(struct blob *blob, struct span more);

#endif
