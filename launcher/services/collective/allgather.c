#include "launcher/services/collective/allgather.h"

#include <stdlib.h>
#include <utlist.h>

#include "src/collective/errors.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct allgather_call {
    int64_t round;
    char *name;
    struct bytes bytes;
    void *caller;
    struct allgather_call *prev, *next;
};

struct allgather_worker {
    int64_t calls_made;
    struct allgather_call *calls; /* that wait, oldest first */
};

/*
 * What this launcher's workers bring to a round. name is NULL until all of them
 * have called.
 */
struct allgather_contribution {
    char *name;
    char *problem;
    struct bytes bytes;
};

struct allgather {
    struct allgather_handlers handlers;
    int first_rank;
    int worker_count;
    struct allgather_worker *workers;

    int64_t round;
    struct allgather_contribution part;
    /*
     * The last part is kept because other launchers may still lack that round's
     * result, and a new coordinator has no parts.
     */
    struct allgather_contribution last_part;
    struct bytes result; /* as much of it as has arrived */

    int64_t closed_round; /* the first round that a rank will never join */
    char *closed_problem;
};

struct allgather *allgather_create(int first_rank, int workers,
                                   struct allgather_handlers handlers)
{
    struct allgather *allgather = xcalloc(1, sizeof(*allgather));

    allgather->handlers = handlers;
    allgather->first_rank = first_rank;
    allgather->worker_count = workers;
    allgather->workers = xcalloc(workers + 1, sizeof(*allgather->workers));
    allgather->closed_round = INT64_MAX;
    return allgather;
}

static void part_clear(struct allgather_contribution *part)
{
    free(part->name);
    free(part->problem);
    bytes_clear(&part->bytes);
    *part = (struct allgather_contribution){0};
}

static void remove_call(struct allgather_worker *worker,
                        struct allgather_call *call)
{
    DL_DELETE(worker->calls, call);
    bytes_clear(&call->bytes);
    free(call->name);
    free(call);
}

void allgather_destroy(struct allgather *allgather)
{
    struct allgather_call *call, *next;

    for (int i = 0; i < allgather->worker_count; i++)
        DL_FOREACH_SAFE (allgather->workers[i].calls, call, next)
            remove_call(&allgather->workers[i], call);
    part_clear(&allgather->part);
    part_clear(&allgather->last_part);
    bytes_clear(&allgather->result);
    free(allgather->closed_problem);
    free(allgather->workers);
    free(allgather);
}

static void send_message(struct allgather *allgather,
                         struct collective_message message)
{
    allgather->handlers.send(&message, allgather->handlers.arg);
}

static void send_part(struct allgather *allgather,
                      const struct allgather_contribution *part, int64_t round)
{
    size_t offset = 0;

    do {
        char *chunk = chunk_encode(&part->bytes, offset);

        send_message(allgather,
                     (struct collective_message){.step = COLLECTIVE_PART,
                                                 .round = round,
                                                 .name = part->name,
                                                 .problem = part->problem,
                                                 .size = (int)part->bytes.size,
                                                 .offset = (int)offset,
                                                 .piece = chunk});
        free(chunk);
        offset += CHUNK_BYTES;
    } while (offset < part->bytes.size);
}

static char *find_problem(const struct allgather *allgather)
{
    const char *name = allgather->workers[0].calls->name;
    size_t size = 0;

    for (int i = 0; i < allgather->worker_count; i++) {
        const struct allgather_call *call = allgather->workers[i].calls;

        if (!streq(call->name, name))
            return collective_mismatch_error(
                allgather->round, allgather->first_rank, name,
                allgather->first_rank + i, call->name);
        size += call->bytes.size;
    }
    return size > COLLECTIVE_MAX_BYTES ? collective_size_error() : NULL;
}

static void send_part_if_complete(struct allgather *allgather)
{
    struct allgather_contribution *part = &allgather->part;

    if (part->name)
        return;
    for (int i = 0; i < allgather->worker_count; i++)
        if (!allgather->workers[i].calls)
            return;
    part->name = xstrdup(allgather->workers[0].calls->name);
    part->problem = find_problem(allgather);
    for (int i = 0; i < allgather->worker_count && !part->problem; i++) {
        struct bytes *bytes = &allgather->workers[i].calls->bytes;

        bytes_append(&part->bytes, bytes->data, bytes->size);
        bytes_clear(bytes);
    }
    send_part(allgather, part, allgather->round);
}

