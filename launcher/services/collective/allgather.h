/*
 * A launcher's side of one sequence of collective calls, as a pure state
 * machine. The nth calls of all ranks form round n. Its result is the bytes
 * that they brought, joined in rank order, or else one problem for all.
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

/* Neither may call back in. A round's results come in the workers' order. */
struct allgather_handlers {
    void (*send)(const struct collective_message *message, void *arg);
    allgather_answer_f answer;
    void *arg;
};

struct allgather *allgather_create(int first_rank, int workers,
                                   struct allgather_handlers handlers);

/* Answers nobody. */
void allgather_destroy(struct allgather *allgather);

/*
 * All ranks must give the same name, which is also for people. This takes over
 * the bytes. Each call gets one answer, perhaps at once.
 */
void allgather_call(struct allgather *allgather, int worker, const char *name,
                    struct bytes bytes, void *caller);

/* The worker makes no more calls, so later rounds fail with this problem. */
void allgather_leave(struct allgather *allgather, int worker,
                     const char *problem);

void allgather_receive(struct allgather *allgather,
                       const struct collective_message *message);

/* Messages may have been lost, and the coordinator may know nothing. */
void allgather_resume(struct allgather *allgather);

#endif
