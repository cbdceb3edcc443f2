/*
 * A launcher's side of one sequence of collective calls, as a pure state
 * machine. The nth calls of all ranks form round n. A round's result is the
 * bytes of all ranks, joined in rank order, or else one problem for all of
 * them.
 */
#ifndef RANKRUN_LAUNCHER_COLLECTIVE_ALLGATHER_H
#define RANKRUN_LAUNCHER_COLLECTIVE_ALLGATHER_H

#include "src/collective/chunks.h"
#include "src/wire/collective_message.h"

struct allgather;

struct allgather_answer {
    int worker;
    void *caller;
    const struct bytes *result; /* NULL if there is a problem */
    const char *problem;
};

typedef void (*allgather_answer_f)(const struct allgather_answer *answer,
                                   void *arg);

/*
 * Neither handler may call back in. A round's answers come in the order of the
 * workers.
 */
struct allgather_handlers {
    void (*send)(const struct collective_message *message, void *arg);
    allgather_answer_f answer;
    void *arg;
};

struct allgather *allgather_create(int first_rank, int workers,
                                   struct allgather_handlers handlers);

/* Calls that still wait get no answer. */
void allgather_destroy(struct allgather *allgather);

/*
 * All ranks must give the same name, which error messages show. This takes over
 * the bytes. Each call gets one answer, perhaps before this returns.
 */
void allgather_call(struct allgather *allgather, int worker, const char *name,
                    struct bytes bytes, void *caller);

/* The worker makes no more calls, so later rounds fail with this problem. */
void allgather_leave(struct allgather *allgather, int worker,
                     const char *problem);

void allgather_receive(struct allgather *allgather,
                       const struct collective_message *message);

/*
 * Call this after a new connection. It sends the last two parts again, since
 * messages may have been lost and the coordinator may be a new one.
 */
void allgather_resume(struct allgather *allgather);

#endif
