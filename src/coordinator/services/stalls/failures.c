/*
 * Finds the cause behind a rank that has failed in a collective.
 *
 * A watchdog or a timeout ends the ranks that have waited, and not the one that
 * they waited for. So before the others are stopped, we collect their stacks.
 * That takes two rounds a second apart: a rank that was merely late arrives in
 * that time, and one on a GPU shows whether it spins.
 */
#include <stdlib.h>

#include "src/coordinator/services/stalls/state.h"
#include "src/util/xalloc.h"

#define BETWEEN_ROUNDS_MS 1000

/*
 * Whether the other rank is busy, and has not called the collective in `wait`.
 * Without the hook, a rank updates its count only when it sends its stack, so
 * we trust the count only if we have that stack.
 */
static bool is_absent(const struct diagnosis *diagnosis,
                      const struct participant *wait,
                      const struct participant *other)
{
    return other->count < wait->count &&
           diagnosis_is_at_work(diagnosis, other->rank) &&
           (wait->group->has_hook ||
            diagnosis_group_of(diagnosis, other->rank)->state == STACK_WORKING);
}

/* Returns a rank that has not called the failed one's last collective. */
static int find_absent_rank(const struct progress *progress, int failed_rank)
{
    const struct participant *wait = records_last_collective(
        comparison_records(progress->comparison), failed_rank);
    int absent = 0, first = NO_RANK;

    if (!wait)
        return NO_RANK;
    for (EACH_PARTICIPANT(each, wait->group)) {
        if (!is_absent(progress->round.diagnosis, wait, each))
            continue;
        absent++;
        first = first == NO_RANK ? each->rank : MIN(first, each->rank);
    }
    return 2 * absent <= wait->group->size ? first : NO_RANK;
}

/*
 * The peer of a send or a receive may itself wait for a peer, as in pipeline
 * parallelism. Returns the first rank in that chain that does not wait.
 */
static int find_absent_peer(const struct progress *progress, int failed_rank)
{
    const struct records *records = comparison_records(progress->comparison);
    int peer = records_last_peer(records, failed_rank);

    for (int hops = 0;
         hops < progress->world_size && peer != NO_RANK && peer != failed_rank;
         hops++) {
        if (diagnosis_is_at_work(progress->round.diagnosis, peer))
            return peer;
        peer = records_last_peer(records, peer);
    }
    return NO_RANK;
}

/*
 * Whether the failed rank and its peer have waited for each other, in a group
 * that the suspect is not in. The suspect could then not have freed them.
 */
static bool deadlock_excludes_suspect(const struct records *records,
                                      int failed_rank, int suspect)
{
    int peer = records_last_peer(records, failed_rank);
    const struct participant *wait =
        peer == NO_RANK ? NULL : records_last_collective(records, peer);
    const struct participant *failed =
        wait ? records_find(records, wait->group, failed_rank) : NULL;

    return failed && failed->count < wait->count &&
           !records_find(records, records->ranks[failed_rank].last_in->group,
                         suspect);
}

/*
 * With NCCL a rank waits wherever it next needs a result, so its stack cannot
 * tell. But the watchdog also aborts a rank at once for an error of its own
 * GPU, and then the steps had not stopped.
 */
static bool has_waited(const struct progress *progress,
                       const struct cause *failure)
{
    return failure->in_collective == ENDED_WHILE_WAITING ||
           (comparison_records(progress->comparison)->has_watchdog &&
            failure->at_ms - progress->stepped_ms >=
                hangs_longest_usual_pause_ms(progress));
}

static int find_awaited_rank(const struct progress *progress,
                             const struct cause *failure)
{
    const struct diagnosis *diagnosis = progress->round.diagnosis;
    const struct mismatch *mismatch =
        comparison_recent_mismatch(progress->comparison);

    if (failure->rank < 0 || failure->rank >= progress->world_size ||
        !has_waited(progress, failure))
        return NO_RANK;
    /*
     * A rank that has got no further than a mismatch has failed because of it.
     */
    if (mismatch && records_lowest_count(mismatch->group) <= mismatch->number)
        return NO_RANK;

    int rank = find_absent_rank(progress, failure->rank);
    if (rank == NO_RANK)
        rank = find_absent_peer(progress, failure->rank);
    if (rank == NO_RANK && diagnosis_has_culprit_at_work(diagnosis) &&
        !deadlock_excludes_suspect(comparison_records(progress->comparison),
                                   failure->rank, diagnosis_culprit(diagnosis)))
        rank = diagnosis_culprit(diagnosis);
    return rank;
}

