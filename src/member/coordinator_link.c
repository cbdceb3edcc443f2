/*
 * The member's hold on a coordinator: heartbeats, the lease on which its
 * workers run, and where it turns when the coordinator is gone.
 */
#include <stdlib.h>

#include "src/member/member_internal.h"
#include "src/util/clock.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* TCP backs off for minutes, so a link that stays mute is replaced. */
#define MUTE_MAX_MS 10000
/* For a successor to take office once the old leases have ended. */
#define TAKEOVER_TIMEOUT_MS 3000
/* A daemon that has refused us is not worth leaving its stand-in for. */
#define BACKOFF_MS 5000

void link_clear(struct coordinator_link *link)
{
    free(link->coordinator_node);
    free(link->peer_node);
    message_clear(&link->last_running);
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

static int64_t mute_limit_ms(const struct member *member)
{
    return MIN(timeout_ms(member) / 3, MUTE_MAX_MS);
}

static struct failover_candidate_list candidates_of(const struct member *member)
{
    return member->link.last_running.run_state.failover_candidates;
}

static int candidate_count(const struct member *member)
{
    return (int)MIN(candidates_of(member).count, MAX_FAILOVER_CANDIDATES);
}

struct candidate member_candidate(const struct member *member, int index)
{
    struct failover_candidate listed = candidates_of(member).items[index - 1];

    return (struct candidate){listed.address, listed.port,
                              .own = streq(listed.id, member->joined.join.id)};
}

static int64_t failover_from_ms(const struct member *member)
{
    const struct coordinator_link *link = &member->link;

    if (link->coordinator_exited || link->candidate != CURRENT_COORDINATOR)
        return INT64_MIN;
    return link->heard_ms + mute_limit_ms(member);
}

/* A successor would not know that a signal has ended the run. */
static bool is_signalled(const struct member *member)
{
    return member->state.signal || member->latest.run_state.signal;
}

bool member_wants_candidate(const struct member *member, int index)
{
    const struct coordinator_link *link = &member->link;

    if (member_is_decided(member) ||
        (link->connected && index >= link->candidate))
        return false;
    /* A goodbye hands its vote to one coordinator only. */
    if (is_signalled(member) && !link->under_daemon)
        return index == link->candidate &&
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
    link->asked_ms = MIN(link->asked_ms, member->now_ms);
    member_send(member, &(struct message){.type = MESSAGE_HEARTBEAT,
                                          .heartbeat = heartbeat});
}

/* A daemon can go on without an attempt's only node, and then forget it. */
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
        .attempt_ran = member->confirmed == run->attempt,
        .placement = run->placement,
        .coordinator_node = link->coordinator_node,
        .silent_ms = member->now_ms - link->heard_ms,
        .coordinator_exited = link->coordinator_exited,
        .used_substitute = link->used_substitute,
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
    link->candidate = contact->candidate;
    link->has_run_state = false;
    link->asked_ms = NEVER;
    link->reply = (struct heartbeat){0};
    link->used_substitute |= contact->candidate != CURRENT_COORDINATOR;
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

static void announce(struct member *member, bool warning, char *text)
{
    member->effects.notice(text, warning, member->effects.arg);
    free(text);
}

/* A successor in office is home from now on. A stand-in never is. */
static void note_coordinator_heard(struct member *member)
{
    struct coordinator_link *link = &member->link;

    link->heard_ms = member->now_ms;
    if (link->warned)
        announce(member, false, xstrdup("the coordinator answers again"));
    link->warned = false;
    link->heard_substitute =
        link->under_daemon && link->candidate != CURRENT_COORDINATOR;
    if (link->candidate != CURRENT_COORDINATOR && !link->under_daemon) {
        link->candidate = CURRENT_COORDINATOR;
        member->transport.make_current(member->transport.arg);
    }
    if (link->candidate == CURRENT_COORDINATOR) {
        link->used_substitute = link->coordinator_exited = false;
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
 * A daemon that waits for the others may wait in vain: they may not reach it.
 */
static void maybe_return_to_substitute(struct member *member)
{
    struct coordinator_link *link = &member->link;

    if (link->candidate != CURRENT_COORDINATOR || !link->heard_substitute ||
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

    link->asked_ms = NEVER;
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
    /* The others' leases may be waiting for our part of the quorum. */
    if (first)
        send_heartbeat(member);
    member_catch_up(member);
}

void link_handle_run_state(struct member *member, const struct run_state *run)
{
    struct coordinator_link *link = &member->link;

    note_coordinator_heard(member);
    link->has_run_state = true;
    if (run->phase == PHASE_RUNNING && link->candidate == CURRENT_COORDINATOR)
        message_replace(&link->last_running,
                        &(struct message){MESSAGE_RUN_STATE,
                                          .run_state.failover_candidates =
                                              run->failover_candidates});
}

void link_handle_refusal(struct member *member, const struct refusal *refusal)
{
    struct coordinator_link *link = &member->link;
    char *message = xasprintf("refused by the coordinator on %s: %s",
                              link->peer_node, refusal->reason);

    if (member->confirmed < 0 && refusal->permanent)
        member_give_up(member, CAUSE_REFUSED, message, member->now_ms);
    else if (link->candidate == CURRENT_COORDINATOR &&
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

static int64_t giving_up_ms(const struct member *member)
{
    int64_t wait_ms = timeout_ms(member);

    /* Once its workers are stopping for good, a long wait saves nothing. */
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

void link_end_lease(struct member *member)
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
    return !member->link.warned && timeout_ms(member) > SILENCE_WARNING_MS;
}

static void watch_coordinator(struct member *member)
{
    struct coordinator_link *link = &member->link;
    int64_t silent_ms = member->now_ms - link->heard_ms;

    if (member->now_ms >= giving_up_ms(member)) {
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
        link->warned = true;
        announce(member, true,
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
        link_end_lease(member);
    if (member->now_ms >= link->heartbeat_deadline_ms) {
        link->heartbeat_deadline_ms = member->now_ms + interval_ms(member);
        if (link->connected &&
            member->now_ms - mute_limit_ms(member) >= link->asked_ms) {
            link->connected = false;
            member->transport.redial(member->transport.arg);
        } else if (link->connected) {
            send_heartbeat(member);
        }
    }
    if (member_is_placed(member) && !member_is_decided(member))
        watch_coordinator(member);
}

int64_t link_deadline(const struct member *member)
{
    const struct coordinator_link *link = &member->link;
    int64_t deadline_ms = link->heartbeat_deadline_ms;

    if (holds_lease(member))
        deadline_ms =
            MIN(deadline_ms, member->now_ms + link_lease_left_ms(member));
    if (!member_is_placed(member) || member_is_decided(member))
        return deadline_ms;
    if (should_warn(member))
        deadline_ms = MIN(deadline_ms, link->heard_ms + SILENCE_WARNING_MS);
    deadline_ms = MIN(deadline_ms, giving_up_ms(member));
    return MIN(deadline_ms, member->force_quit_deadline_ms);
}
