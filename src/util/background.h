/*
 * Runs calls that may block, such as DNS, files and MUNGE, off the event loop.
 */
#ifndef RANKRUN_UTIL_BACKGROUND_H
#define RANKRUN_UTIL_BACKGROUND_H

#include <pthread.h>

struct event_base;

typedef void (*background_f)(void *arg);

/*
 * Runs work(arg) on a thread of its own, and then done(arg) in the loop. Until
 * then, only that thread may use arg. The work cannot be cancelled, and nothing
 * waits for it.
 */
void background_run(struct event_base *base, background_f work,
                    background_f done, void *arg);

/* Calls pthread_create, with every signal blocked in the new thread. */
int thread_start(pthread_t *thread, void *(*body)(void *), void *arg);

#endif
