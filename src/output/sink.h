/*
 * A file or console to write to. A failure gives one warning, and the job goes
 * on.
 */
#ifndef RANKRUN_OUTPUT_SINK_H
#define RANKRUN_OUTPUT_SINK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct sink;

/*
 * Sinks that share a warned flag give one warning between them. Without a
 * folder, or if the file cannot be opened, the sink discards its output.
 */
struct sink *sink_open(const char *folder, const char *name,
                       atomic_bool *warned);

/* Wraps a descriptor, which sink_close will leave open. */
struct sink *sink_borrow(int fd, const char *name, atomic_bool *warned);

/* Flushes first. Accepts NULL. */
void sink_close(struct sink *sink);

/* Returns -1 if the sink discards its output. */
int sink_fd(const struct sink *sink);

/* Writes at once. Do not mix this with the queueing calls below. */
bool sink_write(struct sink *sink, const char *bytes, size_t length);

/* Flushes if needed, so that the next length bytes go out in one write. */
void sink_keep_together(struct sink *sink, size_t length);
void sink_queue(struct sink *sink, const char *bytes, size_t length);
void sink_flush(struct sink *sink);

#endif
