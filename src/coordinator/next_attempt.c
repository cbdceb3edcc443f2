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
        const struct member_record *member = node->members_by_task[task];

        if (member->leaving_signal || (!member->active && !member->link))
            return false;
    }
    return true;
}

static int count_usable(const struct coordinator *coord, bool also_set_aside)
{
    int count = 0;

    for (EACH_NODE(node, &coord->roster))
        count += is_usable(node) && (also_set_aside || !node->excluded);
    return count;
}

/* Once a run with shards has begun, one node is enough to finish it. */
static int least_nodes(const struct coordinator *coord)
{
    return coord->has_shards ? 1 : coord->roster.min_nodes;
}

static int compare_nodes(const struct roster_node *a,
                         const struct roster_node *b)
{
    return strcmp(a->key, b->key);
}

/* Those that stay come first, then those that wait, then those set aside. */
static int preference(const struct roster_node *node)
{
    return node->excluded ? 2 : node->position == NO_POSITION ? 1 : 0;
}

/* A node keeps its slot if that still exists; the others fill the gaps. */
static void choose_slots(struct coordinator *coord)
{
    struct roster *roster = &coord->roster;
    int size = MIN(MAX(count_usable(coord, false), roster->min_nodes),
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
        kept[i] =
            chosen[i]->position < size ? chosen[i]->position : NO_POSITION;
        if (kept[i] != NO_POSITION)
            taken[kept[i]] = true;
    }
    for (EACH_NODE(node, roster))
        node->position = NO_POSITION;
    for (int i = 0; i < count; i++) {
        while (kept[i] == NO_POSITION && taken[gap])
            gap++;
        chosen[i]->position = kept[i] == NO_POSITION ? gap++ : kept[i];
    }
    free(kept);
    free(taken);
    free(chosen);
}

/* Where giving up on a node would only end the run, patience costs less. */
static int64_t choose_timeout(const struct coordinator *coord)
{
    const struct roster *roster = &coord->roster;
    bool can_lose_one = count_usable(coord, true) > least_nodes(coord) ||
                        (coord->attempt == 0 && roster->spares > 0);
    int64_t timeout_ms = 0;

    for (EACH_MEMBER(member, roster)) {
        const struct join *join = &member->joined.join;

        timeout_ms = MAX(timeout_ms, can_lose_one ? join->short_timeout_ms
                                                  : join->node_timeout_ms);
    }
    return timeout_ms;
}

/* Under a daemon, attempts with the same members can be rebuilt together. */
static char *name_epoch(const struct coordinator *coord)
{
    uint64_t digest = 0;

    if (coord->embedding_member)
        return xstrdup(coord->embedding_member->joined.join.id);
    for (EACH_MEMBER(member, &coord->roster))
        for (const char *c = member->joined.join.id; member->active && *c; c++)
            digest = (digest ^ (unsigned char)*c) * FNV_PRIME;
    return xasprintf("%016" PRIx64, digest);
}

static void place(struct coordinator *coord)
{
    choose_slots(coord);
    roster_place(&coord->roster);
    coord->active_members = coord->roster.members->placement.members;
    for (EACH_MEMBER(member, &coord->roster)) {
        member->placement.rank0_runs_coordinator &= !coord->took_over;
        member->placement.coordinator_has_ranks =
            coord->embedding_member && coord->embedding_member->active;
    }
    coord->timeout_ms = coord->tolerates_node_loss ? choose_timeout(coord) : 0;
    free(coord->membership_id);
    coord->membership_id = name_epoch(coord);
}

void next_attempt_begin_first(struct coordinator *coord)
{
    /* The same member may come first in another run, if it misses this one. */
    coord->run_instance_id =
        xasprintf("%s.%lld", coord->roster.members->joined.join.id,
                  (long long)coord->now_ms);
    coord->active_heard_ms = coord->now_ms;
    place(coord);
    quorum_measure_contact(coord);
    phase_enter(coord, PHASE_STARTING);
}

static void dismiss(struct coordinator *coord, struct member_record *member)
{
    if (member->joined.join.task == 0)
        coordinator_notify(coord, false, "%s leaves the run on %s",
                           member->joined.join.node,
                           signal_label(member->leaving_signal).text);
    send_removal(coord, member);
    membership_remove(coord, member);
}

