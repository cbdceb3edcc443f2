/*
 * The coordinator's view of who is alive. Neither silence nor a closed
 * connection proves an exit: training may run on another network than ours.
 */
#include <stdlib.h>

#include "src/coordinator/state.h"
#include "src/net/endpoint.h"
#include "src/util/clock.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* Time to reconnect first, since a firewall can refuse a connection too. */
#define FIRST_PORT_CHECK_MS 200
#define FIRST_PORT_CHECK_BEHIND_NAT_MS 5000
#define PORT_CHECK_INTERVAL_MAX_MS 10000
/* A partition may heal just as we give up on those behind it. */
#define RETURN_MS 1500
#define BEATS_UNTIL_DEAF 3
/* A member that misses word of a failure still ends with one. */
#define FAILURE_TOLD_MS 2000

static int64_t timeout_of(const struct coordinator *coord,
                          const struct member_record *member)
{
    return coord->timeout_ms ? coord->timeout_ms
                             : member->joined.join.node_timeout_ms;
}

/* That of a small run: ticks must not add to the lag of a large one's leases.
 */
int64_t liveness_interval_ms(const struct coordinator *coord,
                             const struct member_record *member)
{
    return heartbeat_interval_ms(timeout_of(coord, member),
                                 coord->tolerates_node_loss, 1);
}

/* A daemon that hears nobody may be the one who is cut off. */
static bool is_deaf(const struct coordinator *coord,
                    const struct member_record *member)
{
    return !coord->embedding_member &&
           coord->roster.failover_candidate_count > 0 &&
           coord->active_members > 0 && coord->phase != PHASE_OVER &&
           coord->now_ms - coord->active_heard_ms >
               BEATS_UNTIL_DEAF *
                   heartbeat_interval_ms(timeout_of(coord, member),
                                         coord->tolerates_node_loss,
                                         coord->active_members);
}

static void forgive_silence(struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        member->heard_ms = coord->now_ms;
}

void liveness_heard(struct coordinator *coord, struct member_record *member)
{
    if (member->active && is_deaf(coord, member))
        forgive_silence(coord);
    if (member->active)
        coord->active_heard_ms = coord->now_ms;
    member->heard_ms = coord->now_ms;
    member->port_check_deadline_ms = NEVER;
    if (member->silence_warned)
        coordinator_notify(coord, false, "%s answers again",
                           member->joined.join.node);
    member->silence_warned = false;
    /* Waking this often lets the caller's clock notice a suspension. */
    coordinator_wake_at(coord,
                        coord->now_ms + liveness_interval_ms(coord, member));
}

void coordinator_was_suspended(struct coordinator *coord, int64_t suspended_ms)
{
    coord->suspended_ms += suspended_ms;
}

void liveness_reply_to_heartbeat(struct coordinator *coord,
                                 struct member_record *member,
                                 const struct heartbeat *heartbeat)
{
    int64_t real_ms = coord->now_ms + coord->suspended_ms;
    struct heartbeat echo = {
        .member_ms = heartbeat->member_ms,
        .coordinator_ms = real_ms,
        .provisional = coord->phase == PHASE_JOINING && coord->rejoined > 0,
    };

    if (heartbeat->has_heard)
        member->contact_ms =
            MAX(member->contact_ms, MIN(heartbeat->coordinator_ms, real_ms));
    if (coord->phase != PHASE_JOINING && coord->voters.contact_ms < real_ms)
        echo.quorum_age_ms = real_ms - coord->voters.contact_ms;
    coordinator_send(
        coord, member,
        &(struct message){.type = MESSAGE_HEARTBEAT, .heartbeat = echo});
}

static void lose_from_flexible(struct coordinator *coord,
                               struct member_record *member,
                               struct cause *cause)
{
    bool was_working = member->active && !member->workers_exited;

    membership_remove(coord, member);
    if (coordinator_is_empty(coord)) {
        membership_reset_run(coord);
        return;
    }
    if (!was_working)
        coordinator_notify(coord, true, "%s; it had no workers running",
                           cause->message);
    if (was_working || !quorum_is_possible(coord)) {
        cause->final = coordinator_is_substitute(coord);
        coord->current.lost_node = true;
        coordinator_fail_attempt(coord, cause);
    }
}

