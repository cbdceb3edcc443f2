/*
 * What a stop signal does to the run.
 *
 * In an elastic run, a signal to one launcher takes only its node away, as when
 * one of several Slurm jobs is preempted. But it may also be the first of a
 * scancel that reaches all nodes. So the run waits for a moment after each
 * signal, and if every launcher has one by then, the whole run is stopped.
 *
 * If the launcher that leaves is our own, we first take it off the voters. Once
 * it has exited, another takes over from us at once.
 */
#include <signal.h>
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

static void set_signal_node(struct coordinator *coord, const char *node)
{
    free(coord->signal_node);
    coord->signal_node = xstrdup(node);
}

static bool removes_one_node(const struct coordinator *coord,
                             const struct member_record *member)
{
    if (!coord->policy.tolerates_node_loss || coord->signal)
        return false;
    if (!member->active && member != coord->embedding_member)
        return true;
    return coord->policy.elastic;
}

static void begin_to_leave(struct coordinator *coord,
                           struct member_record *member, int signal)
{
    if (member->leaving_signal)
        return;
    member->leaving_signal = signal;
    member->leaving_since_ms = coord->now_ms;
    coordinator_wake_at(coord, coord->now_ms);
    if (!member->active)
        return;
    if (!coord->current.leaving_signal)
        set_signal_node(coord, member->joined.join.node);
    coord->current.leaving_signal = signal;
    coord->current.lost_node = true;
    coordinator_stop_attempt(coord, "a node is leaving on a signal");
}

static void stop_run(struct coordinator *coord, const char *node, int signal,
                     bool force_quit)
{
    bool is_first_signal = !coord->signal;
    bool is_first_force_quit =
        force_quit && coord->force_quit_deadline_ms == NEVER;

    if (!is_first_signal && !is_first_force_quit)
        return;
    coord->no_restart = true;
    if (is_first_signal) {
        coord->signal = signal;
        set_signal_node(coord, node);
    }
    if (is_first_force_quit)
        coord->force_quit_deadline_ms = coord->now_ms + FORCE_QUIT_TIMEOUT_MS;
    if (coord->phase == PHASE_STOPPING)
        send_run_state_to_all(coord);
    coordinator_stop_attempt(coord, "the whole run has been told to stop");
    coordinator_wake_at(coord, coord->now_ms);
    if (is_first_signal)
        services_on_signal(coord);
}

void leaving_handle_signal(struct coordinator *coord,
                           struct member_record *member,
                           const struct member_state *state)
{
    if (removes_one_node(coord, member))
        begin_to_leave(coord, member, state->signal);
    else
        stop_run(coord, member->joined.join.node, state->signal,
                 state->force_quit);
}

/* The stop waits for a tick, so that rankctl's answer precedes any verdict. */
void coordinator_request_stop(struct coordinator *coord, const char *node,
                              int64_t now_ms)
{
    if (!coord->stop_requested_on)
        coord->stop_requested_on = xstrdup(node);
    coordinator_wake_at(coord, now_ms);
}

void leaving_handle_stop_request(struct coordinator *coord)
{
    const char *node = coord->stop_requested_on;

    if (!node || coord->phase == PHASE_OVER || coord->signal ||
        coordinator_is_empty(coord))
        return;
    coordinator_notify(coord, false, "rankctl on %s stops the run", node);
    stop_run(coord, node, SIGTERM, false);
    if (coord->phase == PHASE_JOINING) {
        struct cause cause = cause_of_early_stop(node, SIGTERM, coord->now_ms);

        coordinator_record_cause(coord, &cause, NULL);
        phase_enter(coord, PHASE_OVER, "the whole run has been told to stop");
    }
}

static bool has_staying_member(const struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (!member->leaving_signal)
            return true;
    return false;
}

/*
 * Stops the whole run if every member has a signal. A spare that is not
 * connected counts only until the signals have had their time, since we cannot
 * ask it.
 */
void leaving_maybe_stop_run(struct coordinator *coord)
{
    const struct member_record *first = NULL;
    bool waits = coord->now_ms < leaving_decision_ms(coord);

    for (EACH_MEMBER(member, &coord->roster)) {
        if (!member->leaving_signal &&
            (member->link || member->active || waits))
            return;
        if (member->leaving_signal &&
            (!first || member->leaving_since_ms < first->leaving_since_ms))
            first = member;
    }
    /* A daemon can wait for members that are only out of reach. */
    if (first &&
        (coord->embedding_member ? coord->embedding_member->leaving_signal
                                 : !has_staying_member(coord)))
        stop_run(coord, first->joined.join.node, first->leaving_signal, false);
}

/* The time by which the other signals of a scancel would have arrived. */
int64_t leaving_decision_ms(const struct coordinator *coord)
{
    int64_t latest_ms = LONG_AGO_MS;

    for (EACH_MEMBER(member, &coord->roster))
        if (member->leaving_signal)
            latest_ms = MAX(latest_ms, member->leaving_since_ms);
    return latest_ms + OTHER_SIGNALS_MS;
}

static void announce_departure(struct coordinator *coord,
                               const struct member_record *member)
{
    if (member->joined.join.task == 0)
        coordinator_notify(coord, false, "%s leaves the run on %s",
                           member->joined.join.node,
                           signal_label(member->leaving_signal).text);
    send_removal(coord, member);
}

/*
 * The caller knows that the members that are leaving have no processes left.
 * Returns false if our own launcher is one, in which case nothing may begin.
 */
bool leaving_remove_members(struct coordinator *coord)
{
    struct member_record *member, *next, *own = coord->embedding_member;

    HASH_ITER (hh, coord->roster.members, member, next) {
        if (!member->leaving_signal || member == own)
            continue;
        announce_departure(coord, member);
        quorum_delegate(coord, member);
        membership_remove(coord, member);
        coordinator_wake_at(coord, coord->now_ms);
    }
    if (!own || !own->leaving_signal)
        return true;
    if (coordinator_is_substitute(coord) || voters_are_settled(coord)) {
        announce_departure(coord, own);
        coordinator_reset(coord, "its own launcher leaves the run");
    }
    return false;
}
