/* The coordinator until ranks are handed out, and its answer to late comers. */
#include <stdlib.h>

#include "src/coordinator/job_check.h"
#include "src/coordinator/state.h"
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* A short run could else end before its spares come, and leave them waiting. */
#define SPARE_TIMEOUT_MS 5000

static struct member_record *refuse(struct coordinator *coord, void *link,
                                    const char *reason, bool for_good)
{
    coord->effects.send(link,
                        &(struct message){.type = MESSAGE_REFUSE,
                                          .refusal = {reason, for_good}},
                        coord->effects.arg);
    return NULL;
}

/* Numbered spares must not take the places of nodes that are merely slower. */
static bool is_full(const struct roster *roster)
{
    return roster->whole_nodes - roster->whole_spares >= roster->max_nodes;
}

static void consider_start(struct coordinator *coord)
{
    const struct roster *roster = &coord->roster;

    if (coord->rejoined > 0 || roster->whole_nodes < roster->min_nodes ||
        coordinator_is_empty(coord))
        coord->last_call_deadline_ms = NEVER;
    else if (is_full(roster) && roster->numbered &&
             roster->whole_nodes < roster->max_nodes + roster->spares)
        coord->last_call_deadline_ms =
            MIN(coord->last_call_deadline_ms,
                coord->now_ms + MIN(coord->last_call_ms, SPARE_TIMEOUT_MS));
    else if (is_full(roster))
        next_attempt_begin_first(coord);
    else if (coord->last_call_deadline_ms == NEVER)
        coord->last_call_deadline_ms = coord->now_ms + coord->last_call_ms;
    if (coord->phase == PHASE_JOINING)
        coordinator_wake_at(coord, coord->last_call_deadline_ms);
}

static void compare_scripts(struct coordinator *coord, const struct join *join)
{
    const struct join *first = &coord->roster.members->joined.join;

    if (coord->scripts_differ || !join->default_id ||
        streq(first->script, join->script) || !streq(first->role, join->role))
        return;
    coord->scripts_differ = true;
    coordinator_notify(
        coord, true,
        "%s runs %s and %s runs %s, at one endpoint and with no "
        "--rdzv-id; if these are two jobs, give each its own id and port",
        first->node, first->script, join->node, join->script);
}

/*
 * The nodes of one job may run different scripts, so that only gets a warning
 * while the run forms. Once all have started with one script, a newcomer with
 * another is a second job, and must not restart this one to take a rank in it.
 */
static bool is_another_job(const struct coordinator *coord,
                           const struct join *join)
{
    if (coordinator_is_empty(coord) || join->rejoining || !join->default_id)
        return false;

    const struct join *first = &coord->roster.members->joined.join;
    return !coord->scripts_differ && streq(first->role, join->role) &&
           !streq(first->script, join->script);
}

static const char *lineage_of(const struct coordinator *coord)
{
    if (coord->run_instance_id)
        return coord->run_instance_id;
    for (EACH_MEMBER(member, &coord->roster))
        if (member->joined.join.rejoining)
            return member->joined.join.history.run_instance_id;
    return NULL;
}

