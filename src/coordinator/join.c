/*
 * Admits or refuses each launcher that joins, and begins the first attempt when
 * there are enough. A join is one of three things:
 *
 * - a member that we know, which has only lost its connection;
 * - a new launcher, which waits for the start, or stands by in an elastic run;
 * - a member of this run that comes from another coordinator, or that we have
 *   given up on. Its join has a history, from which recovery.c can rebuild.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/*
 * A full run waits this long for its spares. A short run could otherwise end
 * before they come, and leave them waiting for the join timeout.
 */
#define SPARE_TIMEOUT_MS 5000

static struct member_record *refuse(struct coordinator *coord, void *link,
                                    struct refusal refusal)
{
    coord->effects.send(link,
                        &(struct message){MESSAGE_REFUSE, .refusal = refusal},
                        coord->effects.arg);
    return NULL;
}

/*
 * Nodes that are numbered as spares must not replace nodes that are only late.
 */
static bool is_full(const struct roster *roster)
{
    return roster->whole_nodes - roster->whole_spares >= roster->max_nodes;
}

/*
 * The last coordinator at this endpoint may have been lost, while its run goes
 * on under another. Its survivors keep calling here, so we give them time to.
 */
static int64_t earliest_start_ms(const struct coordinator *coord)
{
    return coord->policy.elastic && !coord->policy.in_slurm_step
               ? coord->first_start_ms
               : LONG_AGO_MS;
}

/* Whether the run could start, if it were not for its barred nodes. */
static bool has_too_few_healthy(const struct coordinator *coord,
                                struct health_summary health)
{
    const struct roster *roster = &coord->roster;

    return health.barred_nodes > 0 &&
           roster->whole_nodes >= roster->min_nodes &&
           roster->whole_nodes - health.barred_nodes < nodes_needed(coord);
}

/* Starts a full run now. A run with its minimum waits for the last call. */
static void maybe_start(struct coordinator *coord, struct health_summary health)
{
    const struct roster *roster = &coord->roster;
    int64_t *deadline_ms = &coord->joining.last_call_deadline_ms;
    int64_t last_call_ms = coord->policy.last_call_ms;

    if (coord->joining.rejoined > 0 ||
        roster->whole_nodes < roster->min_nodes ||
        has_too_few_healthy(coord, health) || coordinator_is_empty(coord))
        *deadline_ms = NEVER;
    else if (is_full(roster) && coord->now_ms < earliest_start_ms(coord))
        coordinator_wake_at(coord, earliest_start_ms(coord));
    else if (is_full(roster) &&
             (roster->numbered || health.nodes_with_findings > 0) &&
             roster->whole_nodes < roster->max_nodes + roster->spares)
        *deadline_ms = MIN(*deadline_ms,
                           coord->now_ms + MIN(last_call_ms, SPARE_TIMEOUT_MS));
    else if (is_full(roster))
        attempts_begin_first(coord, "every node has joined");
    else if (*deadline_ms == NEVER)
        *deadline_ms = coord->now_ms + last_call_ms;
    if (coord->phase == PHASE_JOINING)
        coordinator_wake_at(coord, MAX(*deadline_ms, earliest_start_ms(coord)));
}

/* Whether two jobs may have met by accident, under the default run id. */
static bool runs_another_script(const struct coordinator *coord,
                                const struct join *join)
{
    const struct member_record *first = coord->roster.members;

    return first && join->default_id && !coord->joining.scripts_differ &&
           streq(first->joined.join.role, join->role) &&
           !streq(first->joined.join.script, join->script);
}

/* The nodes of one job may run different scripts, so this only warns. */
static void warn_of_another_script(struct coordinator *coord,
                                   const struct join *join)
{
    const struct join *first = &coord->roster.members->joined.join;

    coord->joining.scripts_differ = true;
    coordinator_notify(
        coord, true,
        "%s runs %s and %s runs %s, at one endpoint and with no "
        "--rdzv-id; if these are two jobs, give each its own id and port",
        first->node, first->script, join->node, join->script);
}

/* The run that we hold or are rebuilding, or NULL before the first attempt. */
static const char *known_run_instance_id(const struct coordinator *coord)
{
    if (coord->run_instance_id || coord->joining.rejoined == 0)
        return coord->run_instance_id;
    for (EACH_MEMBER(member, &coord->roster))
        if (member->joined.join.rejoining)
            return member->joined.join.history.run_instance_id;
    return NULL;
}