static void dismiss_leavers(struct coordinator *coord)
{
    struct member_record *member, *next;

    HASH_ITER (hh, coord->roster.members, member, next)
        if (member->leaving_signal)
            dismiss(coord, member);
}

static void blame_culprit(struct coordinator *coord)
{
    for (EACH_NODE(node, &coord->roster)) {
        node->failures =
            streq(node->key, coord->current.culprit) ? node->failures + 1 : 0;
        if (node->failures < FAILURES_TO_SET_ASIDE || node->excluded ||
            count_usable(coord, false) <= coord->roster.min_nodes)
            continue;
        node->excluded = true;
        coordinator_notify(coord, true,
                           "%s is set aside: %d attempts in a row failed there",
                           node->name, node->failures);
    }
}

/* Growing, shrinking and what follows from a lost node are free. */
static bool costs_a_restart(const struct attempt_state *current)
{
    const struct cause *cause = &current->cause;

    if (current->lost_node || cause->kind == CAUSE_NONE ||
        cause->kind == CAUSE_NODE_LOST)
        return false;
    return cause->blame == BLAME_ROOT_CAUSE ||
           (cause->blame == BLAME_PEER_ERROR && !current->restart_requested);
}

static void begin_next(struct coordinator *coord)
{
    bool regroups =
        coord->tolerates_node_loss && !coordinator_is_substitute(coord);

    if (costs_a_restart(&coord->current)) {
        coord->restarts++;
        if (regroups)
            blame_culprit(coord);
    }
    cause_clear(&coord->last_cause);
    cause_keep_better(&coord->last_cause, &coord->current.cause);
    membership_forget_attempt(coord);
    /* Members may have acknowledged later numbers to another coordinator. */
    for (EACH_MEMBER(member, &coord->roster))
        coord->attempt =
            MAX(coord->attempt, member->joined.join.history.attempt);
    coord->attempt++;
    if (regroups)
        place(coord);
    phase_enter(coord, PHASE_STARTING);
}

/* With no word of a lost node, the end would look like a success. */
static void end_for_want_of_nodes(struct coordinator *coord, const char *reason)
{
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, NULL, reason, coord->now_ms);

    coordinator_notify(coord, true, "%s", reason);
    if (coord->current.leaving_signal)
        coord->signal = coord->current.leaving_signal;
    else
        cause_keep_better(&coord->current.cause, &cause);
    phase_enter(coord, PHASE_OVER);
}

static bool anyone_stays(const struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (!member->leaving_signal)
            return true;
    return false;
}

static bool awaits_a_spare(const struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (!member->active && !member->link && !member->leaving_signal)
            return true;
    return false;
}

/* Under c10d a new node may yet come, as torchrun's users expect. */
static void await_nodes(struct coordinator *coord, int usable)
{
    const struct roster *roster = &coord->roster;
    bool open = !roster->numbered && roster->min_nodes < roster->max_nodes;
    char *reason = xasprintf("%d of at least %d nodes %s left", usable,
                             least_nodes(coord), usable == 1 ? "is" : "are");

    if (!open || coord->now_ms >= coord->wait_for_nodes_deadline_ms) {
        end_for_want_of_nodes(coord, reason);
    } else if (coord->wait_for_nodes_deadline_ms == NEVER) {
        coord->wait_for_nodes_deadline_ms =
            coord->now_ms + coord->wait_for_nodes_ms;
        coordinator_notify(coord, true,
                           "%s; waiting for more until --join-timeout", reason);
        coordinator_wake_at(coord, coord->wait_for_nodes_deadline_ms);
    }
    if (coord->phase != PHASE_OVER)
        dismiss_leavers(coord);
    free(reason);
}

