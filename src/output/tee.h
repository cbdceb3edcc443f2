/* Turns one stream's bytes into prefixed lines on a shared console. */
#ifndef RANKRUN_OUTPUT_TEE_H
#define RANKRUN_OUTPUT_TEE_H

#include <stdbool.h>
#include <stddef.h>

#include "src/output/sink.h"
#include "src/util/strv.h"

/* A longer line is broken, so that memory stays bounded. */
#define TEE_LINE_MAX_BYTES ((size_t)1 << 20)

struct tee;

/* All the tees of a console, or of a filter, must run on one thread. */
struct console {
    struct sink *sink;
    const struct tee *row_owner; /* whose progress bar is on the last row */
    bool mid_row;                /* the cursor is at the end of that bar */
};

struct filter {
    struct sink *sink; /* gets the matching lines; may be NULL */
    struct strv strings;
};

struct tee *tee_create(const char *prefix, struct console *console,
                       const struct filter *filter);
void tee_feed(struct tee *tee, const char *bytes, size_t length);

/* Writes out what tee_feed has queued. */
void tee_flush(struct tee *tee);

/* Ends an unfinished line, and flushes. Accepts NULL. */
void tee_end_line(struct tee *tee);

/* Ends an unfinished line first. Accepts NULL. */
void tee_destroy(struct tee *tee);

#endif