/* Returns a text such as "rank 0 (node1) was aborted at train.py:88". */
static char *describe_failed_rank(const struct cause *failure)
{
    const char *end = failure->kind == CAUSE_SIGNAL ? "was aborted"
                      : failure->in_collective == ENDED_WHILE_WAITING
                          ? "timed out"
                          : "failed";
    char *location = failure->file
                         ? xasprintf(" at %s:%d", failure->file, failure->line)
                         : xstrdup("");
    char *text = xasprintf("rank %d (%s) %s%s", failure->rank,
                           failure->node ? failure->node : "?", end, location);

    free(location);
    return text;
}

/* The run still exits with the code of the worker that has failed. */
static struct cause cause_for(const struct progress *progress, int rank,
                              const struct cause *failure)
{
    const struct rank_facts *facts =
        rank == NO_RANK ? NULL : &progress->facts[rank];

    return (struct cause){.blame = BLAME_ROOT_CAUSE,
                          .at_ms = failure->at_ms,
                          .exit_code = failure->exit_code,
                          .final = failure->final,
                          .rank = rank,
                          .local_rank = facts ? facts->local_rank : NO_RANK,
                          .node = facts ? facts->node : NULL};
}

static void note_awaited_rank(struct progress *progress,
                              const struct cause *failure, int rank)
{
    const struct diagnosis *diagnosis = progress->round.diagnosis;
    struct cause cause = cause_for(progress, rank, failure);
    char *failed_rank = describe_failed_rank(failure);
    char *message =
        xasprintf("%s; %s while it waited",
                  diagnosis_group_of(diagnosis, rank)->summary, failed_rank);
    char *details = diagnosis_details(diagnosis);

    cause.kind = CAUSE_HANG;
    cause.message = message;
    cause.traceback = details;
    cause_clear(&progress->awaited);
    cause_keep_better(&progress->awaited, &cause);
    free(details);
    free(message);
    free(failed_rank);
}

/*
 * The second round's signal may end the system call in which a rank holds the
 * interpreter lock, so we note such a rank after the first.
 */
static void note_locked_rank(struct progress *progress,
                             const struct cause *failure)
{
    int rank = find_awaited_rank(progress, failure);

    if (rank != NO_RANK &&
        diagnosis_group_of(progress->round.diagnosis, rank)->state ==
            STACK_LOCKED)
        note_awaited_rank(progress, failure, rank);
}

void failures_tick(struct progress *progress)
{
    struct coordinator *coord = progress->coord;
    const struct cause *failure = coordinator_cause(coord);
    int64_t second_round_ms = progress->round.began_ms + BETWEEN_ROUNDS_MS;

    if (coordinator_phase(coord) != PHASE_RUNNING ||
        !cause_may_have_waited(failure) || progress->round.open)
        return;
    if (progress->failure_rounds == 1 &&
        !coordinator_is_due(coord, second_round_ms))
        return;
    if (progress->failure_rounds < 2) {
        if (progress->failure_rounds++ == 1)
            note_locked_rank(progress, failure);
        hangs_ask_for_stacks(progress, progress->failure_rounds == 2);
    } else {
        int rank = find_awaited_rank(progress, failure);

        if (rank != NO_RANK)
            note_awaited_rank(progress, failure, rank);
        failures_explain(progress);
        coordinator_stop_attempt(coord, "a rank has failed while it waited, "
                                        "and the stacks have been collected");
    }
}

/* A mismatch is the script's fault, so it is held against no node. */
static void blame_mismatch(const struct progress *progress,
                           const struct mismatch *mismatch,
                           const struct cause *failure)
{
    struct cause cause = cause_for(progress, mismatch->rank, failure);
    char *failed_rank = describe_failed_rank(failure);
    char *details =
        xasprintf("%sas a result, %s\n", mismatch->details, failed_rank);

    cause.kind = CAUSE_MISMATCH;
    cause.message = mismatch->headline;
    cause.file = mismatch->file;
    cause.line = mismatch->line;
    cause.traceback = details;
    coordinator_explain_cause(progress->coord, &cause, NULL);
    free(details);
    free(failed_rank);
}

void failures_explain(const struct progress *progress)
{
    const struct cause *failure = coordinator_cause(progress->coord);
    const struct cause *awaited = &progress->awaited;
    const struct mismatch *mismatch =
        comparison_recent_mismatch(progress->comparison);

    if (failure->in_collective == NOT_IN_COLLECTIVE ||
        failure->blame == BLAME_STOPPED_BY_US)
        return;
    if (awaited->kind != CAUSE_NONE)
        coordinator_explain_cause(progress->coord, awaited,
                                  progress->facts[awaited->rank].node_key);
    else if (mismatch)
        blame_mismatch(progress, mismatch, failure);
}
