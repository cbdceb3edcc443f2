/* The coordinator until ranks are handed out, and its answer to late comers. */
#include <stdlib.h>

#include "src/coordinator/job_check.h"
#include "src/coordinator/state.h"
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* A short run could else end before its spares come, and leave them waiting. */
#define SPARE_PATIENCE_MS 5000

static struct seat *refuse(struct run *run, void *link, const char *reason,
                           bool for_good)
{
    run->effects.send(
        link,
        &(struct message){.type = MESSAGE_REFUSE, .remark = {reason, for_good}},
        run->effects.arg);
    return NULL;
}

/* Numbered spares must not take the places of nodes that are merely slower. */
static bool is_full(const struct roster *roster)
{
    return roster->whole_nodes - roster->whole_spares >= roster->max_nodes;
}

static void consider_start(struct run *run)
{
    const struct roster *roster = &run->roster;

    if (run->veterans > 0 || roster->whole_nodes < roster->min_nodes ||
        run_is_empty(run))
        run->last_call_due_ms = NEVER;
    else if (is_full(roster) && roster->numbered &&
             roster->whole_nodes < roster->max_nodes + roster->spares)
        run->last_call_due_ms =
            MIN(run->last_call_due_ms,
                run->now_ms + MIN(run->last_call_ms, SPARE_PATIENCE_MS));
    else if (is_full(roster))
        regroup_first(run);
    else if (run->last_call_due_ms == NEVER)
        run->last_call_due_ms = run->now_ms + run->last_call_ms;
    if (run->phase == PHASE_JOINING)
        run_wake_at(run, run->last_call_due_ms);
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

/*
 * The nodes of one job may run different scripts, so that only gets a warning
 * while the run forms. Once all have started with one script, a newcomer with
 * another is a second job, and must not restart this one to take a rank in it.
 */
static bool is_another_job(const struct run *run, const struct join *join)
{
    if (run_is_empty(run) || join->veteran || !join->default_id)
        return false;

    const struct join *first = &run->roster.seats->joined.join;
    return !run->scripts_differ && text_equal(first->role, join->role) &&
           !text_equal(first->script, join->script);
}

static const char *lineage_of(const struct run *run)
{
    if (run->lineage)
        return run->lineage;
    for (EACH_SEAT(seat, &run->roster))
        if (seat->joined.join.veteran)
            return seat->joined.join.lineage;
    return NULL;
}

/* Returns NULL if it may come in. */
static const char *find_objection(const struct run *run,
                                  const struct join *join, bool *for_good)
{
    const char *lineage =
        run->lineage || run->veterans ? lineage_of(run) : NULL;
    bool may_stand_by =
        join->veteran ? run->flexible : run->elastic && !run_is_stand_in(run);

    *for_good = false;
    if (run->phase == PHASE_OVER ||
        (run->phase == PHASE_STOPPING && (!may_stand_by || run->no_restart)))
        return "a run with this id is still ending there";
    if (join->veteran && lineage && !text_equal(lineage, join->lineage))
        return "another run has taken this id there";
    if (join->veteran && run->host && !run->host->joined.join.veteran &&
        !run->flexible)
        return "another run has taken that port";
    if (run->phase == PHASE_JOINING)
        return run->veterans && !join->veteran && !may_stand_by
                   ? "a run with this id is being rebuilt there"
                   : NULL;
    *for_good = !join->veteran;
    if (is_another_job(run, join))
        return "a run of another script has started there; give each job its "
               "own --rdzv-id and port, or this job's nodes the same --rdzv-id";
    return may_stand_by
               ? NULL
               : "a run with this id has started there without this node; "
                 "give another job its own --rdzv-id and port";
}

/*
 * Workers that run come before launchers that wait, and these will call again.
 */
static void make_way(struct run *run, const struct join *join)
{
    if (run->phase == PHASE_JOINING && join->veteran && !run->veterans &&
        !run->host)
        run_reset(run);
}

static void open_run(struct run *run, const struct join *join)
{
    run->flexible = join_is_flexible(join);
    run->elastic = join_is_elastic(join);
    run->has_shards = join->shards != NULL;
    run->under_daemon = join->under_daemon;
    run->max_restarts = join->max_restarts;
    run->last_call_ms = join->last_call_ms;
    run->reminder_gap_ms = FIRST_REMINDER_MS;
    run->reminder_due_ms = run->now_ms + FIRST_REMINDER_MS;
}

/* It counts every seat, so a large run leaves it to a tick until all are in. */
static void consider_gathering(struct run *run, const struct join *join)
{
    if (run_tick_gap_ms(run) == 0 || run->veterans == join->placement.members)
        gathering_consider(run);
    else
        run_wake_at(run, run->now_ms);
}

struct seat *joining_admit(struct run *run, void *link, const struct join *join)
{
    struct error error;
    bool for_good;
    const char *objection = find_objection(run, join, &for_good);

    if (objection)
        return refuse(run, link, objection, for_good);
    make_way(run, join);

    bool first = run_is_empty(run);
    struct seat *seat = agreement_check(run, join, &error) < 0
                            ? NULL
                            : roster_add(&run->roster, join, &error);
    if (!seat)
        return refuse(run, link, error.text, !join->veteran);
    if (first)
        open_run(run, join);
    if (join->hosts)
        run->host = seat;
    run->veterans += join->veteran;
    run->vacancy_ms = MAX(run->vacancy_ms, join->join_timeout_ms);
    seat->link = link;
    seat->door_port = join->door_port;
    seat->contact_ms = NO_CONTACT;
    seat->orphaned_ms = run->now_ms - join->silent_ms;
    seat->join_due_ms =
        join->veteran ? NEVER : run->now_ms + join->join_timeout_ms;
    liveness_heard(run, seat);
    compare_scripts(run, join);
    if (run->phase != PHASE_JOINING) {
        run_send_order(run, seat);
        run_note_newcomer(run);
        return seat;
    }
    /* One budget for the run, and nobody is restarted against their wish. */
    run->max_restarts = MIN(run->max_restarts, join->max_restarts);
    run_wake_at(run, MIN(seat->join_due_ms, run->reminder_due_ms));
    consider_start(run);
    if (run->veterans > 0)
        consider_gathering(run, join);
    return seat;
}

void joining_leave(struct run *run, struct seat *seat)
{
    run_unseat(run, seat);
    if (run->roster.whole_nodes < run->roster.min_nodes)
        run->last_call_due_ms = NEVER;
}

static void give_up(struct run *run)
{
    char *roll = roster_describe(&run->roster);
    char *message = xasprintf("the join timeout has passed: %s", roll);
    struct cause cause =
        cause_of_run(CAUSE_JOIN_TIMEOUT, NULL, message, run->now_ms);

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

    /* Veterans keep their own time, since they may yet go elsewhere. */
    if (run->veterans > 0) {
        gathering_consider(run);
        return;
    }
    consider_start(run);
    if (run_is_empty(run) || run->phase != PHASE_JOINING)
        return;
    for (EACH_SEAT(seat, &run->roster))
        deadline_ms = MIN(deadline_ms, seat->join_due_ms);
    if (run->now_ms >= MIN(deadline_ms, run->last_call_due_ms)) {
        if (run->last_call_due_ms != NEVER)
            regroup_first(run);
        else
            give_up(run);
        return;
    }
    if (run->now_ms >= run->reminder_due_ms)
        remind(run);
    run_wake_at(run, MIN(deadline_ms, run->reminder_due_ms));
}
