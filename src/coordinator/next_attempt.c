/* Who takes part in the next attempt, and when there is one. */
#include <inttypes.h>
#include <stdlib.h>

#include "src/coordinator/state.h"
#include "src/util/clock.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define FNV_PRIME 0x100000001b3
#define FAILURES_TO_SET_ASIDE 2
/* A signal to one spare may be the first of a scancel, which ends the run. */
#define GOODBYE_LINGER_MS 1500

static bool is_usable(const struct roster_node *node)
{
    if (!node_is_whole(node))
        return false;
    for (int task = 0; task < node->tasks; task++) {
        const struct seat *seat = node->holders[task];

        if (seat->goodbye_signal || (!seat->active && !seat->link))
            return false;
    }
    return true;
}

static int count_usable(const struct run *run, bool also_set_aside)
{
    int count = 0;

    for (EACH_NODE(node, &run->roster))
        count += is_usable(node) && (also_set_aside || !node->set_aside);
    return count;
}

/* Once a run with shards has begun, one node is enough to finish it. */
static int least_nodes(const struct run *run)
{
    return run->has_shards ? 1 : run->roster.min_nodes;
}

static int compare_nodes(const struct roster_node *a,
                         const struct roster_node *b)
{
    return strcmp(a->key, b->key);
}

/* Those that stay come first, then those that wait, then those set aside. */
static int preference(const struct roster_node *node)
{
    return node->set_aside ? 2 : node->slot == NO_SLOT ? 1 : 0;
}

/* A node keeps its slot if that still exists; the others fill the gaps. */
static void choose_slots(struct run *run)
{
    struct roster *roster = &run->roster;
    int size = MIN(MAX(count_usable(run, false), roster->min_nodes),
                   roster->max_nodes);
    struct roster_node **chosen = xcalloc(size, sizeof(struct roster_node *));
    bool *taken = xcalloc(size, sizeof(bool));
    int count = 0, gap = 0;

    HASH_SORT(roster->nodes, compare_nodes);
    for (int wanted = 0; wanted <= 2; wanted++)
        for (EACH_NODE(node, roster))
            if (count < size && preference(node) == wanted && is_usable(node))
                chosen[count++] = node;

    int *kept = xcalloc(size, sizeof(int));
    for (int i = 0; i < count; i++) {
        kept[i] = chosen[i]->slot < size ? chosen[i]->slot : NO_SLOT;
        if (kept[i] != NO_SLOT)
            taken[kept[i]] = true;
    }
    for (EACH_NODE(node, roster))
        node->slot = NO_SLOT;
    for (int i = 0; i < count; i++) {
        while (kept[i] == NO_SLOT && taken[gap])
            gap++;
        chosen[i]->slot = kept[i] == NO_SLOT ? gap++ : kept[i];
    }
    free(kept);
    free(taken);
    free(chosen);
}

/* Where giving up on a node would only end the run, patience costs less. */
static int64_t choose_timeout(const struct run *run)
{
    const struct roster *roster = &run->roster;
    bool can_lose_one = count_usable(run, true) > least_nodes(run) ||
                        (run->attempt == 0 && roster->spares > 0);
    int64_t timeout_ms = 0;

    for (EACH_SEAT(seat, roster)) {
        const struct join *join = &seat->joined.join;

        timeout_ms = MAX(timeout_ms, can_lose_one ? join->short_timeout_ms
                                                  : join->node_timeout_ms);
    }
    return timeout_ms;
}

/* Under a daemon, attempts with the same members can be rebuilt together. */
static char *name_epoch(const struct run *run)
{
    uint64_t digest = 0;

    if (run->host)
        return xstrdup(run->host->joined.join.id);
    for (EACH_SEAT(seat, &run->roster))
        for (const char *c = seat->joined.join.id; seat->active && *c; c++)
            digest = (digest ^ (unsigned char)*c) * FNV_PRIME;
    return xasprintf("%016" PRIx64, digest);
}

static void place(struct run *run)
{
    choose_slots(run);
    roster_place(&run->roster);
    run->active_seats = run->roster.seats->placement.members;
    for (EACH_SEAT(seat, &run->roster)) {
        seat->placement.master_hosts &= !run->took_over;
        seat->placement.host_is_member = run->host && run->host->active;
    }
    run->timeout_ms = run->flexible ? choose_timeout(run) : 0;
    free(run->epoch);
    run->epoch = name_epoch(run);
}

