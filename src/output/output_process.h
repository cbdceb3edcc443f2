/*
 * The process that reads the workers' pipes. It is separate from the launcher,
 * so that no output is lost when the launcher is killed, or exits before a
 * worker's background child does. It ends when every pipe has lost its last
 * writer.
 */
#ifndef RANKRUN_OUTPUT_OUTPUT_PROCESS_H
#define RANKRUN_OUTPUT_OUTPUT_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

/* These are called in the new process, in this order. */
struct output_process_job {
    int (*start)(void *arg); /* fails with errno */
    /* Passes on what is in the pipes now. Returns whether writers remain. */
    bool (*catch_up)(void *arg);
    void (*finish)(void *arg); /* waits for those writers */
    void *arg;

    const int *descriptors; /* kept open, with stdout and stderr */
    size_t descriptor_count;
    char *const *argv; /* the launcher's own, to overwrite; or NULL */
};

struct output_process;

/* Waits until the job has started. Fails with errno. */
struct output_process *
output_process_start(const struct output_process_job *job);

/* Waits until the process has caught up, and leaves it to run. Accepts NULL. */
void output_process_release(struct output_process *process);

#endif
