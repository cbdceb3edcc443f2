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

#define SUCCESSOR_WORDS 3
/* TCP backs off for minutes, so a link that stays mute is replaced. */
#define MUTE_MAX_MS 10000
/* For a successor to take office once the old leases have ended. */
#define TAKEOVER_PATIENCE_MS 3000
/* A daemon that has refused us is not worth leaving its stand-in for. */
#define SHUN_MS 5000

void tether_clear(struct tether *tether)
{
    free(tether->coordinator_node);
    free(tether->peer_node);
    strv_clear(&tether->successors);
}

static int64_t timeout_ms(const struct member *member)
{
    int64_t of_attempt = member->ordered.order.timeout_ms;

    return of_attempt ? of_attempt : member->joined.join.short_timeout_ms;
}

static int64_t interval_ms(const struct member *member)
{
    const struct join *join = &member->joined.join;
    int64_t members = member_is_placed(member)
                          ? member->ordered.order.placement.members
                          : (int64_t)join->min_nodes * join->tasks;

    return heartbeat_interval_ms(timeout_ms(member), member->flexible, members);
}

static int64_t mute_limit_ms(const struct member *member)
{
    return MIN(timeout_ms(member) / 3, MUTE_MAX_MS);
}

static int successor_count(const struct member *member)
{
    return (int)MIN(member->tether.successors.count / SUCCESSOR_WORDS,
                    MAX_SUCCESSORS);
}

struct route member_route(const struct member *member, int index)
{
    char *const *words =
        member->tether.successors.items + (index - 1) * SUCCESSOR_WORDS;
    struct route route = {.address = words[1],
                          .own = text_equal(words[0], member->joined.join.id)};

    parse_int(words[2], 0, UINT16_MAX, &route.port);
    return route;
}

static int64_t seeking_from_ms(const struct member *member)
{
    const struct tether *tether = &member->tether;

    if (tether->coordinator_exited || tether->route != ROUTE_HOME)
        return INT64_MIN;
    return tether->heard_ms + mute_limit_ms(member);
}

/* A successor would not know that a signal has ended the run. */
static bool is_bound(const struct member *member)
{
    return member->report.signal || member->ordered.order.signal;
}

bool member_wants_route(const struct member *member, int index)
{
    const struct tether *tether = &member->tether;

    if (member_is_decided(member) ||
        (tether->connected && index >= tether->route))
        return false;
    /* A goodbye hands its vote to one coordinator only. */
    if (is_bound(member) && !tether->under_daemon)
        return index == tether->route &&
               (index != ROUTE_HOME || !tether->coordinator_exited);
    if (index == ROUTE_HOME)
        return !tether->coordinator_exited &&
               member->now_ms >= tether->home_shunned_ms;
    if (index > successor_count(member) ||
        member->now_ms < seeking_from_ms(member))
        return false;
    for (int better = 1; better < index; better++)
        if (member_route(member, better).own)
            return false;
    return true;
}

static void send_beat(struct member *member)
{
    struct tether *tether = &member->tether;
    struct beat beat = tether->echo;

    beat.member_ms = member->now_ms + tether->lost_ms;
    tether->asked_ms = MIN(tether->asked_ms, member->now_ms);
    member_send(member, &(struct message){.type = MESSAGE_BEAT, .beat = beat});
}

/* A daemon can go on without an attempt's only node, and then forget it. */
static bool may_be_replaced(const struct member *member)
{
    const struct tether *tether = &member->tether;

    return member->flexible && tether->under_daemon &&
           member->ordered.order.placement.group_world_size == 1 &&
           member->now_ms - tether->heard_ms + tether->unseen_ms >=
               fenced_after_ms(timeout_ms(member));
}

static void add_history(const struct member *member, struct join *join)
{
    const struct order *order = &member->ordered.order;
    const struct tether *tether = &member->tether;

    join->veteran = true;
    join->join_timeout_ms = member->joined.join.join_timeout_ms;
    join->lineage = order->lineage;
    join->epoch = order->epoch;
    join->attempt = order->attempt;
    join->restarts = order->restarts;
    join->timeout_ms = order->timeout_ms;
    join->standby = order->standby || may_be_replaced(member);
    join->placement = order->placement;
    if (!order->standby && order->placement.own_gpus) {
        join->workers = order->placement.workers;
        join->gpus.own_gpus = order->placement.own_gpus;
    }
    join->confirmed = member->confirmed == order->attempt;
    join->silent_ms = member->now_ms - tether->heard_ms;
    join->coordinator_node = tether->coordinator_node;
    join->coordinator_exited = tether->coordinator_exited;
    join->strayed = tether->strayed;
}

