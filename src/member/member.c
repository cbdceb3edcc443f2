#include "src/member/member_internal.h"

#include <signal.h>
#include <stdlib.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* The coordinator's own deadline comes first, since it knows more. */
#define MARGIN_MS 1000

struct member *member_create(const struct join *join, struct member_link link,
                             struct member_effects effects, int64_t now_ms)
{
    struct member *member = xcalloc(1, sizeof(*member));

    member->link = link;
    member->effects = effects;
    message_copy(&member->joined,
                 &(struct message){.type = MESSAGE_JOIN, .join = *join});
    member->flexible = join_is_flexible(join);
    member->report = (struct report){
        .attempt = -1, .prepared = -1, .idle = true, .stopped = true};
    member->confirmed = member->store_attempt = -1;
    member->now_ms = member->tether.heard_ms = member->tether.beat_due_ms =
        now_ms;
    member->tether.home_shunned_ms = now_ms;
    member->join_due_ms = now_ms + join->join_timeout_ms;
    member->collateral_due_ms = member->impatience_due_ms = NEVER;
    return member;
}

void member_destroy(struct member *member)
{
    message_clear(&member->joined);
    message_clear(&member->ordered);
    cause_clear(&member->report.failure);
    cause_clear(&member->loss);
    tether_clear(&member->tether);
    free(member);
}

bool member_is_placed(const struct member *member)
{
    return member->ordered.type == MESSAGE_ORDER;
}

int64_t member_join_due(const struct member *member)
{
    return member->join_due_ms;
}

/* Whether the coordinator has nothing more to say to it. */
bool member_is_decided(const struct member *member)
{
    return member->ordered.order.phase == PHASE_OVER ||
           member->loss.kind != CAUSE_NONE;
}

void member_send(struct member *member, const struct message *message)
{
    if (member->tether.connected)
        member->link.send(message, member->link.arg);
}

void member_send_report(struct member *member)
{
    struct message message = {.type = MESSAGE_REPORT, .report = member->report};
    struct cause *failure = &message.report.failure;

    failure->at_ms =
        failure->kind == CAUSE_NONE ? 0 : failure->at_ms - member->now_ms;
    member_send(member, &message);
}

static void stop_workers(struct member *member, int signal,
                         enum stop_reason reason, const struct cause *cause)
{
    member->collateral_due_ms = NEVER;
    if (member->report.stopping || member->report.stopped)
        return;
    member->report.stopping = true;
    member->effects.stop(signal, reason, cause, member->effects.arg);
}

static void kill_workers(struct member *member)
{
    if (!member->report.stopped && !member->killed)
        member->effects.kill(member->effects.arg);
    member->killed = true;
}

/* No grace, since the others may be about to start without us. */
void member_fence(struct member *member, const struct cause *cause)
{
    if (!member->report.idle && !member->report.stopping)
        cause_keep_better(&member->report.failure, cause);
    stop_workers(member, SIGKILL, STOP_FAILURE, cause);
    kill_workers(member);
    member_send_report(member);
}

/* Without the coordinator, the verdict rests on what this node has seen. */
static void finish_alone(struct member *member)
{
    struct order verdict = member->ordered.order;

    if (!member->report.signal || !member_is_placed(member))
        cause_keep_better(&member->report.failure, &member->loss);
    verdict.phase = PHASE_OVER;
    verdict.cause = member->report.failure;
    verdict.signal = member->report.signal;
    verdict.signal_node = member->joined.join.node;
    verdict.stopped_workers = member->report.stopped_workers;
    member->effects.finish(&verdict, member->effects.arg);
}

/* After a success, what the workers left running is not stopped. */
static void consider_finishing(struct member *member)
{
    const struct order *order = &member->ordered.order;
    bool over = order->phase == PHASE_OVER;
    bool succeeded = over && !order->signal && !order->dismissed &&
                     !order->standby && order->cause.kind == CAUSE_NONE;

    if (member->report.finished || !member_is_decided(member))
        return;
    if (!succeeded && !member->report.stopped) {
        stop_workers(member, SIGTERM, STOP_FAILURE,
                     over ? &order->cause : &member->loss);
        return;
    }
    member->report.finished = true;
    member_send_report(member);
    member->tether.connected = false;
    if (over && !order->dismissed)
        member->effects.finish(order, member->effects.arg);
    else
        finish_alone(member);
}