/* Whether the member has been with a coordinator that knows more than we do. */
static bool is_ahead_of_us(const struct coordinator *coord,
                           const struct join *join)
{
    const struct run_history *history = &join->history;

    if (!join->rejoining || !coord->run_instance_id ||
        !streq(history->run_instance_id, coord->run_instance_id))
        return false;
    if (coordinator_uses_ballots(coord))
        return voters_are_superseded(coord, join);
    return history->attempt > coord->attempt ||
           (history->attempt == coord->attempt &&
            coord->policy.tolerates_node_loss &&
            !streq(history->membership_id, coord->membership_id));
}

/* The refusal has no reason if the run's state lets this launcher in. */
static struct refusal find_refusal(const struct coordinator *coord,
                                   const struct join *join)
{
    const char *run_instance_id = known_run_instance_id(coord);
    bool is_new = !join->rejoining;
    bool may_stand_by =
        is_new ? coord->policy.elastic && !coordinator_is_substitute(coord)
               : coord->policy.tolerates_node_loss;
    bool is_ending =
        coord->phase == PHASE_OVER || (coord->phase == PHASE_STOPPING &&
                                       (!may_stand_by || coord->no_restart));

    /*
     * A member that we had lost is let in for the verdict, or it would wait on.
     */
    if (is_ending && (is_new || !may_stand_by || is_ahead_of_us(coord, join)))
        return (struct refusal){"a run with this id is still ending there",
                                false};
    if (!is_new && run_instance_id &&
        !streq(run_instance_id, join->history.run_instance_id))
        return (struct refusal){"another run has taken this id there", false};
    if (!is_new && coord->embedding_member &&
        !coord->embedding_member->joined.join.rejoining &&
        !coord->policy.tolerates_node_loss)
        return (struct refusal){"another run has taken that port", false};
    if (coord->phase == PHASE_JOINING && coord->joining.rejoined && is_new &&
        !may_stand_by)
        return (struct refusal){"a run with this id is being rebuilt there",
                                false};
    if (coord->phase == PHASE_JOINING)
        return (struct refusal){0};
    /* A second job must not restart this one in order to take a rank in it. */
    if (is_new && runs_another_script(coord, join))
        return (struct refusal){
            "a run of another script has started there; give each job its "
            "own --rdzv-id and port, or this job's nodes the same --rdzv-id",
            true};
    if (!may_stand_by)
        return (struct refusal){
            "a run with this id has started there without this node; "
            "give another job its own --rdzv-id and port",
            is_new};
    return (struct refusal){0};
}

static void set_policy(struct coordinator *coord, const struct join *join)
{
    coord->policy = (struct run_policy){
        .elastic = join_is_elastic(join),
        .independent_workers = join->independent_workers,
        .tolerates_node_loss = join_tolerates_node_loss(join),
        .under_daemon = join->under_daemon,
        .in_slurm_step = join->in_slurm_step,
        .max_restarts = join->max_restarts,
    };
    coord->joining.reminder_interval_ms = FIRST_REMINDER_MS;
    coord->joining.reminder_deadline_ms = coord->now_ms + FIRST_REMINDER_MS;
}

/*
 * Recovery counts every member, so a large run leaves it to a tick until all
 * are in.
 */
static void maybe_recover(struct coordinator *coord, const struct join *join)
{
    if (coordinator_tick_interval_ms(coord) == 0 ||
        coord->joining.rejoined == join->history.placement.members)
        recovery_maybe_resume(coord);
    else
        coordinator_wake_at(coord, coord->now_ms);
}

/*
 * A node may be back from a reboot before we have counted its old launcher as
 * lost.
 */
static bool may_become_free(const struct coordinator *coord,
                            const struct join *join)
{
    const struct roster_node *node =
        roster_find_node(&coord->roster, join->node_key);
    const struct member_record *holder = node && join->task < node->tasks
                                             ? node->members_by_task[join->task]
                                             : NULL;

    return holder && coord->policy.elastic && !coordinator_is_new(coord) &&
           (!holder->link || holder->leaving_signal ||
            streq(holder->joined.join.node, join->node) ||
            coordinator_real_ms(coord) - holder->confirmed_ms > LEASE_SLACK_MS);
}

