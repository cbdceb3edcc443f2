/* The coordinator until ranks are handed out, and its answer to late comers. */
#include <stdlib.h>

#include "rendezvous/run_state.h"
#include "rendezvous/timing.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/xalloc.h"

static struct seat *refuse(struct run *run, void *link, const char *reason,
                           bool for_good)
{
    run->effects.send(
        link,
        &(struct message){.type = MESSAGE_REFUSE, .remark = {reason, for_good}},
        run->effects.arg);
    return NULL;
}

static bool has_run_before(const struct join *join)
{
    return join->placement.members > 0;
}

static void dismiss_partial_nodes(struct run *run)
{
    struct seat *seat, *next;

    HASH_ITER (hh, run->roster.seats, seat, next) {
        if (roster_node_is_whole(&run->roster, seat))
            continue;
        refuse(run, seat->link,
               "the run started before all tasks of this node came", true);
        run->effects.drop(seat->link, run->effects.arg);
        roster_remove(&run->roster, seat);
    }
}

static void start(struct run *run)
{
    dismiss_partial_nodes(run);
    roster_place(&run->roster);
    run_enter(run, PHASE_PREPARING);
}

/* Sent away with its node, a launcher would take the coordinator along. */
static bool host_is_ready(const struct roster *roster)
{
    for (EACH_SEAT(seat, roster))
        if (seat->joined.join.hosts)
            return roster_node_is_whole(roster, seat);
    return true;
}

static bool has_enough_nodes(const struct roster *roster)
{
    return roster->whole_nodes >= roster->min_nodes && host_is_ready(roster);
}

static void consider_start(struct run *run, const struct join *newest)
{
    const struct roster *roster = &run->roster;

    if (roster->whole_nodes == roster->max_nodes) {
        start(run);
    } else if (run->last_call_due_ms == NEVER && has_enough_nodes(roster)) {
        run->last_call_due_ms = run->now_ms + newest->last_call_ms;
        run_wake_at(run, run->last_call_due_ms);
    }
}

/* Members that missed the latest order are one attempt behind the others. */
static void rebuild(struct run *run, const struct join *join)
{
    if (join->attempt > run->attempt)
        run_forget_attempt(run);
    if (join->attempt >= run->attempt) {
        run->attempt = join->attempt;
        run->store_port = join->store_port;
    }
    if (roster_count(&run->roster) < join->placement.members)
        return;
    run->rebuilding = false;
    run_enter(run, run->signal || run->cause.kind != CAUSE_NONE
                       ? PHASE_STOPPING
                       : PHASE_RUNNING);
}

static void compare_scripts(struct run *run, const struct join *join)
{
    const struct join *first = &run->roster.seats->joined.join;

    if (run->scripts_differ || !join->default_id ||
        text_equal(first->script, join->script) ||
        !text_equal(first->role, join->role))
        return;
    run->scripts_differ = true;
    run_notify(
        run, true,
        "%s runs %s and %s runs %s, at one endpoint and with no "
        "--rdzv-id; if these are two jobs, give each its own id and port",
        first->node, first->script, join->node, join->script);
}

/* Workers that run come before launchers that wait, and these will call again.
 */
static void make_way_for_rebuilding(struct run *run)
{
    struct seat *seat, *next;

    HASH_ITER (hh, run->roster.seats, seat, next) {
        run->effects.drop(seat->link, run->effects.arg);
        joining_leave(run, seat);
    }
}

struct seat *joining_admit(struct run *run, void *link, const struct join *join)
{
    struct error error;

    if (run->phase >= PHASE_STOPPING)
        return refuse(run, link, "a run with this id is still ending there",
                      false);
    if (run->phase != PHASE_JOINING)
        return refuse(run, link,
                      "a run with this id has started there without this node; "
                      "give another job its own --rdzv-id and port",
                      !has_run_before(join));
    if (run->rebuilding && !has_run_before(join) && !run_is_empty(run))
        return refuse(run, link, "a run with this id is being rebuilt there",
                      false);
    if (!run->rebuilding && has_run_before(join))
        make_way_for_rebuilding(run);

    bool first = run_is_empty(run);
    struct seat *seat = roster_add(&run->roster, join, &error);
    if (!seat)
        return refuse(run, link, error.text, true);
    if (first) {
        run->rebuilding = has_run_before(join);
        run->max_restarts = join->max_restarts;
        run->reminder_gap_ms = FIRST_REMINDER_MS;
        run->reminder_due_ms = run->now_ms + FIRST_REMINDER_MS;
    }
    /* One budget for the run, and nobody is restarted against their wish. */
    run->max_restarts = MIN(run->max_restarts, join->max_restarts);
    seat->link = link;
    seat->door_port = join->door_port;
    seat->join_due_ms = run->now_ms + (run->rebuilding ? join->node_timeout_ms
                                                       : join->join_timeout_ms);
    liveness_heard(run, seat);
    run_wake_at(run, MIN(seat->join_due_ms, run->reminder_due_ms));
    if (run->rebuilding) {
        rebuild(run, join);
    } else {
        compare_scripts(run, join);
        consider_start(run, join);
    }
    return seat;
}

void joining_leave(struct run *run, struct seat *seat)
{
    run->idle_seats -= seat->idle;
    run->stopped_seats -= seat->stopped;
    run->stopped_workers -= seat->stopped_workers;
    roster_remove(&run->roster, seat);
    if (!has_enough_nodes(&run->roster))
        run->last_call_due_ms = NEVER;
}

static void give_up(struct run *run)
{
    char *roll = roster_describe(&run->roster);
    char *message = xasprintf(
        "%s: %s",
        run->rebuilding ? "not all nodes came back to the new coordinator"
                        : "the join timeout has passed",
        roll);
    struct cause cause =
        cause_of_run(run->rebuilding ? CAUSE_NODE_LOST : CAUSE_JOIN_TIMEOUT,
                     NULL, message, run->now_ms);

    run_fail(run, &cause);
    run_enter(run, PHASE_OVER);
    free(message);
    free(roll);
}

static void remind(struct run *run)
{
    char *roll = roster_describe(&run->roster);

    run_notify(run, false, "waiting%s: %s",
               run->last_call_due_ms != NEVER
                   ? " for more nodes, until last_call_timeout"
                   : "",
               roll);
    free(roll);
    run->reminder_gap_ms *= 2;
    run->reminder_due_ms = run->now_ms + run->reminder_gap_ms;
}

void joining_tick(struct run *run)
{
    int64_t deadline_ms = NEVER;

    if (run_is_empty(run))
        return;
    for (EACH_SEAT(seat, &run->roster))
        deadline_ms = MIN(deadline_ms, seat->join_due_ms);
    if (run->last_call_due_ms != NEVER)
        deadline_ms = MIN(deadline_ms, run->last_call_due_ms);
    if (run->now_ms >= deadline_ms) {
        if (run->last_call_due_ms != NEVER)
            start(run);
        else
            give_up(run);
        return;
    }
    if (run->now_ms >= run->reminder_due_ms)
        remind(run);
    run_wake_at(run, MIN(deadline_ms, run->reminder_due_ms));
}
