/* A pump is a thread that copies workers' pipes to their files and tees. */
#ifndef RANKRUN_OUTPUT_PUMP_H
#define RANKRUN_OUTPUT_PUMP_H

#include <stdbool.h>

#include "src/output/sink.h"
#include "src/output/tee.h"

/* One stream of one worker. */
struct capture {
    int pipe_fd; /* non-blocking; -1 once the capture is closed */
    struct sink *file;
    struct tee *tee; /* may be NULL */
    struct capture *next;
};

/* Closes the pipe, the file and the tee, unless that has been done. */
void capture_close(struct capture *capture);

struct pump;

/* The pump closes each capture when its pipe is at EOF. Fails with errno. */
struct pump *pump_start(struct capture *captures);

/*
 * Waits until what is in the pipes now has been passed on. Returns whether any
 * of them still has a writer, for which the pump goes on. Call it once.
 */
bool pump_catch_up(struct pump *pump);

/* Waits for EOF on every pipe, and frees the pump. Call pump_catch_up first. */
void pump_finish(struct pump *pump);

#endif
