/*
 * The member's side of failover: it sends heartbeats, keeps the lease on which
 * the workers run, and decides which coordinator to dial.
 *
 * The rule is that workers never outlive their lease, since the rest of the run
 * may start another attempt soon after it ends. Only a run that tolerates lost
 * nodes has leases.
 *
 * For example, the coordinator's node is cut off, and the timeout is 30 s.
 * After 10 s without an answer we redial it, and dial the failover candidates
 * too. By 31.8 s the lease has ended and we kill the workers. The first
 * candidate takes over at 32.5 s, and we follow it. docs/failover.md has the
 * timelines.
 */
#include <stdlib.h>

#include "src/member/member_internal.h"
#include "src/util/clock.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* TCP retries ever more rarely, so a silent connection is replaced. */
#define REDIAL_AFTER_MAX_MS 10000
/* A candidate gets this long to take over, once the old leases have ended. */
#define TAKEOVER_TIMEOUT_MS 3000
/* After a refusal, we stay with a substitute or a candidate for this long. */
#define BACKOFF_MS 5000

void link_clear(struct coordinator_link *link)
{
    free(link->coordinator_node);
    free(link->peer_node);
    message_clear(&link->candidates);
}

static int64_t timeout_ms(const struct member *member)
{
    int64_t of_attempt = member->latest.run_state.timeout_ms;

    return of_attempt ? of_attempt : member->joined.join.short_timeout_ms;
}

static int64_t interval_ms(const struct member *member)
{
    const struct join *join = &member->joined.join;
    int64_t members = member_is_placed(member)
                          ? member->latest.run_state.placement.members
                          : (int64_t)join->min_nodes * join->tasks;

    return heartbeat_interval_ms(timeout_ms(member),
                                 member->tolerates_node_loss, members);
}

static int64_t redial_after_ms(const struct member *member)
{
    return MIN(timeout_ms(member) / 3, REDIAL_AFTER_MAX_MS);
}

static struct failover_candidate_list candidates_of(const struct member *member)
{
    return member->link.candidates.run_state.failover_candidates;
}

static int candidate_count(const struct member *member)
{
    /*
     * A daemon may replace the only node of an attempt, so that node must not
     * use the substitute that it remembers from a larger one.
     */
    if (member->link.under_daemon && member->tolerates_node_loss &&
        member->latest.run_state.placement.group_world_size == 1)
        return 0;
    return (int)MIN(candidates_of(member).count, MAX_FAILOVER_CANDIDATES);
}

struct candidate member_candidate(const struct member *member, int index)
{
    struct failover_candidate listed = candidates_of(member).items[index - 1];

    return (struct candidate){listed.address, listed.port,
                              .own = streq(listed.id, member->joined.join.id)};
}

/* The time from which we dial the failover candidates. */
static int64_t failover_from_ms(const struct member *member)
{
    const struct coordinator_link *link = &member->link;

    if (link->coordinator_exited || link->peer_index != CURRENT_COORDINATOR)
        return INT64_MIN;
    return link->heard_ms + redial_after_ms(member);
}

static bool is_signalled(const struct member *member)
{
    return member->state.signal || member->latest.run_state.signal;
}

/*
 * We keep dialing every candidate that is better than the one we are connected
 * to. That is how all members that can reach each other end up at the same one.
 */
bool member_wants_candidate(const struct member *member, int index)
{
    const struct coordinator_link *link = &member->link;

    if (member_has_verdict(member) ||
        (link->connected && index >= link->peer_index))
        return false;
    /*
     * A member that leaves on a signal gives its vote to its coordinator, and
     * must not give it to a second one. A new coordinator would also not know
     * that a signal has ended the run.
     */
    if (is_signalled(member) && !link->under_daemon)
        return index == link->peer_index &&
               (index != CURRENT_COORDINATOR || !link->coordinator_exited);
    if (index == CURRENT_COORDINATOR)
        return !link->coordinator_exited &&
               member->now_ms >= link->backoff_until_ms;
    if (index > candidate_count(member) ||
        member->now_ms < failover_from_ms(member))
        return false;
    for (int better = 1; better < index; better++)
        if (member_candidate(member, better).own)
            return false;
    return true;
}