static void answer(struct allgather *allgather, int worker,
                   struct allgather_call *call, const char *problem)
{
    allgather->handlers.answer(
        &(struct allgather_answer){
            worker, call->caller, problem ? NULL : &allgather->result, problem},
        allgather->handlers.arg);
    remove_call(&allgather->workers[worker], call);
}

void allgather_call(struct allgather *allgather, int worker, const char *name,
                    struct bytes bytes, void *caller)
{
    struct allgather_call *call = xcalloc(1, sizeof(*call));

    *call = (struct allgather_call){.round =
                                        allgather->workers[worker].calls_made++,
                                    .name = xstrdup(name),
                                    .bytes = bytes,
                                    .caller = caller};
    DL_APPEND(allgather->workers[worker].calls, call);
    if (call->round >= allgather->closed_round)
        answer(allgather, worker, call, allgather->closed_problem);
    else
        send_part_if_complete(allgather);
}

/*
 * Fails this round and all later ones. Returns whether that changed anything.
 */
static bool close_from(struct allgather *allgather, int64_t round,
                       const char *problem)
{
    struct allgather_call *call, *next;

    if (round >= allgather->closed_round || round < allgather->round)
        return false;
    allgather->closed_round = round;
    free(allgather->closed_problem);
    allgather->closed_problem = xstrdup(problem);
    for (int i = 0; i < allgather->worker_count; i++)
        DL_FOREACH_SAFE (allgather->workers[i].calls, call, next)
            if (call->round >= round)
                answer(allgather, i, call, problem);
    return true;
}

static void send_closing(struct allgather *allgather)
{
    send_message(allgather, (struct collective_message){
                                .step = COLLECTIVE_CLOSED,
                                .round = allgather->closed_round,
                                .problem = allgather->closed_problem});
}

void allgather_leave(struct allgather *allgather, int worker,
                     const char *problem)
{
    if (close_from(allgather, allgather->workers[worker].calls_made, problem))
        send_closing(allgather);
}

static void finish_round(struct allgather *allgather, const char *problem)
{
    for (int i = 0; i < allgather->worker_count; i++)
        answer(allgather, i, allgather->workers[i].calls, problem);
    bytes_clear(&allgather->result);
    part_clear(&allgather->last_part);
    allgather->last_part = allgather->part;
    allgather->part = (struct allgather_contribution){0};
    allgather->round++;
    send_part_if_complete(allgather);
}

static void handle_result(struct allgather *allgather,
                          const struct collective_message *message)
{
    if (message->round != allgather->round || !allgather->part.name ||
        allgather->round >= allgather->closed_round ||
        (size_t)message->offset != allgather->result.size ||
        !chunk_decode(&allgather->result, message->piece, message->size))
        return;
    if (allgather->result.size == (size_t)message->size)
        finish_round(allgather, message->problem);
    else
        send_message(allgather, (struct collective_message){
                                    .step = COLLECTIVE_MORE,
                                    .round = allgather->round,
                                    .offset = (int)allgather->result.size});
}

void allgather_receive(struct allgather *allgather,
                       const struct collective_message *message)
{
    if (message->step == COLLECTIVE_RESULT)
        handle_result(allgather, message);
    else if (message->step == COLLECTIVE_CLOSED && message->problem)
        close_from(allgather, message->round, message->problem);
}

void allgather_resume(struct allgather *allgather)
{
    if (allgather->worker_count == 0)
        return;
    bytes_clear(&allgather->result);
    send_message(allgather,
                 (struct collective_message){.step = COLLECTIVE_RESUME,
                                             .round = allgather->round});
    if (allgather->last_part.name)
        send_part(allgather, &allgather->last_part, allgather->round - 1);
    if (allgather->part.name)
        send_part(allgather, &allgather->part, allgather->round);
    if (allgather->closed_problem)
        send_closing(allgather);
}
