/* A descriptor whose failure costs one warning, and never the job. */
#ifndef RANKRUN_OUTPUT_SINK_H
#define RANKRUN_OUTPUT_SINK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct sink;

/*
 * Sinks that share a warned flag give one warning between them. Without a
 * folder, or if the file cannot be opened, the sink keeps nothing.
 */
struct sink *sink_open(const char *folder, const char *name,
                       atomic_bool *warned);

/* The descriptor stays the caller's. */
struct sink *sink_borrow(int fd, const char *name, atomic_bool *warned);

/* Flushes first. Accepts NULL. */
void sink_close(struct sink *sink);

/* -1 if it keeps nothing. */
int sink_fd(const struct sink *sink);

/* Writes at once. Not to be mixed with the calls below. */
bool sink_write(struct sink *sink, const char *bytes, size_t length);

/* Has the next length bytes leave in one write, where they fit in one. */
void sink_keep_together(struct sink *sink, size_t length);
void sink_queue(struct sink *sink, const char *bytes, size_t length);
void sink_flush(struct sink *sink);

#endif