void next_attempt_decide(struct coordinator *coord)
{
    bool over_budget = costs_a_restart(&coord->current) &&
                       coord->restarts >= coord->max_restarts;
    int usable = coord->tolerates_node_loss ? count_usable(coord, true)
                                            : coord->roster.min_nodes;

    if (!anyone_stays(coord) && !coord->signal)
        coord->signal = coord->roster.members->leaving_signal;
    if (coord->no_restart || over_budget || coord->signal) {
        phase_enter(coord, PHASE_OVER);
    } else if ((!quorum_is_possible(coord) || usable < least_nodes(coord)) &&
               coord->now_ms < coord->voters.return_deadline_ms) {
        coordinator_wake_at(coord, coord->voters.return_deadline_ms);
    } else if (!quorum_is_possible(coord)) {
        end_for_want_of_nodes(
            coord, "too few nodes are left to be sure that the others "
                   "do not go on too; a rendezvousd can outlast such a loss");
    } else if (usable < least_nodes(coord)) {
        /* It will be back, or be lost. */
        if (!awaits_a_spare(coord))
            await_nodes(coord, usable);
    } else if (coord->now_ms < coord->fenced_ms) {
        coordinator_wake_at(coord, coord->fenced_ms);
    } else {
        dismiss_leavers(coord);
        begin_next(coord);
    }
}

static bool others_have_workers(const struct coordinator *coord,
                                const struct member_record *lost)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (member != lost && member->active && member->joined.join.workers > 0)
            return true;
    return false;
}

/* Whoever rebuilds the run must not wait for those that it went on without. */
static void recount_members(struct coordinator *coord)
{
    if (!coord->has_shards || coord->phase != PHASE_RUNNING)
        return;
    for (EACH_MEMBER(member, &coord->roster)) {
        if (!member->active ||
            member->placement.members == coord->active_members)
            continue;
        member->placement.members = coord->active_members;
        member->has_placement = false;
        send_run_state(coord, member);
    }
}

/* Shards do not depend on each other, so the attempt can run on. */
bool next_attempt_continue_without(struct coordinator *coord,
                                   struct member_record *lost, bool exited)
{
    if (!coord->has_shards || !coord->tolerates_node_loss ||
        coord->phase != PHASE_RUNNING || !lost->active ||
        coordinator_is_substitute(coord) || !others_have_workers(coord, lost) ||
        !quorum_remove_voter(coord, lost, exited))
        return false;
    membership_remove(coord, lost);
    /* Silent ones come by the rack, and one tick then speaks for them all. */
    if (exited)
        recount_members(coord);
    next_attempt_plan_growth(coord);
    return true;
}

static int count_working(const struct coordinator *coord)
{
    int count = 0;

    for (EACH_NODE(node, &coord->roster))
        count += node->position != NO_POSITION;
    return count;
}

/* The workers run on until the last call, or until the run is full. */
void next_attempt_plan_growth(struct coordinator *coord)
{
    if (coord->phase != PHASE_RUNNING || !coord->elastic ||
        coordinator_is_substitute(coord))
        return;

    int size = coord->has_shards
                   ? count_working(coord)
                   : coord->roster.members->placement.group_world_size;
    int possible = MIN(count_usable(coord, false), coord->roster.max_nodes);
    if (possible <= size)
        coord->growth_deadline_ms = NEVER;
    else if (possible == coord->roster.max_nodes)
        coord->growth_deadline_ms = coord->now_ms;
    else
        coord->growth_deadline_ms =
            MIN(coord->growth_deadline_ms, coord->now_ms + coord->last_call_ms);
    coordinator_wake_at(coord, coord->growth_deadline_ms);
}

static void grow(struct coordinator *coord)
{
    next_attempt_plan_growth(coord);
    /* Once workers finish, a restart would only repeat their work. */
    if (coord->growth_deadline_ms == NEVER ||
        coord->current.exited_members > 0) {
        coord->growth_deadline_ms = NEVER;
        return;
    }
    coord->current.restart_requested = true;
    coordinator_notify(coord, false,
                       "restarting the workers, to take in new nodes");
    coordinator_stop_attempt(coord);
}

void next_attempt_tick(struct coordinator *coord)
{
    struct member_record *member, *next;

    HASH_ITER (hh, coord->roster.members, member, next) {
        if (!member->leaving_signal || coord->phase == PHASE_STOPPING)
            continue;
        if (coord->now_ms >= member->leaving_since_ms + GOODBYE_LINGER_MS)
            dismiss(coord, member);
        else
            coordinator_wake_at(coord,
                                member->leaving_since_ms + GOODBYE_LINGER_MS);
    }
    recount_members(coord);
    if (coord->now_ms >= coord->growth_deadline_ms)
        grow(coord);
    if (!coordinator_is_empty(coord))
        next_attempt_advance(coord);
    coordinator_wake_at(coord, MIN(coord->growth_deadline_ms,
                                   coord->wait_for_nodes_deadline_ms));
}