/* Returns NULL if it may come in. */
static const char *find_objection(const struct coordinator *coord,
                                  const struct join *join, bool *for_good)
{
    const char *run_instance_id =
        coord->run_instance_id || coord->rejoined ? lineage_of(coord) : NULL;
    bool may_stand_by =
        join->rejoining ? coord->tolerates_node_loss
                        : coord->elastic && !coordinator_is_substitute(coord);

    *for_good = false;
    if (coord->phase == PHASE_OVER || (coord->phase == PHASE_STOPPING &&
                                       (!may_stand_by || coord->no_restart)))
        return "a run with this id is still ending there";
    if (join->rejoining && run_instance_id &&
        !streq(run_instance_id, join->history.run_instance_id))
        return "another run has taken this id there";
    if (join->rejoining && coord->embedding_member &&
        !coord->embedding_member->joined.join.rejoining &&
        !coord->tolerates_node_loss)
        return "another run has taken that port";
    if (coord->phase == PHASE_JOINING)
        return coord->rejoined && !join->rejoining && !may_stand_by
                   ? "a run with this id is being rebuilt there"
                   : NULL;
    *for_good = !join->rejoining;
    if (is_another_job(coord, join))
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
static void make_way(struct coordinator *coord, const struct join *join)
{
    if (coord->phase == PHASE_JOINING && join->rejoining && !coord->rejoined &&
        !coord->embedding_member)
        membership_reset_run(coord);
}

static void open_run(struct coordinator *coord, const struct join *join)
{
    coord->tolerates_node_loss = join_tolerates_node_loss(join);
    coord->elastic = join_is_elastic(join);
    coord->has_shards = join->independent_workers;
    coord->under_daemon = join->under_daemon;
    coord->max_restarts = join->max_restarts;
    coord->last_call_ms = join->last_call_ms;
    coord->reminder_interval_ms = FIRST_REMINDER_MS;
    coord->reminder_deadline_ms = coord->now_ms + FIRST_REMINDER_MS;
}

/* It counts every seat, so a large run leaves it to a tick until all are in. */
static void consider_gathering(struct coordinator *coord,
                               const struct join *join)
{
    if (coordinator_tick_interval_ms(coord) == 0 ||
        coord->rejoined == join->history.placement.members)
        recovery_maybe_resume(coord);
    else
        coordinator_wake_at(coord, coord->now_ms);
}

struct member_record *join_admit(struct coordinator *coord, void *link,
                                 const struct join *join)
{
    struct error error;
    bool for_good;
    const char *objection = find_objection(coord, join, &for_good);

    if (objection)
        return refuse(coord, link, objection, for_good);
    make_way(coord, join);

    bool first = coordinator_is_empty(coord);
    struct member_record *member =
        job_check_join(coord, join, &error) < 0
            ? NULL
            : roster_add(&coord->roster, join, &error);
    if (!member)
        return refuse(coord, link, error.text, !join->rejoining);
    if (first)
        open_run(coord, join);
    if (join->runs_coordinator)
        coord->embedding_member = member;
    coord->rejoined += join->rejoining;
    coord->wait_for_nodes_ms =
        MAX(coord->wait_for_nodes_ms, join->join_timeout_ms);
    member->link = link;
    member->listen_port = join->listen_port;
    member->contact_ms = NO_CONTACT;
    member->last_coordinator_heard_ms = coord->now_ms - join->history.silent_ms;
    member->join_deadline_ms =
        join->rejoining ? NEVER : coord->now_ms + join->join_timeout_ms;
    liveness_heard(coord, member);
    compare_scripts(coord, join);
    if (coord->phase != PHASE_JOINING) {
        send_run_state(coord, member);
        coordinator_note_newcomer(coord);
        return member;
    }
    /* One budget for the run, and nobody is restarted against their wish. */
    coord->max_restarts = MIN(coord->max_restarts, join->max_restarts);
    coordinator_wake_at(
        coord, MIN(member->join_deadline_ms, coord->reminder_deadline_ms));
    consider_start(coord);
    if (coord->rejoined > 0)
        consider_gathering(coord, join);
    return member;
}

void membership_remove_while_joining(struct coordinator *coord,
                                     struct member_record *member)
{
    membership_remove(coord, member);
    if (coord->roster.whole_nodes < coord->roster.min_nodes)
        coord->last_call_deadline_ms = NEVER;
}

static void give_up(struct coordinator *coord)
{
    char *roll = roster_describe(&coord->roster);
    char *message = xasprintf("the join timeout has passed: %s", roll);
    struct cause cause =
        cause_of_run(CAUSE_JOIN_TIMEOUT, NULL, message, coord->now_ms);

    coordinator_fail_attempt(coord, &cause);
    phase_enter(coord, PHASE_OVER);
    free(message);
    free(roll);
}

static void remind(struct coordinator *coord)
{
    char *roll = roster_describe(&coord->roster);

    coordinator_notify(coord, false, "waiting%s: %s",
                       coord->last_call_deadline_ms != NEVER
                           ? " for more nodes, until last_call_timeout"
                           : "",
                       roll);
    free(roll);
    coord->reminder_interval_ms *= 2;
    coord->reminder_deadline_ms = coord->now_ms + coord->reminder_interval_ms;
}

void join_tick(struct coordinator *coord)
{
    int64_t deadline_ms = NEVER;

    /* Veterans keep their own time, since they may yet go elsewhere. */
    if (coord->rejoined > 0) {
        recovery_maybe_resume(coord);
        return;
    }
    consider_start(coord);
    if (coordinator_is_empty(coord) || coord->phase != PHASE_JOINING)
        return;
    for (EACH_MEMBER(member, &coord->roster))
        deadline_ms = MIN(deadline_ms, member->join_deadline_ms);
    if (coord->now_ms >= MIN(deadline_ms, coord->last_call_deadline_ms)) {
        if (coord->last_call_deadline_ms != NEVER)
            next_attempt_begin_first(coord);
        else
            give_up(coord);
        return;
    }
    if (coord->now_ms >= coord->reminder_deadline_ms)
        remind(coord);
    coordinator_wake_at(coord, MIN(deadline_ms, coord->reminder_deadline_ms));
}