static struct member_record *admit(struct coordinator *coord, void *link,
                                   const struct join *join)
{
    struct run_policy *policy = &coord->policy;
    struct refusal refusal = find_refusal(coord, join);
    struct error error;

    if (refusal.reason)
        return refuse(coord, link, refusal);
    /*
     * After a daemon's restart, a new run may claim an id before the old run's
     * members are back. Running workers come first, and the others will retry.
     */
    if (join->rejoining && coordinator_is_new(coord) &&
        !coordinator_is_empty(coord) && !coord->embedding_member)
        coordinator_reset_keeping_voters(
            coord, "a running job has come back for this id");

    bool is_first = coordinator_is_empty(coord);
    struct member_record *member =
        job_check_join(coord, join, &error) < 0
            ? NULL
            : roster_add(&coord->roster, join, &error);
    if (!member)
        return refuse(
            coord, link,
            (struct refusal){error.text, !join->rejoining &&
                                             !may_become_free(coord, join)});
    if (is_first)
        set_policy(coord, join);
    if (join->runs_coordinator)
        coord->embedding_member = member;
    coord->joining.rejoined += join->rejoining;
    policy->wait_for_nodes_ms =
        MAX(policy->wait_for_nodes_ms, join->join_timeout_ms);
    policy->checks_before_start |= join->checks_before_start;
    policy->max_restarts = MIN(policy->max_restarts, join->max_restarts);
    policy->last_call_ms = MAX(policy->last_call_ms, join->last_call_ms);
    policy->restart_backoff_ms =
        MAX(policy->restart_backoff_ms, join->restart_backoff_ms);
    policy->hold_ms = MAX(policy->hold_ms, join->hold_ms);
    policy->checkpoint_ms = MAX(policy->checkpoint_ms, join->checkpoint_ms);
    policy->shutdown_ms = MAX(policy->shutdown_ms, join->shutdown_ms);
    member->link = link;
    member->print_role = join->task > 0 ? PRINTS_NOTHING : PRINTS_ALL;
    member->joined_ms = coord->now_ms;
    member->listen_port = join->listen_port;
    member->confirmed_ms = LONG_AGO_MS;
    member->last_coordinator_heard_ms = coord->now_ms - join->history.silent_ms;
    member->join_deadline_ms =
        join->rejoining ? NEVER : coord->now_ms + join->join_timeout_ms;
    liveness_heard(coord, member);
    if (!join->rejoining)
        send_new_warnings(coord, member);
    if (runs_another_script(coord, join))
        warn_of_another_script(coord, join);
    if (coord->phase != PHASE_JOINING) {
        voters_note_arrival(coord, member);
        send_run_state(coord, member);
        growth_note_newcomer(coord);
        return member;
    }
    coordinator_wake_at(coord, MIN(member->join_deadline_ms,
                                   coord->joining.reminder_deadline_ms));
    /* Health is summed up over all members, so we leave that to a tick. */
    if (policy->checks_before_start)
        coordinator_wake_at(coord, coord->now_ms);
    else
        maybe_start(coord, (struct health_summary){0});
    if (coord->joining.rejoined > 0)
        maybe_recover(coord, join);
    return member;
}

static void reconnect(struct coordinator *coord, struct member_record *member,
                      void *link, const struct join *join)
{
    if (member->link)
        coord->effects.drop(member->link, coord->effects.arg);
    member->link = link;
    member->listen_port = join->listen_port;
    member->has_placement = false;
    member->cause_sent = member->bad_nodes_sent = 0;
    liveness_heard(coord, member);
    voters_send(coord, member);
    send_run_state(coord, member);
    if (!member->active)
        growth_note_newcomer(coord);
}

/*
 * While we counted members as silent, the substitute may have renewed their
 * leases. So their timeouts start again, and if we have lost one already, the
 * next attempt waits until even a lease that was renewed just now has ended.
 */
static void allow_for_substitute(struct coordinator *coord)
{
    liveness_forgive_silence(coord);
    coord->substitute_ms = coordinator_real_ms(coord);
    if (coord->current.lost_node)
        coord->no_attempt_before_ms =
            coord->now_ms + fenced_after_ms(coord->timeout_ms);
}

/*
 * A daemon forgets a run that has long been silent, once new launchers want its
 * id. But an outage may just have ended, so the run first gets time to call.
 */
static bool make_way_for_new_run(struct coordinator *coord)
{
    if (!liveness_is_abandoned(coord, 0))
        return true;
    coord->forget_ms =
        MIN(coord->forget_ms, coord->now_ms + 2 * SURVIVORS_CALL_MS);
    if (coord->now_ms < coord->forget_ms)
        return false;
    coordinator_reset_keeping_voters(coord,
                                     "a new run has come for an abandoned id");
    return true;
}

