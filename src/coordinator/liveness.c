/*
 * Answers heartbeats, and decides when a member is lost.
 *
 * Neither silence nor a closed connection proves that a launcher has exited:
 * training may use another network than ours, and be healthy. So a member is
 * lost only when the node timeout has passed, or when its host refuses a
 * connection to the port on which it listened.
 */
#include <stdlib.h>

#include "src/coordinator/addresses.h"
#include "src/coordinator/internal.h"
#include "src/net/endpoint.h"
#include "src/util/parse.h"
#include "src/wire/timing.h"

/*
 * A firewall may refuse connections too, so the member gets time to reconnect.
 */
#define FIRST_PORT_CHECK_MS 200
#define FIRST_PORT_CHECK_BEHIND_NAT_MS 5000
#define PORT_CHECK_INTERVAL_MAX_MS 10000
#define HEARTBEATS_UNTIL_ISOLATED 3
/*
 * A member that misses the verdict of a failed run still exits with a failure.
 */
#define FAILED_VERDICT_WAIT_MS 2000

static int64_t node_timeout_of(const struct coordinator *coord,
                               const struct member_record *member)
{
    return coord->timeout_ms ? coord->timeout_ms
                             : member->joined.join.node_timeout_ms;
}

/*
 * How often we tick. This is the heartbeat interval of a small run even in a
 * large one, where rarer ticks would make the leases lag further still.
 */
int64_t liveness_interval_ms(const struct coordinator *coord,
                             const struct member_record *member)
{
    return heartbeat_interval_ms(node_timeout_of(coord, member),
                                 coord->policy.tolerates_node_loss, 1);
}

/*
 * When a daemon last heard a member whose word shows that it is not cut off.
 * The working members of a run with a substitute can go on without their
 * spares.
 */
static int64_t daemon_heard_ms(const struct coordinator *coord)
{
    return coord->roster.has_substitute ? coord->active_heard_ms
                                        : coord->any_heard_ms;
}

/*
 * A daemon that hears nobody may be the one that is cut off, while the run goes
 * on under a substitute or waits for it. It must not count anyone as lost then.
 */
static bool daemon_hears_nobody(const struct coordinator *coord,
                                const struct member_record *member)
{
    return !coord->embedding_member &&
           (coord->roster.has_substitute ||
            coord->policy.tolerates_node_loss) &&
           coord->active_members > 0 && coord->phase != PHASE_OVER &&
           coord->now_ms - daemon_heard_ms(coord) >
               HEARTBEATS_UNTIL_ISOLATED *
                   heartbeat_interval_ms(node_timeout_of(coord, member),
                                         coord->policy.tolerates_node_loss,
                                         coord->active_members);
}

/* Gives every member a whole node timeout from now. */
void liveness_forgive_silence(struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        member->heard_ms = coord->now_ms;
}

void liveness_heard(struct coordinator *coord, struct member_record *member)
{
    if ((member->active || !coord->roster.has_substitute) &&
        daemon_hears_nobody(coord, member))
        liveness_forgive_silence(coord);
    if (member->active)
        coord->forget_ms = NEVER;
    coord->any_heard_ms = coord->now_ms;
    if (member->active)
        coord->active_heard_ms = coord->now_ms;
    member->heard_ms = coord->now_ms;
    member->port_check_deadline_ms = NEVER;
    if (member->silence_warned)
        coordinator_notify(coord, false, "%s answers again",
                           member->joined.join.node);
    member->silence_warned = false;
    /* The caller's clock notices a suspension only by a timer that is late. */
    coordinator_wake_at(coord,
                        coord->now_ms + liveness_interval_ms(coord, member));
}

void coordinator_was_suspended(struct coordinator *coord, int64_t suspended_ms)
{
    coord->suspended_ms += suspended_ms;
}

/*
 * The reply renews the member's lease, but only as of the time at which a
 * quorum last heard us. So if we are cut off with a minority, its leases end.
 */
void liveness_reply_to_heartbeat(struct coordinator *coord,
                                 struct member_record *member,
                                 const struct heartbeat *heartbeat)
{
    int64_t real_ms = coordinator_real_ms(coord);
    struct heartbeat reply = {
        .member_ms = heartbeat->member_ms,
        .coordinator_ms = real_ms,
        .provisional =
            coord->phase == PHASE_JOINING && coord->joining.rejoined > 0,
    };

    if (heartbeat->has_heard)
        member->confirmed_ms =
            MAX(member->confirmed_ms, MIN(heartbeat->coordinator_ms, real_ms));
    if (coord->phase != PHASE_JOINING && coord->voters.confirmed_ms < real_ms)
        reply.quorum_age_ms = real_ms - coord->voters.confirmed_ms;
    coordinator_send(
        coord, member,
        &(struct message){.type = MESSAGE_HEARTBEAT, .heartbeat = reply});
}

