/*
 * A launcher's side of one sequence of collective calls, as a pure state
 * machine. The nth calls of all ranks form round n. Its result is the bytes
 * that they brought, joined in rank order, or else one problem for all.
 */
#ifndef RANKRUN_LAUNCHER_COLLECTIVE_ALLGATHER_H
#define RANKRUN_LAUNCHER_COLLECTIVE_ALLGATHER_H

#include "src/collective/chunks.h"
#include "src/wire/collective_message.h"

struct lane;

struct lane_answer {
    int worker;
    void *caller;
    const struct bytes *result; /* NULL if there is a problem */
    const char *problem;
};

typedef void (*lane_answer_f)(const struct lane_answer *answer, void *arg);

/* Neither may call back in. A round's results come in the workers' order. */
struct lane_handlers {
    void (*send)(const struct collective_message *message, void *arg);
    lane_answer_f answer;
    void *arg;
};

struct lane *lane_create(int first_rank, int workers,
                         struct lane_handlers handlers);

/* Answers nobody. */
void lane_destroy(struct lane *lane);

/*
 * All ranks must give the same name, which is also for people. This takes over
 * the bytes. Each call gets one answer, perhaps at once.
 */
void lane_call(struct lane *lane, int worker, const char *name,
               struct bytes bytes, void *caller);

/* The worker makes no more calls, so later rounds fail with this problem. */
void lane_leave(struct lane *lane, int worker, const char *problem);

void lane_receive(struct lane *lane, const struct collective_message *message);

/* Messages may have been lost, and the coordinator may know nothing. */
void lane_resume(struct lane *lane);

#endif