void member_connected(struct member *member, const struct contact *contact,
                      int64_t now_ms)
{
    struct tether *tether = &member->tether;
    struct message message = member->joined;

    member->now_ms = now_ms;
    tether->connected = true;
    tether->route = contact->route;
    tether->ordered = false;
    tether->asked_ms = NEVER;
    tether->echo = (struct beat){0};
    tether->strayed |= contact->route != ROUTE_HOME;
    free(tether->peer_node);
    tether->peer_node = xstrdup(contact->node);
    if (!member->veteran) {
        tether->under_daemon = contact->daemon;
        tether->lease_from_ms = INT64_MIN / 2;
        member->report.prepared = -1;
    }
    member->report.door_port = contact->door_port;
    message.join.dialled = contact->dialled;
    message.join.dialled_port = contact->dialled_port;
    message.join.door_port = contact->door_port;
    message.join.hosts = contact->hosts;
    message.join.reads_same = true;
    message.join.under_daemon = tether->under_daemon;
    message.join.join_timeout_ms = MAX(member->join_due_ms - now_ms, 0);
    if (member->veteran)
        add_history(member, &message.join);
    member_send(member, &message);
    send_beat(member);
    member_send_report(member);
}

void member_disconnected(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->tether.connected = false;
}

static void announce(struct member *member, bool warning, char *text)
{
    member->effects.notice(text, warning, member->effects.arg);
    free(text);
}

/* A successor in office is home from now on. A stand-in never is. */
static void hear_coordinator(struct member *member)
{
    struct tether *tether = &member->tether;

    tether->heard_ms = member->now_ms;
    if (tether->warned)
        announce(member, false, xstrdup("the coordinator answers again"));
    tether->warned = false;
    tether->heard_stand_in =
        tether->under_daemon && tether->route != ROUTE_HOME;
    if (tether->route != ROUTE_HOME && !tether->under_daemon) {
        tether->route = ROUTE_HOME;
        member->link.adopt(member->link.arg);
    }
    if (tether->route == ROUTE_HOME) {
        tether->strayed = tether->coordinator_exited = false;
        if (!text_equal(tether->coordinator_node, tether->peer_node)) {
            free(tether->coordinator_node);
            tether->coordinator_node = xstrdup(tether->peer_node);
        }
    }
}

int64_t tether_lease_left(const struct member *member)
{
    if (!member->flexible)
        return NEVER;
    return member->tether.lease_from_ms + timeout_ms(member) + LEASE_SLACK_MS -
           member->now_ms;
}

void member_stood_still(struct member *member, int64_t lost_ms)
{
    member->tether.lost_ms += lost_ms;
    member->tether.unseen_ms += lost_ms;
}

static void renew_lease(struct member *member, const struct beat *echo)
{
    struct tether *tether = &member->tether;
    int64_t from_ms = MIN(echo->member_ms - tether->lost_ms, member->now_ms) -
                      echo->quorum_age_ms;

    if (from_ms <= tether->lease_from_ms)
        return;
    tether->lease_from_ms = from_ms;
    tether->unseen_ms = 0;
    if (!member->report.stopped)
        member->effects.lease(tether_lease_left(member), member->effects.arg);
}

/*
 * A daemon that waits for the others may wait in vain: they may not reach it.
 */
static void consider_going_back(struct member *member)
{
    struct tether *tether = &member->tether;

    if (tether->route != ROUTE_HOME || !tether->heard_stand_in ||
        member->now_ms < seeking_from_ms(member))
        return;
    tether->heard_stand_in = tether->connected = false;
    tether->home_shunned_ms = member->now_ms + SHUN_MS;
    member->link.redial(member->link.arg);
}

void tether_take_echo(struct member *member, const struct beat *echo)
{
    struct tether *tether = &member->tether;
    bool first = !tether->echo.has_heard;

    tether->asked_ms = NEVER;
    if (echo->provisional) {
        consider_going_back(member);
        return;
    }
    hear_coordinator(member);
    tether->echo = (struct beat){.coordinator_ms = echo->coordinator_ms,
                                 .has_heard = true};
    if (!member->flexible)
        return;
    renew_lease(member, echo);
    /* The others' leases may be waiting for our part of the quorum. */
    if (first)
        send_beat(member);
    member_catch_up(member);
}

void tether_take_order(struct member *member, const struct order *order)
{
    struct tether *tether = &member->tether;

    hear_coordinator(member);
    tether->ordered = true;
    if (order->phase == PHASE_RUNNING && tether->route == ROUTE_HOME) {
        strv_clear(&tether->successors);
        strv_split(&tether->successors,
                   order->successors ? order->successors : "", " ");
    }
}

