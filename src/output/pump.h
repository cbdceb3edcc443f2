/* A thread that empties workers' pipes into their files and tees. */
#ifndef OUTPUT_PUMP_H
#define OUTPUT_PUMP_H

#include <stddef.h>

#include "output/sink.h"
#include "output/tee.h"

/* One stream of one worker. */
struct capture {
    int pipe_fd; /* non-blocking; the pump closes it at its end and sets -1 */
    struct sink *file;
    struct tee *tee; /* may be NULL; the pump destroys it, and sets NULL */
    struct capture *next;
};

struct pump;

/* The list is the pump's until it is stopped. Fails with errno. */
struct pump *pump_start(struct capture *captures);

/* Waits until what is in the pipes now has been passed on. Accepts NULL. */
void pump_stop(struct pump *pump);

#endif
