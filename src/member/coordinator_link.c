/*
 * The member's hold on its coordinator: it sends heartbeats, keeps the lease on
 * which the workers run, and decides when to give up.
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

/* A candidate gets this long to take over, once the old leases have ended. */
#define TAKEOVER_TIMEOUT_MS 3000

void link_clear(struct coordinator_link *link)
{
    free(link->coordinator_node);
    free(link->peer_node);
    free(link->peer_id);
    free(link->coordinator_id);
    free(link->exited_id);
    free(link->ran_membership_id);
    message_clear(&link->ballot);
    message_clear(&link->substitutes);
}

static void set_text(char **kept, const char *text)
{
    char *copy = xstrdup(text);

    free(*kept);
    *kept = copy;
}

int64_t link_timeout_ms(const struct member *member)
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

    return heartbeat_interval_ms(link_timeout_ms(member),
                                 member->tolerates_node_loss, members);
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
 * must come back as a spare, or the daemon would rebuild our old attempt. A
 * daemon that we saw exit in time has done no such thing.
 */
static bool may_be_replaced(const struct member *member)
{
    const struct coordinator_link *link = &member->link;

    return member->tolerates_node_loss && link->under_daemon &&
           !link->saw_daemon_exit &&
           member->latest.run_state.placement.group_world_size == 1 &&
           member->now_ms - link->heard_ms + link->suspended_since_renewal_ms >=
               fenced_after_ms(link_timeout_ms(member));
}