void tether_take_refusal(struct member *member, const struct remark *refusal)
{
    struct tether *tether = &member->tether;
    char *message = xasprintf("refused by the coordinator on %s: %s",
                              tether->peer_node, refusal->text);

    if (member->confirmed < 0 && refusal->serious)
        member_give_up(member, CAUSE_REFUSED, message, member->now_ms);
    else if (tether->route == ROUTE_HOME && successor_count(member) > 0)
        tether->home_shunned_ms = member->now_ms + SHUN_MS;
    free(message);
}

static char *describe_loss(const struct member *member, const char *reason)
{
    return xasprintf("lost the coordinator on %s: %s",
                     member->tether.coordinator_node, reason);
}

static void lose_coordinator(struct member *member, const char *reason)
{
    char *message = describe_loss(member, reason);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, member->tether.coordinator_node, message,
                     member->tether.heard_ms);

    member_go_on_alone(member, &cause);
    free(message);
}

static bool may_be_taken_over(const struct member *member)
{
    return !member->tether.under_daemon && successor_count(member) > 0 &&
           !is_bound(member);
}

void member_coordinator_exited(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->tether.coordinator_exited = true;
    if (!may_be_taken_over(member))
        lose_coordinator(member, LAUNCHER_EXITED);
}

static bool may_restart(const struct member *member)
{
    const struct order *order = &member->ordered.order;
    const struct report *report = &member->report;

    return (member->flexible || order->restarts < order->max_restarts) &&
           !report->spent && !report->signal && !report->failure.final &&
           !order->signal && !order->cause.final;
}

static int64_t giving_up_ms(const struct member *member)
{
    int64_t patience_ms = timeout_ms(member);

    /* Once its workers are stopping for good, a long wait saves nothing. */
    if (member->report.stopping && !may_restart(member) &&
        (member->report.signal ||
         member->report.attempt >= member->ordered.order.attempt))
        patience_ms = MIN(patience_ms, QUIET_MS);
    if (may_be_taken_over(member))
        patience_ms = fenced_after_ms(patience_ms) + TAKEOVER_PATIENCE_MS;
    else
        patience_ms += member->flexible ? LEASE_SLACK_MS : interval_ms(member);
    return member->tether.heard_ms + patience_ms;
}

static bool holds_lease(const struct member *member)
{
    return member->flexible && !member->report.stopped && !member->killed;
}

void tether_end_lease(struct member *member)
{
    char *message = describe_loss(
        member, "this node, or most of the run, no longer hears it");
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, member->tether.coordinator_node, message,
                     member->tether.lease_from_ms);
    cause.final = false;
    member_fence(member, &cause);
    free(message);
}

static bool should_warn(const struct member *member)
{
    return !member->tether.warned && timeout_ms(member) > QUIET_MS;
}

static void watch_coordinator(struct member *member)
{
    struct tether *tether = &member->tether;
    int64_t silent_ms = member->now_ms - tether->heard_ms;

    if (member->now_ms >= giving_up_ms(member)) {
        char *reason =
            tether->coordinator_exited
                ? xstrdup(LAUNCHER_EXITED)
                : xasprintf("silent for %s",
                            duration_label(silent_ms / 1000 * 1000).text);

        lose_coordinator(member, reason);
        free(reason);
    } else if (member->now_ms >= member->impatience_due_ms) {
        lose_coordinator(member, "no verdict came");
    } else if (silent_ms >= QUIET_MS && should_warn(member)) {
        tether->warned = true;
        announce(member, true,
                 xasprintf("the coordinator on %s has been silent for %s; the "
                           "workers run on until it is %s (--node-timeout)",
                           tether->coordinator_node,
                           duration_label(QUIET_MS).text,
                           duration_label(timeout_ms(member)).text));
    }
}

void tether_tick(struct member *member)
{
    struct tether *tether = &member->tether;

    if (holds_lease(member) && tether_lease_left(member) <= 0)
        tether_end_lease(member);
    if (member->now_ms >= tether->beat_due_ms) {
        tether->beat_due_ms = member->now_ms + interval_ms(member);
        if (tether->connected &&
            member->now_ms - mute_limit_ms(member) >= tether->asked_ms) {
            tether->connected = false;
            member->link.redial(member->link.arg);
        } else if (tether->connected) {
            send_beat(member);
        }
    }
    if (member_is_placed(member) && !member_is_decided(member))
        watch_coordinator(member);
}

int64_t tether_due(const struct member *member)
{
    const struct tether *tether = &member->tether;
    int64_t due_ms = tether->beat_due_ms;

    if (holds_lease(member))
        due_ms = MIN(due_ms, member->now_ms + tether_lease_left(member));
    if (!member_is_placed(member) || member_is_decided(member))
        return due_ms;
    if (should_warn(member))
        due_ms = MIN(due_ms, tether->heard_ms + QUIET_MS);
    due_ms = MIN(due_ms, giving_up_ms(member));
    return MIN(due_ms, member->impatience_due_ms);
}