static void send_heartbeat(struct member *member)
{
    struct coordinator_link *link = &member->link;
    struct heartbeat heartbeat = link->reply;

    heartbeat.member_ms = member->now_ms + link->suspended_ms;
    link->unanswered_since_ms = MIN(link->unanswered_since_ms, member->now_ms);
    member_send(member, &(struct message){.type = MESSAGE_HEARTBEAT,
                                          .heartbeat = heartbeat});
}

/*
 * A daemon may have given the ranks of an attempt's only node to a spare, and
 * then have been restarted. If we have been away for long enough for that, we
 * must come back as a spare, or the daemon would rebuild our old attempt.
 */
static bool may_be_replaced(const struct member *member)
{
    const struct coordinator_link *link = &member->link;

    return member->tolerates_node_loss && link->under_daemon &&
           member->latest.run_state.placement.group_world_size == 1 &&
           member->now_ms - link->heard_ms + link->suspended_since_renewal_ms >=
               fenced_after_ms(timeout_ms(member));
}

static void add_history(const struct member *member, struct join *join)
{
    const struct run_state *run = &member->latest.run_state;
    const struct coordinator_link *link = &member->link;

    join->rejoining = true;
    join->join_timeout_ms = member->joined.join.join_timeout_ms;
    join->history = (struct run_history){
        .run_instance_id = run->run_instance_id,
        .membership_id = run->membership_id,
        .attempt = run->attempt,
        .restarts = run->restarts,
        .timeout_ms = run->timeout_ms,
        .standby = run->standby || may_be_replaced(member),
        .attempt_ran = member->last_running_attempt == run->attempt,
        .placement = run->placement,
        .coordinator_node = link->coordinator_node,
        .silent_ms = member->now_ms - link->heard_ms,
        .coordinator_exited = link->coordinator_exited,
        .used_candidate = link->used_candidate,
    };
    if (!run->standby && run->placement.gpu_share.decided) {
        join->workers = run->placement.workers;
        join->gpus.share = run->placement.gpu_share;
    }
}

void member_connected(struct member *member,
                      const struct coordinator_contact *contact, int64_t now_ms)
{
    struct coordinator_link *link = &member->link;
    struct message message = member->joined;

    member->now_ms = now_ms;
    link->connected = true;
    link->peer_index = contact->candidate;
    link->has_run_state = false;
    link->unanswered_since_ms = NEVER;
    link->reply = (struct heartbeat){0};
    link->used_candidate |= contact->candidate != CURRENT_COORDINATOR;
    free(link->peer_node);
    link->peer_node = xstrdup(contact->node);
    if (!member->rejoining) {
        link->under_daemon = contact->daemon;
        link->lease_from_ms = INT64_MIN / 2;
        member->state.prepared = -1;
    }
    member->state.listen_port = contact->listen_port;
    message.join.dialed_address = contact->dialed_address;
    message.join.dialed_port = contact->dialed_port;
    message.join.listen_port = contact->listen_port;
    message.join.runs_coordinator = contact->runs_coordinator;
    message.join.under_daemon = link->under_daemon;
    message.join.join_timeout_ms = MAX(member->join_deadline_ms - now_ms, 0);
    if (member->rejoining)
        add_history(member, &message.join);
    member_send(member, &message);
    send_heartbeat(member);
    member_send_state(member);
}

void member_disconnected(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->link.connected = false;
}

static void notify(struct member *member, bool warning, char *text)
{
    member->effects.notice(text, warning, member->effects.arg);
    free(text);
}

/*
 * A launcher that has taken over is our coordinator from now on. One that only
 * substitutes for rendezvousd is not: we keep dialing the daemon, and return
 * when it answers.
 */
static void note_coordinator_heard(struct member *member)
{
    struct coordinator_link *link = &member->link;

    link->heard_ms = member->now_ms;
    if (link->silence_warned)
        notify(member, false, xstrdup("the coordinator answers again"));
    link->silence_warned = false;
    link->heard_substitute =
        link->under_daemon && link->peer_index != CURRENT_COORDINATOR;
    if (link->peer_index != CURRENT_COORDINATOR && !link->under_daemon) {
        link->peer_index = CURRENT_COORDINATOR;
        member->transport.make_current(member->transport.arg);
    }
    if (link->peer_index == CURRENT_COORDINATOR) {
        link->used_candidate = link->coordinator_exited = false;
        if (!streq(link->coordinator_node, link->peer_node)) {
            free(link->coordinator_node);
            link->coordinator_node = xstrdup(link->peer_node);
        }
    }
}

