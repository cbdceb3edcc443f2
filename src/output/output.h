/* Where the workers' stdout and stderr go during one attempt. */
#ifndef RANKRUN_OUTPUT_OUTPUT_H
#define RANKRUN_OUTPUT_OUTPUT_H

#include <stdbool.h>

#include "src/util/error.h"
#include "src/util/strv.h"

enum stream {
    STREAM_STDOUT,
    STREAM_STDERR,
    STREAM_COUNT,
};

/* Where one worker's streams are to go. */
struct output_route {
    const char *folder; /* gets stdout.log and stderr.log; may be NULL */
    const char *prefix; /* put before each of its lines on the console */
    /* A stream with neither of these is inherited from the launcher. */
    bool to_file[STREAM_COUNT];
    bool to_console[STREAM_COUNT]; /* with the prefix */
    bool muted;                    /* left out by --local-ranks-filter */
};

struct output_config {
    const struct output_route *routes;
    int count;
    const char *folder;         /* gets the filtered logs; may be NULL */
    const struct strv *filters; /* STREAM_COUNT lists of strings to look for */
    char *const *argv; /* the launcher's own, for the forked process; or NULL */
};

struct output;

/*
 * This opens files, so it may block. It forks a process if any stream goes
 * through a pipe, and keeps no pointer into the config.
 */
struct output *output_create(const struct output_config *config,
                             struct error *error);

/* Returns the worker's descriptor for a stream, or -1 if it inherits ours. */
int output_worker_fd(const struct output *output, int worker,
                     enum stream stream);

/* Call once the workers hold their descriptors. Does not block. */
void output_start(struct output *output);

/*
 * Call this once the workers have exited. It blocks until all that they wrote
 * has been passed on, but does not wait for their children, whose output goes
 * on to the same files and consoles. Accepts NULL.
 */
void output_destroy(struct output *output);

#endif