static void add_history(const struct member *member, struct join *join)
{
    const struct run_state *run = &member->latest.run_state;
    const struct coordinator_link *link = &member->link;

    join->rejoining = member->rejoining;
    if (member->rejoining)
        join->join_timeout_ms = member->joined.join.join_timeout_ms;
    join->history = (struct run_history){
        .run_instance_id = run->run_instance_id,
        .membership_id = run->membership_id,
        .attempt = run->attempt,
        .restarts = run->restarts,
        .term = run->term,
        .timeout_ms = run->timeout_ms,
        .standby = run->standby || may_be_replaced(member),
        .lost_ranks = run->standby && member->state.attempt == run->attempt,
        .attempt_ran = member->last_running_attempt == run->attempt,
        .placement = run->placement,
        .coordinator_node = link->coordinator_node,
        .silent_ms = member->now_ms - link->heard_ms,
        .coordinator_exited = link->coordinator_exited,
        .used_candidate = link->has_left_current,
        .coordinator_id = link->coordinator_id,
        .ballot = {&link->ballot.ballot, link->ballot.type == MESSAGE_BALLOT},
        .exited_id = link->exited_id,
        .ran_membership_id = link->ran_membership_id,
    };
    if (member->rejoining && !run->standby &&
        run->placement.gpu_share.decided) {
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
    link->peer_is_current = contact->candidate == CURRENT_COORDINATOR;
    link->peer_is_own = contact->runs_coordinator;
    link->peer_coordinates = contact->served.state == SERVES_COORDINATOR;
    set_text(&link->peer_id, failover_id_of(member, contact->candidate));
    link->has_run_state = false;
    link->unanswered_since_ms = NEVER;
    link->reply = (struct heartbeat){0};
    link->has_left_current |= !link->peer_is_current;
    set_text(&link->peer_node, contact->node);
    if (!member->rejoining) {
        link->under_daemon = contact->daemon;
        link->lease_from_ms = INT64_MIN / 2;
        member->state.prepared = -1;
    }
    member->state.listen_port = 0;
    message.join.dialed_address = contact->dialed_address;
    message.join.dialed_port = contact->dialed_port;
    message.join.listen_port = contact->listen_port;
    message.join.runs_coordinator = contact->runs_coordinator;
    message.join.under_daemon = link->under_daemon;
    message.join.join_timeout_ms = MAX(member->join_deadline_ms - now_ms, 0);
    if (member->rejoining || member_is_placed(member))
        add_history(member, &message.join);
    link->saw_daemon_exit &= !link->peer_is_current;
    member_send(member, &message);
    send_heartbeat(member);
    member_send_state(member);
}

void member_disconnected(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->link.connected = false;
}

/* The other launchers of our output have most likely seen the same. */
static void notify(struct member *member, bool warning, char *text)
{
    if (member->latest.run_state.print_role != PRINTS_NOTHING)
        member->effects.notice(
            (struct notice){text, warning, .shows_time = true},
            member->effects.arg);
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
    link->peer_coordinates = true;
    link->heard_substitute = link->under_daemon && !link->peer_is_current;
    if (!link->peer_is_current && !link->under_daemon) {
        link->peer_is_current = true;
        member->transport.make_current(member->transport.arg);
    }
    if (link->peer_is_current) {
        link->has_left_current = link->coordinator_exited = false;
        link->exited_candidates = 0;
        if (!streq(link->coordinator_node, link->peer_node))
            set_text(&link->coordinator_node, link->peer_node);
    }
}

void link_handle_ballot(struct member *member, const struct ballot *ballot)
{
    struct coordinator_link *link = &member->link;
    const struct ballot *kept = &link->ballot.ballot;
    bool has_new_list = ballot->current.number != kept->current.number ||
                        ballot->current.size == 0;

    member->rejoining |= member_is_placed(member);
    message_replace(&link->ballot,
                    &(struct message){MESSAGE_BALLOT, .ballot = *ballot});
    if (ballot->coordinator_id) {
        note_coordinator_heard(member);
        set_text(&link->coordinator_id, ballot->coordinator_id);
        set_text(&link->peer_id, ballot->coordinator_id);
    }
    if (has_new_list) {
        link->exited_candidates = 0;
        member->transport.cancel_dials(member->transport.arg);
    }
    if (ballot->round)
        member_send(member,
                    &(struct message){MESSAGE_BALLOT,
                                      .ballot = {.round = ballot->round,
                                                 .term = ballot->term}});
}

int64_t link_lease_left_ms(const struct member *member)
{
    if (!member->tolerates_node_loss)
        return NEVER;
    return member->link.lease_from_ms + link_timeout_ms(member) +
           LEASE_SLACK_MS - member->now_ms;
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

    if (!link->peer_is_current || !link->heard_substitute ||
        member->now_ms < link->heard_ms + failover_redial_after_ms(member))
        return;
    link->heard_substitute = link->connected = false;
    link->backoff_until_ms = member->now_ms + REFUSAL_BACKOFF_MS;
    member->transport.redial(member->transport.arg);
}

void link_handle_heartbeat_reply(struct member *member,
                                 const struct heartbeat *reply)
{
    struct coordinator_link *link = &member->link;
    bool first = !link->reply.has_heard;

    link->unanswered_since_ms = NEVER;
    if (reply->resigned)
        link->heard_ms =
            MIN(link->heard_ms,
                member->now_ms - fenced_after_ms(link_timeout_ms(member)));
    if (reply->provisional) {
        link->peer_coordinates = false;
        link->has_left_current |= failover_has_election(member);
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
    if (run->phase == PHASE_RUNNING && link->under_daemon && !run->standby)
        set_text(&link->ran_membership_id, run->membership_id);
    if (run->phase == PHASE_RUNNING && link->peer_is_current &&
        link->under_daemon)
        message_replace(
            &link->substitutes,
            &(struct message){MESSAGE_RUN_STATE,
                              .run_state.substitutes = run->substitutes});
}

void link_handle_refusal(struct member *member, const struct refusal *refusal)
{
    struct coordinator_link *link = &member->link;
    char *message = xasprintf("refused by the coordinator on %s: %s",
                              link->peer_node, refusal->reason);

    if (member->last_running_attempt < 0 && refusal->permanent)
        member_give_up(member, CAUSE_REFUSED, message, member->now_ms);
    else if (link->peer_is_current && failover_candidate_count(member) > 0)
        link->backoff_until_ms = member->now_ms + REFUSAL_BACKOFF_MS;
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
    return failover_has_election(member) && !failover_is_signalled(member);
}

/*
 * Whether the coordinator renewed our lease so lately that it cannot have given
 * up on us, nor have given a verdict without us, nor have been replaced.
 */
static bool was_in_touch(const struct member *member)
{
    const struct coordinator_link *link = &member->link;

    return member->now_ms + link->suspended_since_renewal_ms -
               link->lease_from_ms <
           MIN(member->joined.join.short_timeout_ms, SILENCE_WARNING_MS);
}

void member_candidate_exited(struct member *member, int index, int64_t now_ms)
{
    struct coordinator_link *link = &member->link;

    member->now_ms = now_ms;
    if (link->under_daemon) {
        link->saw_daemon_exit |=
            index == CURRENT_COORDINATOR && was_in_touch(member);
        return;
    }
    link->exited_candidates |= 1U << index;
    if (index != CURRENT_COORDINATOR)
        return;
    if (!link->coordinator_exited && !link->has_left_current &&
        link->ballot.ballot.current.role.votes && was_in_touch(member))
        set_text(&link->exited_id, link->coordinator_id);
    link->coordinator_exited = true;
    if (!may_be_taken_over(member))
        lose_coordinator(member, LAUNCHER_EXITED);
}

static bool is_final(const struct member *member, const struct cause *cause)
{
    return cause->final &&
           !(cause->node_is_unfit && member->tolerates_node_loss);
}

static bool may_restart(const struct member *member)
{
    const struct run_state *run = &member->latest.run_state;
    const struct member_state *state = &member->state;

    if (run->hold_ms > 0)
        return !failover_is_signalled(member);
    return (member->tolerates_node_loss || run->restarts < run->max_restarts) &&
           !state->cannot_restart && !failover_is_signalled(member) &&
           !is_final(member, &state->failure) && !run->cause.final;
}

/* Whether the run may yet form again, however long the coordinator is away. */
static bool waits_for_join_timeout(const struct member *member)
{
    if (!member->tolerates_node_loss || !may_restart(member))
        return false;
    if (member->link.under_daemon)
        return true;
    /*
     * Nobody can take over from a coordinator that never got to start the run.
     */
    if (member->link.ballot.ballot.current.size == 0)
        return !member->link.coordinator_exited;
    return !failover_is_hopeless(member);
}

/* When we count the coordinator as lost, and end the run on this node. */
static int64_t give_up_deadline_ms(const struct member *member)
{
    const struct coordinator_link *link = &member->link;
    int64_t wait_ms = link_timeout_ms(member);

    /* If no attempt can follow this stop, a long wait would save nothing. */
    if (member->state.stopping && !may_restart(member) &&
        (member->state.signal ||
         member->state.attempt >= member->latest.run_state.attempt))
        wait_ms = MIN(wait_ms, SILENCE_WARNING_MS);
    if (waits_for_join_timeout(member))
        wait_ms = fenced_after_ms(wait_ms) +
                  MAX(member->joined.join.join_timeout_ms, TAKEOVER_TIMEOUT_MS);
    else if (may_be_taken_over(member))
        wait_ms = fenced_after_ms(wait_ms) + TAKEOVER_TIMEOUT_MS;
    else
        wait_ms +=
            member->tolerates_node_loss ? LEASE_SLACK_MS : interval_ms(member);
    return link->heard_ms + wait_ms;
}

static bool holds_lease(const struct member *member)
{
    return member->tolerates_node_loss && !member->state.all_processes_gone &&
           !member->killed;
}

void link_expire_lease(struct member *member)
{
    char *message =
        member->link.peer_is_own && member->link.peer_is_current
            ? xasprintf("%s has lost contact with most of the run",
                        member->joined.join.node)
            : describe_loss(
                  member, "this node, or most of the run, no longer hears it");
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, member->link.coordinator_node, message,
                     member->link.lease_from_ms);
    cause.final = false;
    if (!member->state.stopping && waits_for_join_timeout(member))
        notify(member, true,
               xasprintf(
                   "%s; the workers on %s are killed, and it waits for the "
                   "run to form again, for up to %s (--join-timeout)",
                   message, member->joined.join.node,
                   duration_label(member->joined.join.join_timeout_ms).text));
    member_fence(member, &cause);
    free(message);
}

static bool should_warn(const struct member *member)
{
    return !member->link.silence_warned && !member->killed &&
           link_timeout_ms(member) > SILENCE_WARNING_MS;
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
                         duration_label(link_timeout_ms(member)).text));
    }
}

void link_tick(struct member *member)
{
    struct coordinator_link *link = &member->link;

    if (holds_lease(member) && link_lease_left_ms(member) <= 0)
        link_expire_lease(member);
    if (member->now_ms >= link->heartbeat_deadline_ms) {
        link->heartbeat_deadline_ms = member->now_ms + interval_ms(member);
        if (link->connected &&
            member->now_ms - failover_redial_after_ms(member) >=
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