void member_go_on_alone(struct member *member, const struct cause *cause)
{
    if (!member_is_decided(member))
        cause_keep_better(&member->loss, cause);
    consider_finishing(member);
}

void member_give_up(struct member *member, enum cause_kind kind,
                    const char *message, int64_t now_ms)
{
    struct cause cause =
        cause_of_run(kind, member->joined.join.node, message, now_ms);

    member->now_ms = now_ms;
    member_go_on_alone(member, &cause);
}

static void lose_patience(struct member *member)
{
    member->impatience_due_ms = MIN(member->impatience_due_ms,
                                    member->now_ms + IMPATIENCE_MS + MARGIN_MS);
    kill_workers(member);
}

void member_signalled(struct member *member, int signal, int64_t now_ms)
{
    struct report *report = &member->report;

    member->now_ms = now_ms;
    if (report->finished)
        return;
    if (report->signal && signal == SIGINT) {
        report->impatient = true;
        lose_patience(member);
    }
    if (!report->signal)
        report->signal = signal;
    stop_workers(member, signal, STOP_OWN_SIGNAL, &report->failure);
    member_send_report(member);
    if (!member_is_placed(member)) {
        struct cause cause = cause_of_early_stop(member->joined.join.node,
                                                 signal, member->now_ms);

        member_go_on_alone(member, &cause);
    } else if (member->tether.coordinator_exited && !member->tether.connected) {
        member_coordinator_exited(member, now_ms);
    }
    member_catch_up(member);
}

void member_checkpoint_due(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->report.checkpoint_due = true;
    member_send_report(member);
}

/* The others may have gone on while this process was stopped. */
static int64_t sure_lease_left(const struct member *member)
{
    return tether_lease_left(member) - member->tether.unseen_ms;
}

static void begin_attempt(struct member *member, const struct order *order,
                          bool runs)
{
    struct report *report = &member->report;
    int signal = report->signal ? report->signal : order->signal;

    cause_clear(&report->failure);
    report->attempt = order->attempt;
    report->idle = report->stopped = report->stopping = !runs;
    report->stopped_workers = 0;
    member->killed = false;
    if (runs) {
        member->effects.start(order, member->effects.arg);
        if (member->flexible)
            member->effects.lease(sure_lease_left(member), member->effects.arg);
    } else if (signal) {
        struct cause cause = cause_of_early_stop(member->joined.join.node,
                                                 signal, member->now_ms);

        cause_keep_better(&report->failure, &cause);
    }
}

/*
 * Begins the ordered attempt once the old workers are gone and a lease is had.
 */
void member_catch_up(struct member *member)
{
    const struct order *order = &member->ordered.order;
    const struct report *report = &member->report;
    bool runs =
        order->phase == PHASE_RUNNING && !report->signal && !order->signal;

    if (member_is_decided(member) || order->standby ||
        order->phase < PHASE_RUNNING || order->attempt <= report->attempt ||
        !report->stopped || (runs && sure_lease_left(member) <= LEASE_SLACK_MS))
        return;
    begin_attempt(member, order, runs);
    member_send_report(member);
}

static void prepare(struct member *member, const struct order *order)
{
    struct report *report = &member->report;

    report->prepared = order->attempt;
    if (order->standby || order->placement.index != 0 ||
        member->store_attempt == order->attempt)
        return;

    struct ports ports = member->effects.prepare(order, member->effects.arg);
    member->store_attempt = order->attempt;
    report->store_port = ports.store;
    report->door_port = ports.door;
}

static void announce_standby(struct member *member)
{
    char *text = xasprintf("%s stands by until the run needs it",
                           member->joined.join.node);

    member->effects.notice(text, false, member->effects.arg);
    free(text);
}

void order_keep(struct message *kept, struct message message)
{
    struct message last = *kept;

    if (message.order.same_placement)
        message.order.placement = last.order.placement;
    if (message.order.same_cause)
        message.order.cause = last.order.cause;
    message_copy(kept, &message);
    message_clear(&last);
}

