/* Calls that may block (DNS, files, MUNGE) run here, off the event loop. */
#ifndef RANKRUN_UTIL_BACKGROUND_H
#define RANKRUN_UTIL_BACKGROUND_H

#include <pthread.h>

struct event_base;

typedef void (*background_f)(void *arg);

/*
 * Runs work(arg) on a thread of its own, then done(arg) in the loop. Until
 * then, arg is the thread's. Nothing can cancel the work, or waits for it.
 */
void background_run(struct event_base *base, background_f work,
                    background_f done, void *arg);

/* pthread_create, with every signal blocked in the new thread. */
int thread_start(pthread_t *thread, void *(*body)(void *), void *arg);

#endif
