/* A descriptor whose failure costs one warning, and never the job. */
#ifndef OUTPUT_SINK_H
#define OUTPUT_SINK_H

#include <stdatomic.h>
#include <stddef.h>

#include "util/error.h"

struct sink;

/* Sinks that share a warned flag give one warning between them. */
struct sink *sink_open(const char *folder, const char *name,
                       atomic_bool *warned, struct error *error);

/* The descriptor stays the caller's. */
struct sink *sink_borrow(int fd, const char *name, atomic_bool *warned);

/* Flushes first. Accepts NULL. */
void sink_close(struct sink *sink);

int sink_fd(const struct sink *sink);

/* Writes at once. Not to be mixed with the calls below. */
void sink_write(struct sink *sink, const char *bytes, size_t length);

/* Has the next length bytes leave in one write, where they fit in one. */
void sink_keep_together(struct sink *sink, size_t length);
void sink_queue(struct sink *sink, const char *bytes, size_t length);
void sink_flush(struct sink *sink);

#endif