static void lose_from_fixed(struct coordinator *coord,
                            struct member_record *member,
                            const struct cause *cause)
{
    bool had_finished = member->workers_exited;

    coordinator_services_member_removed(coord, member);
    member->lost = true;
    member->silence_warned = false;
    coord->no_restart = true;
    membership_mark_has_verdict(coord, member);
    membership_mark_exited(coord, member, true);
    if (had_finished)
        coordinator_notify(coord, true, "%s; its workers had finished",
                           cause->message);
    else
        coordinator_fail_attempt(coord, cause);
}

/* May free the seat. next_attempt_advance is left to the next tick, which is at
 * once. */
static void lose(struct coordinator *coord, struct member_record *member,
                 const char *reason)
{
    char *node = xstrdup(member->joined.join.node);
    char *message = xasprintf("lost %s: %s", node, reason);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, member->heard_ms);

    if (coord->phase == PHASE_JOINING)
        membership_remove_while_joining(coord, member);
    else if (coord->phase == PHASE_OVER)
        membership_mark_has_verdict(coord, member);
    else if (next_attempt_continue_without(coord, member,
                                           streq(reason, LAUNCHER_EXITED)))
        coordinator_notify(coord, true, "%s; its shards go back in the queue",
                           message);
    else if (coord->tolerates_node_loss)
        lose_from_flexible(coord, member, &cause);
    else
        lose_from_fixed(coord, member, &cause);
    coordinator_wake_at(coord, coord->now_ms);
    free(message);
    free(node);
}

/* It has acknowledged an attempt that is none of ours. */
static bool has_moved_on(const struct coordinator *coord,
                         const struct join *join)
{
    return join->rejoining &&
           (join->history.attempt > coord->attempt ||
            (join->history.attempt == coord->attempt &&
             coord->tolerates_node_loss &&
             !streq(join->history.membership_id, coord->membership_id)));
}

/* Its stand-in may have renewed the leases of those whom a daemon has lost. */
static void take_back_stray(struct coordinator *coord)
{
    forgive_silence(coord);
    if (coord->current.lost_node)
        coord->fenced_ms = coord->now_ms + fenced_after_ms(coord->timeout_ms);
}

struct member_record *coordinator_join(struct coordinator *coord, void *link,
                                       const struct join *join, int64_t now_ms)
{
    struct member_record *member = roster_find(&coord->roster, join->id);
    bool is_ours =
        streq(join->history.run_instance_id, coord->run_instance_id) &&
        coord->phase != PHASE_OVER;

    coord->now_ms = now_ms;
    if (is_ours && !coord->embedding_member && has_moved_on(coord, join)) {
        membership_reset_run(coord);
        member = NULL;
    } else if (member && (coord->phase == PHASE_JOINING ||
                          (is_ours && has_moved_on(coord, join)))) {
        lose(coord, member, "it has followed another coordinator");
        member = NULL;
    }
    if (is_ours && !coord->embedding_member && join->history.used_substitute)
        take_back_stray(coord);
    if (!member) {
        member = join_admit(coord, link, join);
        if (member && is_ours && !has_moved_on(coord, join))
            quorum_note_return(coord, member);
        return member;
    }
    if (member->link)
        coord->effects.drop(member->link, coord->effects.arg);
    member->link = link;
    member->has_placement = false;
    member->cause_sent = 0;
    liveness_heard(coord, member);
    send_run_state(coord, member);
    if (!member->active)
        coordinator_note_newcomer(coord);
    return member;
}

static bool is_behind_nat(const struct join *join)
{
    return !str_list_contains(join->addresses, join->source_address) &&
           !host_is_loopback(join->source_address);
}

void coordinator_disconnected(struct coordinator *coord,
                              struct member_record *member, int64_t now_ms)
{
    const struct join *join = &member->joined.join;

    coord->now_ms = now_ms;
    member->link = NULL;
    if (coord->phase == PHASE_JOINING) {
        membership_remove_while_joining(coord, member);
    } else if (join->source_address && member->listen_port) {
        /*
         * A close is a sign of life, but it may come from one who gave up on
         * us.
         */
        if (!coord->tolerates_node_loss)
            member->heard_ms = now_ms;
        member->port_check_interval_ms = is_behind_nat(join)
                                             ? FIRST_PORT_CHECK_BEHIND_NAT_MS
                                             : FIRST_PORT_CHECK_MS;
        member->port_check_deadline_ms =
            now_ms + member->port_check_interval_ms;
        coordinator_wake_at(coord, member->port_check_deadline_ms);
    }
}