void coordinator_disconnected(struct coordinator *coord,
                              struct member_record *member, int64_t now_ms)
{
    const struct join *join = &member->joined.join;

    coord->now_ms = now_ms;
    member->link = NULL;
    if (coord->phase == PHASE_JOINING) {
        membership_remove(coord, member);
    } else if (join->source_address && member->listen_port) {
        /*
         * A close shows that the node is up. But where members hold leases, it
         * may come from one that has left us for another coordinator.
         */
        if (!coord->policy.tolerates_node_loss)
            member->heard_ms = now_ms;
        member->port_check_interval_ms = join_is_behind_nat(join)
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
        member_loss_handle(coord, member, LOSS_EXITED);
}

/* How long this member may be silent before it is lost. */
static int64_t silence_limit_ms(const struct coordinator *coord,
                                const struct member_record *member)
{
    int64_t timeout_ms = node_timeout_of(coord, member);
    int64_t interval_ms = liveness_interval_ms(coord, member);
    bool failed =
        coord->phase == PHASE_OVER && coord->current.cause.kind != CAUSE_NONE;

    /*
     * Members that miss this verdict would fail over and go on, so wait longer.
     */
    if (failed && coordinator_uses_ballots(coord) && !coord->signal)
        return MIN(timeout_ms, SILENCE_WARNING_MS) + interval_ms;
    if (failed)
        return MIN(timeout_ms, FAILED_VERDICT_WAIT_MS + interval_ms);
    /* The run is ending in any case, so a long wait would save nothing. */
    if (coord->phase == PHASE_STOPPING && !coordinator_may_restart(coord))
        timeout_ms = MIN(timeout_ms, SILENCE_WARNING_MS);
    return coord->policy.tolerates_node_loss ? fenced_after_ms(timeout_ms)
                                             : timeout_ms + interval_ms;
}

static void warn_of_silence(struct coordinator *coord,
                            struct member_record *member)
{
    int64_t timeout_ms = node_timeout_of(coord, member);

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

/*
 * A call through a tunnel comes from loopback, where the port is always closed.
 */
static void check_port(struct coordinator *coord,
                       const struct member_record *member)
{
    const struct join *join = &member->joined.join;
    char *own = host_is_loopback(join->source_address)
                    ? addresses_of_member(&coord->roster, join)
                    : NULL;

    coord->effects.check_port(join->id, own ? own : join->source_address,
                              member->listen_port, coord->effects.arg);
    free(own);
}

static void check_member(struct coordinator *coord,
                         struct member_record *member)
{
    int64_t deadline_ms = member->heard_ms + silence_limit_ms(coord, member);

    if (coord->now_ms >= deadline_ms && !daemon_hears_nobody(coord, member)) {
        member_loss_handle(coord, member, LOSS_SILENT);
        return;
    }
    warn_of_silence(coord, member);
    if (coord->now_ms >= member->port_check_deadline_ms) {
        check_port(coord, member);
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

/*
 * Whether a daemon has heard nothing of its run for so long that it has ended.
 */
bool liveness_is_abandoned(const struct coordinator *coord, int64_t extra_ms)
{
    const struct member_record *member = coord->roster.members;

    return member && daemon_hears_nobody(coord, member) &&
           coord->now_ms - daemon_heard_ms(coord) >=
               2 * silence_limit_ms(coord, member) + extra_ms;
}

void liveness_tick(struct coordinator *coord)
{
    struct member_record *member, *next;
    bool is_on = coord->phase != PHASE_JOINING && coord->phase != PHASE_OVER;

    /* The members of a run that tolerates lost nodes wait for their daemon. */
    if (liveness_is_abandoned(coord, coord->policy.tolerates_node_loss
                                         ? coord->policy.wait_for_nodes_ms
                                         : 0)) {
        coordinator_reset(coord, "the daemon has heard no member for too long");
        return;
    }
    if (coord->phase != PHASE_JOINING)
        quorum_measure_contact(coord);
    /* A run that is ending in any case goes on to give its verdict. */
    if (is_on && !coord->no_restart && quorum_is_lost(coord)) {
        coordinator_resign(coord);
        return;
    }
    HASH_ITER (hh, coord->roster.members, member, next)
        if (!member->has_verdict)
            check_member(coord, member);
}
