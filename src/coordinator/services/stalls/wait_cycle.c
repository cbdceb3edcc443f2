/*
 * This is a depth-first search. A rank leads to each rank of its group that has
 * yet to call its last collective. The ranks that wait in one collective lead
 * to the same ranks, so we visit them together.
 */
#include "src/coordinator/services/stalls/wait_cycle.h"

#include <stdlib.h>

#include "src/util/xalloc.h"

/* This bounds the recursion. Real cycles have two or three groups. */
#define MAX_PATH_LENGTH 64

enum visit {
    UNVISITED,
    ON_PATH,
    VISITED,
};

struct search {
    const struct records *records;
    bool all_are_waiting;
    enum visit *visits; /* by rank */
    bool *in_cycle;
    bool is_closed; /* all of the cycle has been marked */
    int first_rank; /* at which the search met its own path again */
};

static const struct participant *wait_of(const struct search *search, int rank)
{
    bool blocks = search->records->ranks[rank].last.kind == RECORDED_BLOCKS;

    return blocks || search->all_are_waiting
               ? records_last_collective(search->records, rank)
               : NULL;
}

static bool shares_wait(const struct search *search,
                        const struct participant *wait,
                        const struct participant *other)
{
    return other->count == wait->count && wait_of(search, other->rank) == other;
}

static void mark(struct search *search, const struct participant *wait,
                 enum visit visit)
{
    for (EACH_PARTICIPANT(each, wait->group))
        if (shares_wait(search, wait, each))
            search->visits[each->rank] = visit;
}

/* A rank whose call need not block is on the same side if it has made it. */
static void add_to_cycle(struct search *search, const struct participant *wait)
{
    for (EACH_PARTICIPANT(each, wait->group))
        if (each->count == wait->count &&
            records_last_collective(search->records, each->rank) == each)
            search->in_cycle[each->rank] = true;
    search->is_closed = search->in_cycle[search->first_rank];
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_PATH_LENGTH bounds it. */
static bool leads_to_cycle(struct search *search, int rank, int length)
{
    const struct participant *wait = wait_of(search, rank);

    if (!wait || search->visits[rank] == VISITED || length == MAX_PATH_LENGTH)
        return false;
    if (search->visits[rank] == ON_PATH) {
        search->first_rank = rank;
        return true;
    }
    mark(search, wait, ON_PATH);
    for (EACH_PARTICIPANT(each, wait->group)) {
        if (each->count >= wait->count ||
            !leads_to_cycle(search, each->rank, length + 1))
            continue;
        if (!search->is_closed)
            add_to_cycle(search, wait);
        return true;
    }
    mark(search, wait, VISITED);
    return false;
}

bool wait_cycle_find(const struct records *records, bool all_are_waiting,
                     bool *in_cycle)
{
    struct search search = {
        .records = records,
        .all_are_waiting = all_are_waiting,
        .visits = xcalloc(records->world_size + 1, sizeof(enum visit))};
    bool found = false;

    search.in_cycle = in_cycle;
    for (int rank = 0; rank < records->world_size && !found; rank++)
        found = leads_to_cycle(&search, rank, 0);
    free(search.visits);
    return found;
}