void regroup_first(struct run *run)
{
    /* The same member may come first in another run, if it misses this one. */
    run->lineage = xasprintf("%s.%lld", run->roster.seats->joined.join.id,
                             (long long)run->now_ms);
    run->active_heard_ms = run->now_ms;
    place(run);
    quorum_measure_contact(run);
    run_enter(run, PHASE_PREPARING);
}

static void dismiss(struct run *run, struct seat *seat)
{
    if (seat->joined.join.task == 0)
        run_notify(run, false, "%s leaves the run on %s",
                   seat->joined.join.node,
                   signal_label(seat->goodbye_signal).text);
    run_send_dismissal(run, seat);
    run_unseat(run, seat);
}

static void dismiss_leavers(struct run *run)
{
    struct seat *seat, *next;

    HASH_ITER (hh, run->roster.seats, seat, next)
        if (seat->goodbye_signal)
            dismiss(run, seat);
}

static void blame_culprit(struct run *run)
{
    for (EACH_NODE(node, &run->roster)) {
        node->failures = text_equal(node->key, run->progress.culprit)
                             ? node->failures + 1
                             : 0;
        if (node->failures < FAILURES_TO_SET_ASIDE || node->set_aside ||
            count_usable(run, false) <= run->roster.min_nodes)
            continue;
        node->set_aside = true;
        run_notify(run, true,
                   "%s is set aside: %d attempts in a row failed there",
                   node->name, node->failures);
    }
}

/* Growing, shrinking and what follows from a lost node are free. */
static bool costs_a_restart(const struct progress *progress)
{
    const struct cause *cause = &progress->cause;

    if (progress->lost_node || cause->kind == CAUSE_NONE ||
        cause->kind == CAUSE_NODE_LOST)
        return false;
    return cause->blame == BLAME_PRIMARY ||
           (cause->blame == BLAME_COLLATERAL && !progress->regrouping);
}

static void begin_next(struct run *run)
{
    bool regroups = run->flexible && !run_is_stand_in(run);

    if (costs_a_restart(&run->progress)) {
        run->restarts++;
        if (regroups)
            blame_culprit(run);
    }
    cause_clear(&run->last_cause);
    cause_keep_better(&run->last_cause, &run->progress.cause);
    run_forget_attempt(run);
    /* Members may have acknowledged later numbers to another coordinator. */
    for (EACH_SEAT(seat, &run->roster))
        run->attempt = MAX(run->attempt, seat->joined.join.attempt);
    run->attempt++;
    if (regroups)
        place(run);
    run_enter(run, PHASE_PREPARING);
}

/* With no word of a lost node, the end would look like a success. */
static void end_for_want_of_nodes(struct run *run, const char *reason)
{
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, NULL, reason, run->now_ms);

    run_notify(run, true, "%s", reason);
    if (run->progress.goodbye_signal)
        run->signal = run->progress.goodbye_signal;
    else
        cause_keep_better(&run->progress.cause, &cause);
    run_enter(run, PHASE_OVER);
}

static bool anyone_stays(const struct run *run)
{
    for (EACH_SEAT(seat, &run->roster))
        if (!seat->goodbye_signal)
            return true;
    return false;
}

static bool awaits_a_spare(const struct run *run)
{
    for (EACH_SEAT(seat, &run->roster))
        if (!seat->active && !seat->link && !seat->goodbye_signal)
            return true;
    return false;
}

/* Under c10d a new node may yet come, as torchrun's users expect. */
static void await_nodes(struct run *run, int usable)
{
    const struct roster *roster = &run->roster;
    bool open = !roster->numbered && roster->min_nodes < roster->max_nodes;
    char *reason = xasprintf("%d of at least %d nodes %s left", usable,
                             least_nodes(run), usable == 1 ? "is" : "are");

    if (!open || run->now_ms >= run->vacancy_due_ms) {
        end_for_want_of_nodes(run, reason);
    } else if (run->vacancy_due_ms == NEVER) {
        run->vacancy_due_ms = run->now_ms + run->vacancy_ms;
        run_notify(run, true, "%s; waiting for more until --join-timeout",
                   reason);
        run_wake_at(run, run->vacancy_due_ms);
    }
    if (run->phase != PHASE_OVER)
        dismiss_leavers(run);
    free(reason);
}

