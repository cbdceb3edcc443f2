#include "launcher/services/collective/allgather.h"

#include <stdlib.h>
#include <utlist.h>

#include "src/collective/errors.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct call {
    int64_t round;
    char *name;
    struct bytes bytes;
    void *caller;
    struct call *prev, *next;
};

struct worker {
    int64_t calls_made;
    struct call *calls; /* that wait, oldest first */
};

/* What this launcher's workers bring to a round. It has a name once made. */
struct part {
    char *name;
    char *problem;
    struct bytes bytes;
};

struct lane {
    struct lane_handlers handlers;
    int first_rank;
    int worker_count;
    struct worker *workers;

    int64_t round;
    struct part part;
    /* Others may lack the last result, and a new coordinator has no parts. */
    struct part last_part;
    struct bytes result; /* so far */

    int64_t closed_round; /* the first that can never fill */
    char *closed_problem;
};

struct lane *lane_create(int first_rank, int workers,
                         struct lane_handlers handlers)
{
    struct lane *lane = xcalloc(1, sizeof(*lane));

    lane->handlers = handlers;
    lane->first_rank = first_rank;
    lane->worker_count = workers;
    lane->workers = xcalloc(workers + 1, sizeof(*lane->workers));
    lane->closed_round = INT64_MAX;
    return lane;
}

static void part_clear(struct part *part)
{
    free(part->name);
    free(part->problem);
    bytes_clear(&part->bytes);
    *part = (struct part){0};
}

static void remove_call(struct worker *worker, struct call *call)
{
    DL_DELETE(worker->calls, call);
    bytes_clear(&call->bytes);
    free(call->name);
    free(call);
}

void lane_destroy(struct lane *lane)
{
    struct call *call, *next;

    for (int i = 0; i < lane->worker_count; i++)
        DL_FOREACH_SAFE (lane->workers[i].calls, call, next)
            remove_call(&lane->workers[i], call);
    part_clear(&lane->part);
    part_clear(&lane->last_part);
    bytes_clear(&lane->result);
    free(lane->closed_problem);
    free(lane->workers);
    free(lane);
}

static void send_message(struct lane *lane, struct collective_message message)
{
    lane->handlers.send(&message, lane->handlers.arg);
}

static void send_part(struct lane *lane, const struct part *part, int64_t round)
{
    size_t offset = 0;

    do {
        char *piece = piece_encode(&part->bytes, offset);

        send_message(lane,
                     (struct collective_message){.step = COLLECTIVE_PART,
                                                 .round = round,
                                                 .name = part->name,
                                                 .problem = part->problem,
                                                 .size = (int)part->bytes.size,
                                                 .offset = (int)offset,
                                                 .piece = piece});
        free(piece);
        offset += PIECE_BYTES;
    } while (offset < part->bytes.size);
}

static char *find_problem(const struct lane *lane)
{
    const char *name = lane->workers[0].calls->name;
    size_t size = 0;

    for (int i = 0; i < lane->worker_count; i++) {
        const struct call *call = lane->workers[i].calls;

        if (!text_equal(call->name, name))
            return problem_of_mismatch(lane->round, lane->first_rank, name,
                                       lane->first_rank + i, call->name);
        size += call->bytes.size;
    }
    return size > COLLECTIVE_MAX_BYTES ? problem_of_size() : NULL;
}

static void send_part_if_whole(struct lane *lane)
{
    struct part *part = &lane->part;

    if (part->name)
        return;
    for (int i = 0; i < lane->worker_count; i++)
        if (!lane->workers[i].calls)
            return;
    part->name = xstrdup(lane->workers[0].calls->name);
    part->problem = find_problem(lane);
    for (int i = 0; i < lane->worker_count && !part->problem; i++) {
        struct bytes *bytes = &lane->workers[i].calls->bytes;

        bytes_append(&part->bytes, bytes->data, bytes->size);
        bytes_clear(bytes);
    }
    send_part(lane, part, lane->round);
}

static void answer(struct lane *lane, int worker, struct call *call,
                   const char *problem)
{
    lane->handlers.answer(&(struct lane_answer){worker, call->caller,
                                                problem ? NULL : &lane->result,
                                                problem},
                          lane->handlers.arg);
    remove_call(&lane->workers[worker], call);
}

void lane_call(struct lane *lane, int worker, const char *name,
               struct bytes bytes, void *caller)
{
    struct call *call = xcalloc(1, sizeof(*call));

    *call = (struct call){.round = lane->workers[worker].calls_made++,
                          .name = xstrdup(name),
                          .bytes = bytes,
                          .caller = caller};
    DL_APPEND(lane->workers[worker].calls, call);
    if (call->round >= lane->closed_round)
        answer(lane, worker, call, lane->closed_problem);
    else
        send_part_if_whole(lane);
}

/* Returns whether that is news. */
static bool close_from(struct lane *lane, int64_t round, const char *problem)
{
    struct call *call, *next;

    if (round >= lane->closed_round || round < lane->round)
        return false;
    lane->closed_round = round;
    free(lane->closed_problem);
    lane->closed_problem = xstrdup(problem);
    for (int i = 0; i < lane->worker_count; i++)
        DL_FOREACH_SAFE (lane->workers[i].calls, call, next)
            if (call->round >= round)
                answer(lane, i, call, problem);
    return true;
}

static void send_closing(struct lane *lane)
{
    send_message(lane,
                 (struct collective_message){.step = COLLECTIVE_CLOSED,
                                             .round = lane->closed_round,
                                             .problem = lane->closed_problem});
}

void lane_leave(struct lane *lane, int worker, const char *problem)
{
    if (close_from(lane, lane->workers[worker].calls_made, problem))
        send_closing(lane);
}

static void finish_round(struct lane *lane, const char *problem)
{
    for (int i = 0; i < lane->worker_count; i++)
        answer(lane, i, lane->workers[i].calls, problem);
    bytes_clear(&lane->result);
    part_clear(&lane->last_part);
    lane->last_part = lane->part;
    lane->part = (struct part){0};
    lane->round++;
    send_part_if_whole(lane);
}

static void take_result(struct lane *lane,
                        const struct collective_message *message)
{
    if (message->round != lane->round || !lane->part.name ||
        lane->round >= lane->closed_round ||
        (size_t)message->offset != lane->result.size ||
        !piece_decode(&lane->result, message->piece, message->size))
        return;
    if (lane->result.size == (size_t)message->size)
        finish_round(lane, message->problem);
    else
        send_message(lane, (struct collective_message){
                               .step = COLLECTIVE_MORE,
                               .round = lane->round,
                               .offset = (int)lane->result.size});
}

void lane_receive(struct lane *lane, const struct collective_message *message)
{
    if (message->step == COLLECTIVE_RESULT)
        take_result(lane, message);
    else if (message->step == COLLECTIVE_CLOSED && message->problem)
        close_from(lane, message->round, message->problem);
}

void lane_resume(struct lane *lane)
{
    if (lane->worker_count == 0)
        return;
    bytes_clear(&lane->result);
    send_message(lane, (struct collective_message){.step = COLLECTIVE_RESUME,
                                                   .round = lane->round});
    if (lane->last_part.name)
        send_part(lane, &lane->last_part, lane->round - 1);
    if (lane->part.name)
        send_part(lane, &lane->part, lane->round);
    if (lane->closed_problem)
        send_closing(lane);
}
