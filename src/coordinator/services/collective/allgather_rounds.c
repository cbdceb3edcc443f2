#include "src/coordinator/services/collective/allgather_rounds.h"

#include <stdlib.h>

#include "src/collective/chunks.h"
#include "src/collective/errors.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* Nobody begins round n + 2 before everybody has the result of round n. */
#define ROUNDS_KEPT 2

struct member_part {
    char *name; /* NULL until the member has begun to send */
    char *problem;
    int first_rank;
    size_t size;
    struct bytes bytes;
    bool whole;
};

struct gathered_round {
    int64_t number;
    struct member_part *parts; /* by member; NULL unless it is filling */
    int ranks;                 /* how many have their data in complete parts */
    size_t size; /* the sum of the sizes that the parts announce */
    bool full;
    char *problem;
    struct bytes result;
};

struct allgather_rounds {
    int members;
    int world_size;
    allgather_send_f send;
    void *arg;
    struct gathered_round kept[ROUNDS_KEPT];
    int64_t closed_round;
    char *closed_problem;
};

struct allgather_rounds *allgather_rounds_create(int members, int world_size,
                                                 allgather_send_f send,
                                                 void *arg)
{
    struct allgather_rounds *rounds = xcalloc(1, sizeof(*rounds));

    *rounds = (struct allgather_rounds){members, world_size, send, arg,
                                        .closed_round = INT64_MAX};
    for (int i = 0; i < ROUNDS_KEPT; i++)
        rounds->kept[i].number = -1;
    return rounds;
}

static void free_parts(const struct allgather_rounds *rounds,
                       struct gathered_round *round)
{
    for (int i = 0; round->parts && i < rounds->members; i++) {
        free(round->parts[i].name);
        free(round->parts[i].problem);
        bytes_clear(&round->parts[i].bytes);
    }
    free(round->parts);
    round->parts = NULL;
}

static void clear_round(const struct allgather_rounds *rounds,
                        struct gathered_round *round)
{
    free_parts(rounds, round);
    free(round->problem);
    bytes_clear(&round->result);
    *round = (struct gathered_round){0};
}

void allgather_rounds_destroy(struct allgather_rounds *rounds)
{
    if (!rounds)
        return;
    for (int i = 0; i < ROUNDS_KEPT; i++)
        clear_round(rounds, &rounds->kept[i]);
    free(rounds->closed_problem);
    free(rounds);
}

/* The caller frees the message's piece. */
static struct collective_message
result_message(const struct gathered_round *round, int offset)
{
    return (struct collective_message){
        .step = COLLECTIVE_RESULT,
        .round = round->number,
        .problem = round->problem,
        .size = (int)round->result.size,
        .offset = offset,
        .piece = chunk_encode(&round->result, offset)};
}

static char *find_problem(const struct allgather_rounds *rounds,
                          const struct gathered_round *round)
{
    const struct member_part *first = NULL;

    for (int i = 0; i < rounds->members; i++) {
        const struct member_part *part = &round->parts[i];

        if (!part->whole)
            continue;
        first = first ? first : part;
        if (!streq(part->name, first->name))
            return collective_mismatch_error(round->number, first->first_rank,
                                             first->name, part->first_rank,
                                             part->name);
        if (part->problem)
            return xstrdup(part->problem);
    }
    return round->size > COLLECTIVE_MAX_BYTES ? collective_size_error() : NULL;
}

/* Members ask for the pieces after the first, so none pile up here. */
static void complete(struct allgather_rounds *rounds,
                     struct gathered_round *round)
{
    round->full = true;
    round->problem = find_problem(rounds, round);
    for (int i = 0; i < rounds->members && !round->problem; i++)
        bytes_append(&round->result, round->parts[i].bytes.data,
                     round->parts[i].bytes.size);

    struct collective_message message = result_message(round, 0);
    for (int i = 0; i < rounds->members; i++)
        if (round->parts[i].whole)
            rounds->send(i, &message, rounds->arg);
    free((char *)message.piece);
    free_parts(rounds, round);
}

/* Returns NULL if the round needs no more parts. */
static struct gathered_round *open_round(struct allgather_rounds *rounds,
                                         int64_t number)
{
    struct gathered_round *round = &rounds->kept[number % ROUNDS_KEPT];

    if (number > round->number) {
        clear_round(rounds, round);
        round->number = number;
        round->parts = xcalloc(rounds->members, sizeof(*round->parts));
    }
    return number == round->number && !round->full ? round : NULL;
}

/* Returns whether that was the last piece. */
static bool add_piece(const struct gathered_round *round,
                      struct member_part *part,
                      const struct collective_message *message)
{
    if (round->size > COLLECTIVE_MAX_BYTES)
        return true;
    if (message->offset == 0)
        bytes_clear(&part->bytes);
    return (size_t)message->offset == part->bytes.size &&
           chunk_decode(&part->bytes, message->piece, part->size) &&
           part->bytes.size == part->size;
}

static void handle_part(struct allgather_rounds *rounds,
                        struct allgather_sender sender,
                        const struct collective_message *message)
{
    struct gathered_round *round = open_round(rounds, message->round);
    struct member_part *part = round ? &round->parts[sender.member] : NULL;

    if (!part || part->whole || !message->name)
        return;
    if (!part->name) {
        *part = (struct member_part){.name = xstrdup(message->name),
                                     .problem = xstrdup(message->problem),
                                     .first_rank = sender.first_rank,
                                     .size = message->size};
        round->size += part->size;
    }
    part->whole = add_piece(round, part, message);
    round->ranks += part->whole ? sender.workers : 0;
    if (round->ranks == rounds->world_size)
        complete(rounds, round);
}

static void send_piece(struct allgather_rounds *rounds, int member,
                       const struct collective_message *request)
{
    const struct gathered_round *round =
        &rounds->kept[request->round % ROUNDS_KEPT];

    if (round->number != request->round || !round->full ||
        (size_t)request->offset > round->result.size)
        return;

    struct collective_message message = result_message(round, request->offset);
    rounds->send(member, &message, rounds->arg);
    free((char *)message.piece);
}

static void send_closed(struct allgather_rounds *rounds, int member)
{
    rounds->send(
        member,
        &(struct collective_message){.step = COLLECTIVE_CLOSED,
                                     .round = rounds->closed_round,
                                     .problem = rounds->closed_problem},
        rounds->arg);
}

/*
 * Every member is told, since we cannot know which have workers that wait: a
 * member sends nothing until all its workers have made the call.
 */
static void handle_closed(struct allgather_rounds *rounds,
                          const struct collective_message *message)
{
    if (message->round >= rounds->closed_round || !message->problem)
        return;
    rounds->closed_round = message->round;
    free(rounds->closed_problem);
    rounds->closed_problem = xstrdup(message->problem);
    for (int i = 0; i < rounds->members; i++)
        send_closed(rounds, i);
}

void allgather_rounds_receive(struct allgather_rounds *rounds,
                              struct allgather_sender sender,
                              const struct collective_message *message)
{
    if (sender.member >= rounds->members)
        return;
    if (message->step == COLLECTIVE_PART)
        handle_part(rounds, sender, message);
    if (message->step == COLLECTIVE_CLOSED)
        handle_closed(rounds, message);
    if (message->step == COLLECTIVE_MORE || message->step == COLLECTIVE_RESUME)
        send_piece(rounds, sender.member, message);
    if (message->step == COLLECTIVE_RESUME && rounds->closed_problem)
        send_closed(rounds, sender.member);
}