static void obey(struct member *member, const struct message *message)
{
    const struct order *order = &member->ordered.order;
    struct report *report = &member->report;
    bool was_standing_by = order->standby;
    /* Until its first order, a coordinator takes no notice of reports. */
    bool must_answer =
        !member->tether.ordered || message->order.phase == PHASE_PREPARING;

    order_keep(&member->ordered, *message);
    member->veteran |= order->attempt > 0 || order->phase > PHASE_PREPARING;
    tether_take_order(member, order);
    /* A coordinator that takes over learns it from any member that knows. */
    report->checkpoint_due |= order->checkpoint_due;
    /* Workers of an attempt that the run has left behind. */
    if (!report->stopped &&
        (order->standby ||
         (member->flexible && order->attempt > report->attempt)))
        member_fence(member, &order->cause);
    if (order->phase == PHASE_OVER) {
        consider_finishing(member);
        return;
    }
    if (order->standby) {
        cause_clear(&report->failure);
        if (!was_standing_by && member->joined.join.task == 0)
            announce_standby(member);
    }
    if (order->phase == PHASE_PREPARING)
        prepare(member, order);
    if (order->phase == PHASE_RUNNING)
        member->confirmed = order->attempt;
    if (order->phase == PHASE_STOPPING || order->attempt > report->attempt)
        stop_workers(member, order->signal ? order->signal : SIGTERM,
                     order->signal || order->goodbye ? STOP_PEER_SIGNAL
                                                     : STOP_FAILURE,
                     &order->cause);
    if (order->impatient)
        lose_patience(member);
    member_catch_up(member);
    if (must_answer)
        member_send_report(member);
}

void member_receive(struct member *member, const struct message *message,
                    int64_t now_ms)
{
    member->now_ms = now_ms;
    if (member_is_decided(member))
        return;
    if (message->type == MESSAGE_REFUSE)
        tether_take_refusal(member, &message->remark);
    else if (message->type == MESSAGE_BEAT)
        tether_take_echo(member, &message->beat);
    else if (message->type == MESSAGE_NOTICE)
        member->effects.notice(message->remark.text, message->remark.serious,
                               member->effects.arg);
    else if (message->type == MESSAGE_ALLOW)
        member->effects.allow(message->remark.text, member->effects.arg);
    else if (message->type == MESSAGE_ORDER)
        obey(member, message);
}

void member_worker_failed(struct member *member, const struct cause *failure,
                          int64_t now_ms)
{
    struct cause dated = *failure;

    member->now_ms = now_ms;
    /* The keeper has ended the lease, while this process was stopped. */
    if (member->flexible && !member->report.stopping &&
        failure->blame == BLAME_INDUCED && failure->signal == SIGKILL)
        tether_end_lease(member);
    dated.at_ms += now_ms;
    if (!cause_keep_better(&member->report.failure, &dated))
        return;
    if (failure->blame != BLAME_COLLATERAL)
        stop_workers(member, SIGTERM, STOP_FAILURE, failure);
    else if (!member->report.stopping && member->collateral_due_ms == NEVER)
        member->collateral_due_ms = now_ms + COLLATERAL_PATIENCE_MS + MARGIN_MS;
    member_send_report(member);
}

/* The attempt has failed, so how its workers exit changes nothing. */
static bool only_the_stop_is_awaited(const struct member *member)
{
    const struct order *order = &member->ordered.order;

    return order->phase == PHASE_STOPPING && member->report.stopping &&
           order->cause.kind != CAUSE_NONE && !order->signal &&
           !member->report.signal;
}

void member_workers_exited(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->report.idle = true;
    if (!only_the_stop_is_awaited(member))
        member_send_report(member);
}

void member_workers_stopped(struct member *member, int count, bool clean,
                            int64_t now_ms)
{
    member->now_ms = now_ms;
    member->report.idle = member->report.stopped = true;
    member->report.stopped_workers = count;
    member->report.spent |= !clean;
    member_send_report(member);
    member_catch_up(member);
    consider_finishing(member);
}

void member_tick(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    if (member->report.finished)
        return;
    if (now_ms >= member->collateral_due_ms)
        stop_workers(member, SIGTERM, STOP_FAILURE, &member->report.failure);
    tether_tick(member);
}

int64_t member_due(const struct member *member)
{
    if (member->report.finished)
        return NEVER;

    int64_t due_ms = tether_due(member);
    return MIN(due_ms, member->collateral_due_ms);
}