void coordinator_member_exited(struct coordinator *coord, const char *id,
                               int64_t now_ms)
{
    struct member_record *member = roster_find(&coord->roster, id);

    coord->now_ms = now_ms;
    if (member && !member->link && !member->has_verdict)
        lose(coord, member, LAUNCHER_EXITED);
}

static int64_t patience_with(const struct coordinator *coord,
                             const struct member_record *member)
{
    int64_t timeout_ms = timeout_of(coord, member);
    bool failed =
        coord->phase == PHASE_OVER && coord->current.cause.kind != CAUSE_NONE;

    /* Those who miss the verdict would choose a successor, and go on. */
    if (failed && coord->roster.failover_candidate_count > 0 &&
        !coord->under_daemon && !coord->signal)
        return MIN(timeout_ms, SILENCE_WARNING_MS) +
               liveness_interval_ms(coord, member);
    if (failed)
        return MIN(timeout_ms,
                   FAILURE_TOLD_MS + liveness_interval_ms(coord, member));
    if (coord->phase == PHASE_STOPPING && !coordinator_may_restart(coord))
        timeout_ms = MIN(timeout_ms, SILENCE_WARNING_MS);
    return coord->tolerates_node_loss
               ? fenced_after_ms(timeout_ms)
               : timeout_ms + liveness_interval_ms(coord, member);
}

static void warn_of_silence(struct coordinator *coord,
                            struct member_record *member)
{
    int64_t timeout_ms = timeout_of(coord, member);

    if (member->silence_warned || timeout_ms <= SILENCE_WARNING_MS ||
        coord->phase == PHASE_OVER)
        return;
    member->silence_warned =
        coord->now_ms - member->heard_ms >= SILENCE_WARNING_MS;
    if (member->silence_warned)
        coordinator_notify(
            coord, true,
            "%s has been silent for %s; it counts as lost after %s "
            "(--node-timeout)",
            member->joined.join.node, duration_label(SILENCE_WARNING_MS).text,
            duration_label(timeout_ms).text);
    else
        coordinator_wake_at(coord, member->heard_ms + SILENCE_WARNING_MS);
}

static void watch(struct coordinator *coord, struct member_record *member)
{
    const struct join *join = &member->joined.join;
    int64_t deadline_ms = member->heard_ms + patience_with(coord, member);

    if (coord->now_ms >= deadline_ms && !is_deaf(coord, member)) {
        char *reason = xasprintf(
            "silent for %s",
            duration_label((coord->now_ms - member->heard_ms) / 1000 * 1000)
                .text);

        coord->voters.return_deadline_ms = coord->now_ms + RETURN_MS;
        lose(coord, member, reason);
        free(reason);
        return;
    }
    warn_of_silence(coord, member);
    if (coord->now_ms >= member->port_check_deadline_ms) {
        coord->effects.check_port(join->id, join->source_address,
                                  member->listen_port, coord->effects.arg);
        member->port_check_interval_ms =
            MIN(2 * member->port_check_interval_ms, PORT_CHECK_INTERVAL_MAX_MS);
        member->port_check_deadline_ms =
            coord->now_ms + member->port_check_interval_ms;
    }
    coordinator_wake_at(
        coord, MIN(member->port_check_deadline_ms,
                   coord->now_ms + liveness_interval_ms(coord, member)));
    if (deadline_ms > coord->now_ms)
        coordinator_wake_at(coord, deadline_ms);
}

void liveness_tick(struct coordinator *coord)
{
    struct member_record *member = coord->roster.members, *next;

    if (member && is_deaf(coord, member) &&
        coord->now_ms - coord->active_heard_ms >=
            2 * patience_with(coord, member)) {
        membership_reset_run(coord);
        return;
    }
    HASH_ITER (hh, coord->roster.members, member, next)
        if (!member->has_verdict)
            watch(coord, member);
    if (coord->phase != PHASE_JOINING)
        quorum_measure_contact(coord);
}