void regroup_next(struct run *run)
{
    bool over_budget =
        costs_a_restart(&run->progress) && run->restarts >= run->max_restarts;
    int usable =
        run->flexible ? count_usable(run, true) : run->roster.min_nodes;

    if (!anyone_stays(run) && !run->signal)
        run->signal = run->roster.seats->goodbye_signal;
    if (run->no_restart || over_budget || run->signal) {
        run_enter(run, PHASE_OVER);
    } else if ((!quorum_is_possible(run) || usable < least_nodes(run)) &&
               run->now_ms < run->electorate.return_due_ms) {
        run_wake_at(run, run->electorate.return_due_ms);
    } else if (!quorum_is_possible(run)) {
        end_for_want_of_nodes(
            run, "too few nodes are left to be sure that the others "
                 "do not go on too; a rendezvousd can outlast such a loss");
    } else if (usable < least_nodes(run)) {
        /* It will be back, or be lost. */
        if (!awaits_a_spare(run))
            await_nodes(run, usable);
    } else if (run->now_ms < run->fenced_ms) {
        run_wake_at(run, run->fenced_ms);
    } else {
        dismiss_leavers(run);
        begin_next(run);
    }
}

static bool others_have_workers(const struct run *run, const struct seat *lost)
{
    for (EACH_SEAT(seat, &run->roster))
        if (seat != lost && seat->active && seat->joined.join.workers > 0)
            return true;
    return false;
}

/* Whoever rebuilds the run must not wait for those that it went on without. */
static void recount_members(struct run *run)
{
    if (!run->has_shards || run->phase != PHASE_RUNNING)
        return;
    for (EACH_SEAT(seat, &run->roster)) {
        if (!seat->active || seat->placement.members == run->active_seats)
            continue;
        seat->placement.members = run->active_seats;
        seat->has_placement = false;
        run_send_order(run, seat);
    }
}

/* Shards do not depend on each other, so the attempt can run on. */
bool regroup_spares_the_rest(struct run *run, struct seat *lost, bool exited)
{
    if (!run->has_shards || !run->flexible || run->phase != PHASE_RUNNING ||
        !lost->active || run_is_stand_in(run) ||
        !others_have_workers(run, lost) ||
        !quorum_strike_off(run, lost, exited))
        return false;
    run_unseat(run, lost);
    /* Silent ones come by the rack, and one tick then speaks for them all. */
    if (exited)
        recount_members(run);
    regroup_consider_growth(run);
    return true;
}

static int count_working(const struct run *run)
{
    int count = 0;

    for (EACH_NODE(node, &run->roster))
        count += node->slot != NO_SLOT;
    return count;
}

/* The workers run on until the last call, or until the run is full. */
void regroup_consider_growth(struct run *run)
{
    if (run->phase != PHASE_RUNNING || !run->elastic || run_is_stand_in(run))
        return;

    int size = run->has_shards ? count_working(run)
                               : run->roster.seats->placement.group_world_size;
    int possible = MIN(count_usable(run, false), run->roster.max_nodes);
    if (possible <= size)
        run->growth_due_ms = NEVER;
    else if (possible == run->roster.max_nodes)
        run->growth_due_ms = run->now_ms;
    else
        run->growth_due_ms =
            MIN(run->growth_due_ms, run->now_ms + run->last_call_ms);
    run_wake_at(run, run->growth_due_ms);
}

static void grow(struct run *run)
{
    regroup_consider_growth(run);
    /* Once workers finish, a restart would only repeat their work. */
    if (run->growth_due_ms == NEVER || run->progress.idle_seats > 0) {
        run->growth_due_ms = NEVER;
        return;
    }
    run->progress.regrouping = true;
    run_notify(run, false, "restarting the workers, to take in new nodes");
    run_stop(run);
}

void regroup_tick(struct run *run)
{
    struct seat *seat, *next;

    HASH_ITER (hh, run->roster.seats, seat, next) {
        if (!seat->goodbye_signal || run->phase == PHASE_STOPPING)
            continue;
        if (run->now_ms >= seat->goodbye_ms + GOODBYE_LINGER_MS)
            dismiss(run, seat);
        else
            run_wake_at(run, seat->goodbye_ms + GOODBYE_LINGER_MS);
    }
    recount_members(run);
    if (run->now_ms >= run->growth_due_ms)
        grow(run);
    if (!run_is_empty(run))
        run_advance(run);
    run_wake_at(run, MIN(run->growth_due_ms, run->vacancy_due_ms));
}