struct member_record *coordinator_join(struct coordinator *coord, void *link,
                                       const struct join *sent, int64_t now_ms)
{
    struct join amended = *sent, *join = &amended;

    /*
     * A member that only has its first ranks may not know that the run has
     * begun.
     */
    join->rejoining |=
        join->history.run_instance_id &&
        streq(join->history.run_instance_id, known_run_instance_id(coord));

    struct member_record *member = roster_find(&coord->roster, join->id);
    bool is_ahead = coord->phase != PHASE_OVER && is_ahead_of_us(coord, join);

    coord->now_ms = now_ms;
    if (!join->rejoining && !member && !make_way_for_new_run(coord))
        return refuse(coord, link,
                      (struct refusal){
                          "a run with this id has gone silent there", false});
    if (is_ahead && !coordinator_is_substitute(coord)) {
        coordinator_reset_keeping_voters(
            coord, "a member has been with a later coordinator");
        member = NULL;
    } else if (member && (is_ahead || coord->phase == PHASE_JOINING)) {
        member_loss_handle(coord, member, LOSS_MOVED_ON);
        member = NULL;
    }
    if (coord->phase != PHASE_OVER && !coord->embedding_member &&
        join->history.used_candidate &&
        streq(join->history.run_instance_id, coord->run_instance_id))
        allow_for_substitute(coord);
    if (!member)
        return admit(coord, link, join);
    reconnect(coord, member, link, join);
    return member;
}

static void give_up(struct coordinator *coord)
{
    char *nodes = roster_describe(&coord->roster);
    char *message = xasprintf("the join timeout has passed: %s", nodes);
    struct cause cause =
        cause_of_run(CAUSE_JOIN_TIMEOUT, NULL, message, coord->now_ms);

    coordinator_record_cause(coord, &cause, NULL);
    phase_enter(coord, PHASE_OVER, message);
    free(message);
    free(nodes);
}

static void remind_of_missing_nodes(struct coordinator *coord)
{
    struct joining *joining = &coord->joining;
    char *nodes = roster_describe(&coord->roster);

    coordinator_notify(coord, false, "waiting%s: %s",
                       joining->last_call_deadline_ms != NEVER
                           ? " for more nodes, until last_call_timeout"
                       : has_too_few_healthy(coord, health_summarize(coord))
                           ? " for a node in the place of a bad one"
                           : "",
                       nodes);
    free(nodes);
    joining->reminder_interval_ms *= 2;
    joining->reminder_deadline_ms =
        coord->now_ms + joining->reminder_interval_ms;
}

void join_tick(struct coordinator *coord)
{
    const struct joining *joining = &coord->joining;
    int64_t deadline_ms = NEVER;

    if (coord->now_ms < coord->remember_until_ms)
        coordinator_wake_at(coord, coord->remember_until_ms);
    /*
     * Members that rejoin time out by themselves, as they may yet go elsewhere.
     */
    if (joining->rejoined > 0) {
        recovery_maybe_resume(coord);
        return;
    }
    if (coord->roster.whole_nodes >= coord->roster.min_nodes &&
        health_is_awaited(coord))
        return;

    struct health_summary health = health_summarize(coord);
    maybe_start(coord, health);
    if (coordinator_is_empty(coord) || coord->phase != PHASE_JOINING)
        return;
    for (EACH_MEMBER(member, &coord->roster))
        deadline_ms = MIN(deadline_ms, member->join_deadline_ms);
    if (coord->roster.whole_nodes >= coord->roster.min_nodes &&
        coord->now_ms < earliest_start_ms(coord)) {
        coordinator_wake_at(coord, earliest_start_ms(coord));
        return;
    }
    if (has_too_few_healthy(coord, health) &&
        (coord->roster.whole_nodes >=
             coord->roster.max_nodes + coord->roster.spares ||
         coord->now_ms >= deadline_ms)) {
        health_end_run(coord);
        return;
    }
    if (coord->now_ms >= MIN(deadline_ms, joining->last_call_deadline_ms)) {
        if (joining->last_call_deadline_ms != NEVER)
            attempts_begin_first(
                coord,
                "enough nodes have joined, and the wait for more is over");
        else
            give_up(coord);
        return;
    }
    if (coord->now_ms >= joining->reminder_deadline_ms)
        remind_of_missing_nodes(coord);
    coordinator_wake_at(coord, MIN(deadline_ms, joining->reminder_deadline_ms));
}