int64_t link_lease_left_ms(const struct member *member)
{
    if (!member->tolerates_node_loss)
        return NEVER;
    return member->link.lease_from_ms + timeout_ms(member) + LEASE_SLACK_MS -
           member->now_ms;
}

void member_was_suspended(struct member *member, int64_t suspended_ms)
{
    member->link.suspended_ms += suspended_ms;
    member->link.suspended_since_renewal_ms += suspended_ms;
}

/*
 * The lease counts from when we sent the heartbeat, and not from the reply. The
 * coordinator heard us no earlier than that, however slow the network is.
 */
static void renew_lease(struct member *member, const struct heartbeat *reply)
{
    struct coordinator_link *link = &member->link;
    int64_t from_ms =
        MIN(reply->member_ms - link->suspended_ms, member->now_ms) -
        reply->quorum_age_ms;

    if (from_ms <= link->lease_from_ms)
        return;
    link->lease_from_ms = from_ms;
    link->suspended_since_renewal_ms = 0;
    if (!member->state.all_processes_gone)
        member->effects.lease(link_lease_left_ms(member), member->effects.arg);
}

/*
 * We have left the substitute for a restarted daemon, which now waits for the
 * other members. They may be unable to reach it, so after a while we go back.
 */
static void maybe_return_to_substitute(struct member *member)
{
    struct coordinator_link *link = &member->link;

    if (link->peer_index != CURRENT_COORDINATOR || !link->heard_substitute ||
        member->now_ms < failover_from_ms(member))
        return;
    link->heard_substitute = link->connected = false;
    link->backoff_until_ms = member->now_ms + BACKOFF_MS;
    member->transport.redial(member->transport.arg);
}

void link_handle_heartbeat_reply(struct member *member,
                                 const struct heartbeat *reply)
{
    struct coordinator_link *link = &member->link;
    bool first = !link->reply.has_heard;

    link->unanswered_since_ms = NEVER;
    if (reply->provisional) {
        maybe_return_to_substitute(member);
        return;
    }
    note_coordinator_heard(member);
    link->reply = (struct heartbeat){.coordinator_ms = reply->coordinator_ms,
                                     .has_heard = true};
    if (!member->tolerates_node_loss)
        return;
    renew_lease(member, reply);
    /*
     * Confirm the reply at once: the others' leases may need us for a quorum.
     */
    if (first)
        send_heartbeat(member);
    member_maybe_begin_attempt(member);
}

void link_handle_run_state(struct member *member, const struct run_state *run)
{
    struct coordinator_link *link = &member->link;

    note_coordinator_heard(member);
    link->has_run_state = true;
    if (run->phase == PHASE_RUNNING && link->peer_index == CURRENT_COORDINATOR)
        message_replace(&link->candidates,
                        &(struct message){MESSAGE_RUN_STATE,
                                          .run_state.failover_candidates =
                                              run->failover_candidates});
}

void link_handle_refusal(struct member *member, const struct refusal *refusal)
{
    struct coordinator_link *link = &member->link;
    char *message = xasprintf("refused by the coordinator on %s: %s",
                              link->peer_node, refusal->reason);

    if (member->last_running_attempt < 0 && refusal->permanent)
        member_give_up(member, CAUSE_REFUSED, message, member->now_ms);
    else if (link->peer_index == CURRENT_COORDINATOR &&
             candidate_count(member) > 0)
        link->backoff_until_ms = member->now_ms + BACKOFF_MS;
    free(message);
}

static char *describe_loss(const struct member *member, const char *reason)
{
    return xasprintf("lost the coordinator on %s: %s",
                     member->link.coordinator_node, reason);
}

static void lose_coordinator(struct member *member, const char *reason)
{
    char *message = describe_loss(member, reason);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, member->link.coordinator_node, message,
                     member->link.heard_ms);

    member_end_without_coordinator(member, &cause);
    free(message);
}

static bool may_be_taken_over(const struct member *member)
{
    return !member->link.under_daemon && candidate_count(member) > 0 &&
           !is_signalled(member);
}

void member_coordinator_exited(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->link.coordinator_exited = true;
    if (!may_be_taken_over(member))
        lose_coordinator(member, LAUNCHER_EXITED);
}

static bool may_restart(const struct member *member)
{
    const struct run_state *run = &member->latest.run_state;
    const struct member_state *state = &member->state;

    return (member->tolerates_node_loss || run->restarts < run->max_restarts) &&
           !state->cannot_restart && !state->signal && !state->failure.final &&
           !run->signal && !run->cause.final;
}

/* When we count the coordinator as lost, and end the run on this node. */
static int64_t give_up_deadline_ms(const struct member *member)
{
    int64_t wait_ms = timeout_ms(member);

    /* If no attempt can follow this stop, a long wait would save nothing. */
    if (member->state.stopping && !may_restart(member) &&
        (member->state.signal ||
         member->state.attempt >= member->latest.run_state.attempt))
        wait_ms = MIN(wait_ms, SILENCE_WARNING_MS);
    if (may_be_taken_over(member))
        wait_ms = fenced_after_ms(wait_ms) + TAKEOVER_TIMEOUT_MS;
    else
        wait_ms +=
            member->tolerates_node_loss ? LEASE_SLACK_MS : interval_ms(member);
    return member->link.heard_ms + wait_ms;
}

static bool holds_lease(const struct member *member)
{
    return member->tolerates_node_loss && !member->state.all_processes_gone &&
           !member->killed;
}

void link_expire_lease(struct member *member)
{
    char *message = describe_loss(
        member, "this node, or most of the run, no longer hears it");
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, member->link.coordinator_node, message,
                     member->link.lease_from_ms);
    cause.final = false;
    member_fence(member, &cause);
    free(message);
}

static bool should_warn(const struct member *member)
{
    return !member->link.silence_warned &&
           timeout_ms(member) > SILENCE_WARNING_MS;
}

static void check_coordinator(struct member *member)
{
    struct coordinator_link *link = &member->link;
    int64_t silent_ms = member->now_ms - link->heard_ms;

    if (member->now_ms >= give_up_deadline_ms(member)) {
        char *reason =
            link->coordinator_exited
                ? xstrdup(LAUNCHER_EXITED)
                : xasprintf("silent for %s",
                            duration_label(silent_ms / 1000 * 1000).text);

        lose_coordinator(member, reason);
        free(reason);
    } else if (member->now_ms >= member->force_quit_deadline_ms) {
        lose_coordinator(member, "no verdict came");
    } else if (silent_ms >= SILENCE_WARNING_MS && should_warn(member)) {
        link->silence_warned = true;
        notify(member, true,
               xasprintf("the coordinator on %s has been silent for %s; the "
                         "workers run on until it is %s (--node-timeout)",
                         link->coordinator_node,
                         duration_label(SILENCE_WARNING_MS).text,
                         duration_label(timeout_ms(member)).text));
    }
}

void link_tick(struct member *member)
{
    struct coordinator_link *link = &member->link;

    if (holds_lease(member) && link_lease_left_ms(member) <= 0)
        link_expire_lease(member);
    if (member->now_ms >= link->heartbeat_deadline_ms) {
        link->heartbeat_deadline_ms = member->now_ms + interval_ms(member);
        if (link->connected && member->now_ms - redial_after_ms(member) >=
                                   link->unanswered_since_ms) {
            link->connected = false;
            member->transport.redial(member->transport.arg);
        } else if (link->connected) {
            send_heartbeat(member);
        }
    }
    if (member_is_placed(member) && !member_has_verdict(member))
        check_coordinator(member);
}

int64_t link_deadline(const struct member *member)
{
    const struct coordinator_link *link = &member->link;
    int64_t deadline_ms = link->heartbeat_deadline_ms;

    if (holds_lease(member))
        deadline_ms =
            MIN(deadline_ms, member->now_ms + link_lease_left_ms(member));
    if (!member_is_placed(member) || member_has_verdict(member))
        return deadline_ms;
    if (should_warn(member))
        deadline_ms = MIN(deadline_ms, link->heard_ms + SILENCE_WARNING_MS);
    deadline_ms = MIN(deadline_ms, give_up_deadline_ms(member));
    return MIN(deadline_ms, member->force_quit_deadline_ms);
}
