#include "rendezvous/member.h"

#include <signal.h>
#include <stdlib.h>

#include "rendezvous/timing.h"
#include "util/clock.h"
#include "util/parse.h"
#include "util/xalloc.h"

/* TCP backs off for minutes, so a link that stays mute is replaced. */
#define BEATS_BEFORE_REDIAL 2
/* The coordinator's own deadline comes first, since it knows more. */
#define MARGIN_MS 1000

struct member {
    struct member_link link;
    struct member_effects effects;
    struct message joined;
    struct message ordered; /* the latest order that gave ranks or a verdict */
    struct report report;   /* owns the texts of its failure */
    struct cause loss;      /* why it goes on without the coordinator */
    char *coordinator_node;
    int64_t now_ms;
    int64_t heard_ms;
    int64_t beat_due_ms; /* also set while it is not connected */
    int64_t join_due_ms;
    int64_t collateral_due_ms;
    int64_t impatience_due_ms;
    int unanswered_beats;
    bool connected;
    bool warned;
    bool stopping;
    bool finished;
};

struct member *member_create(const struct join *join, struct member_link link,
                             struct member_effects effects, int64_t now_ms)
{
    struct member *member = xcalloc(1, sizeof(*member));

    member->link = link;
    member->effects = effects;
    message_copy(&member->joined,
                 &(struct message){.type = MESSAGE_JOIN, .join = *join});
    member->report = (struct report){
        .attempt = -1, .prepared = -1, .idle = true, .stopped = true};
    member->now_ms = member->heard_ms = member->beat_due_ms = now_ms;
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
    free(member->coordinator_node);
    free(member);
}

bool member_is_placed(const struct member *member)
{
    return member->ordered.order.placement.members > 0;
}

int64_t member_join_due(const struct member *member)
{
    return member->join_due_ms;
}

/* Whether the coordinator has nothing more to say to it. */
static bool is_decided(const struct member *member)
{
    return member->ordered.order.phase == PHASE_OVER ||
           member->loss.kind != CAUSE_NONE;
}

static void send_message(struct member *member, const struct message *message)
{
    if (member->connected && !member->finished)
        member->link.send(message, member->link.arg);
}

static void send_report(struct member *member)
{
    struct message message = {.type = MESSAGE_REPORT, .report = member->report};
    struct cause *failure = &message.report.failure;

    failure->at_ms =
        failure->kind == CAUSE_NONE ? 0 : failure->at_ms - member->now_ms;
    send_message(member, &message);
}

static void stop_workers(struct member *member, int signal,
                         enum stop_reason reason, const struct cause *cause)
{
    member->collateral_due_ms = NEVER;
    if (member->stopping || member->report.stopped)
        return;
    member->stopping = true;
    member->effects.stop(signal, reason, cause, member->effects.arg);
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
    bool succeeded = order->phase == PHASE_OVER && !order->signal &&
                     order->cause.kind == CAUSE_NONE;

    if (member->finished || !is_decided(member))
        return;
    if (!succeeded && !member->report.stopped) {
        stop_workers(member, SIGTERM, STOP_FAILURE,
                     order->phase == PHASE_OVER ? &order->cause
                                                : &member->loss);
        return;
    }
    member->finished = true;
    if (order->phase == PHASE_OVER)
        member->effects.finish(order, member->effects.arg);
    else
        finish_alone(member);
}

static void go_on_alone(struct member *member, const struct cause *cause)
{
    if (!is_decided(member))
        cause_keep_better(&member->loss, cause);
    consider_finishing(member);
}

void member_give_up(struct member *member, enum cause_kind kind,
                    const char *message, int64_t now_ms)
{
    struct cause cause =
        cause_of_run(kind, member->joined.join.node, message, now_ms);

    member->now_ms = now_ms;
    go_on_alone(member, &cause);
}

static void lose_coordinator(struct member *member, const char *reason)
{
    char *message = xasprintf("lost the coordinator on %s: %s",
                              member->coordinator_node, reason);
    struct cause cause = cause_of_run(CAUSE_NODE_LOST, member->coordinator_node,
                                      message, member->heard_ms);

    go_on_alone(member, &cause);
    free(message);
}

void member_coordinator_exited(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    lose_coordinator(member, "its launcher has exited or was killed");
}

static void kill_workers(struct member *member)
{
    if (member->impatience_due_ms != NEVER)
        return;
    member->impatience_due_ms = member->now_ms + IMPATIENCE_MS + MARGIN_MS;
    if (!member->report.stopped)
        member->effects.kill(member->effects.arg);
}

void member_signalled(struct member *member, int signal, int64_t now_ms)
{
    struct report *report = &member->report;

    member->now_ms = now_ms;
    if (member->finished)
        return;
    if (report->signal && signal == SIGINT) {
        report->impatient = true;
        kill_workers(member);
    }
    if (!report->signal)
        report->signal = signal;
    stop_workers(member, signal, STOP_OWN_SIGNAL, &report->failure);
    send_report(member);
    if (!member_is_placed(member)) {
        struct cause cause = cause_of_early_stop(member->joined.join.node,
                                                 signal, member->now_ms);

        go_on_alone(member, &cause);
    }
}

static void begin_attempt(struct member *member, const struct order *order)
{
    struct report *report = &member->report;
    int signal = report->signal ? report->signal : order->signal;
    bool runs = order->phase == PHASE_RUNNING && !signal;

    cause_clear(&report->failure);
    report->attempt = order->attempt;
    report->idle = report->stopped = !runs;
    report->stopped_workers = 0;
    member->stopping = false;
    if (runs) {
        member->effects.start(order, member->effects.arg);
    } else if (signal) {
        struct cause cause = cause_of_early_stop(member->joined.join.node,
                                                 signal, member->now_ms);

        cause_keep_better(&report->failure, &cause);
    }
}

static void obey(struct member *member, const struct message *message)
{
    const struct order *order = &member->ordered.order;
    struct report *report = &member->report;

    message_clear(&member->ordered);
    message_copy(&member->ordered, message);
    if (order->phase == PHASE_OVER) {
        consider_finishing(member);
        return;
    }
    if (order->phase == PHASE_PREPARING && order->attempt > report->prepared) {
        struct ports ports =
            member->effects.prepare(order, member->effects.arg);

        report->prepared = order->attempt;
        report->store_port = ports.store;
        report->door_port = ports.door;
    }
    if (order->phase >= PHASE_RUNNING && order->attempt > report->attempt) {
        /* A rebuilt run may be an attempt ahead of a member that missed a stop.
         */
        if (!report->stopped) {
            stop_workers(member, SIGTERM, STOP_FAILURE, &order->cause);
            return;
        }
        begin_attempt(member, order);
    }
    if (order->phase == PHASE_STOPPING)
        stop_workers(member, order->signal ? order->signal : SIGTERM,
                     order->signal ? STOP_PEER_SIGNAL : STOP_FAILURE,
                     &order->cause);
    if (order->impatient)
        kill_workers(member);
    send_report(member);
}

static void take_refusal(struct member *member, const struct remark *refusal)
{
    char *message = xasprintf("refused by the coordinator on %s: %s",
                              member->coordinator_node, refusal->text);

    if (refusal->serious)
        member_give_up(member, CAUSE_REFUSED, message, member->now_ms);
    free(message);
}

static void announce(struct member *member, bool warning, char *text)
{
    member->effects.notice(text, warning, member->effects.arg);
    free(text);
}

void member_receive(struct member *member, const struct message *message,
                    int64_t now_ms)
{
    member->now_ms = now_ms;
    if (is_decided(member))
        return;
    if (message->type == MESSAGE_REFUSE) {
        take_refusal(member, &message->remark);
        return;
    }
    member->heard_ms = now_ms;
    member->unanswered_beats = 0;
    if (member->warned)
        announce(member, false, xstrdup("the coordinator answers again"));
    member->warned = false;
    if (message->type == MESSAGE_NOTICE)
        member->effects.notice(message->remark.text, message->remark.serious,
                               member->effects.arg);
    else if (message->type == MESSAGE_ALLOW)
        member->effects.allow(message->remark.text, member->effects.arg);
    else if (message->type == MESSAGE_ORDER)
        obey(member, message);
}

void member_connected(struct member *member, const struct contact *contact,
                      int64_t now_ms)
{
    struct message message = member->joined;
    const struct order *order = &member->ordered.order;

    member->now_ms = now_ms;
    member->connected = true;
    member->unanswered_beats = 0;
    member->report.door_port = contact->door_port;
    free(member->coordinator_node);
    member->coordinator_node = xstrdup(contact->node);
    message.join.dialled = contact->dialled;
    message.join.door_port = contact->door_port;
    message.join.hosts = contact->hosts;
    message.join.join_timeout_ms = MAX(member->join_due_ms - now_ms, 0);
    if (member->report.attempt >= 0) {
        message.join.attempt = member->report.attempt;
        message.join.store_port = order->store_port;
        message.join.placement = order->placement;
    }
    send_message(member, &message);
    send_report(member);
}

void member_disconnected(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->connected = false;
}

void member_worker_failed(struct member *member, const struct cause *failure,
                          int64_t now_ms)
{
    struct cause dated = *failure;

    member->now_ms = now_ms;
    dated.at_ms += now_ms;
    if (!cause_keep_better(&member->report.failure, &dated))
        return;
    if (failure->blame != BLAME_COLLATERAL)
        stop_workers(member, SIGTERM, STOP_FAILURE, failure);
    else if (!member->stopping && member->collateral_due_ms == NEVER)
        member->collateral_due_ms = now_ms + COLLATERAL_PATIENCE_MS + MARGIN_MS;
    send_report(member);
}

void member_workers_exited(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->report.idle = true;
    send_report(member);
}

void member_workers_stopped(struct member *member, int count, bool clean,
                            int64_t now_ms)
{
    const struct order *order = &member->ordered.order;

    member->now_ms = now_ms;
    member->report.idle = member->report.stopped = true;
    member->report.stopped_workers = count;
    member->report.spent |= !clean;
    if (!is_decided(member) && order->phase >= PHASE_RUNNING &&
        order->attempt > member->report.attempt)
        begin_attempt(member, order);
    send_report(member);
    consider_finishing(member);
}

static bool may_restart(const struct member *member)
{
    const struct order *order = &member->ordered.order;
    const struct report *report = &member->report;

    return report->attempt < order->max_restarts && !report->spent &&
           !report->signal && !report->failure.final && !order->signal &&
           !order->cause.final;
}

/* Once its workers are stopping for good, a long wait saves nothing. */
static int64_t patience_ms(const struct member *member)
{
    int64_t timeout_ms = member->joined.join.node_timeout_ms;

    return member->stopping && !may_restart(member) ? MIN(timeout_ms, QUIET_MS)
                                                    : timeout_ms;
}

static void watch_coordinator(struct member *member)
{
    int64_t silent_ms = member->now_ms - member->heard_ms;

    if (silent_ms >= patience_ms(member)) {
        char *reason = xasprintf("silent for %s",
                                 duration_label(patience_ms(member)).text);

        lose_coordinator(member, reason);
        free(reason);
    } else if (member->now_ms >= member->impatience_due_ms) {
        lose_coordinator(member, "no verdict came");
    } else if (silent_ms >= QUIET_MS && !member->warned) {
        member->warned = true;
        announce(member, true,
                 xasprintf("the coordinator on %s has been silent for %s; the "
                           "workers run on until it is %s (--node-timeout)",
                           member->coordinator_node,
                           duration_label(QUIET_MS).text,
                           duration_label(patience_ms(member)).text));
    }
}

static void beat(struct member *member)
{
    member->beat_due_ms =
        member->now_ms +
        heartbeat_interval_ms(member->joined.join.node_timeout_ms);
    if (!member->connected)
        return;
    if (member->unanswered_beats++ < BEATS_BEFORE_REDIAL) {
        send_message(member, &(struct message){.type = MESSAGE_BEAT});
        return;
    }
    member->connected = false;
    member->link.redial(member->link.arg);
}

void member_tick(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    if (member->finished)
        return;
    if (now_ms >= member->collateral_due_ms)
        stop_workers(member, SIGTERM, STOP_FAILURE, &member->report.failure);
    if (now_ms >= member->beat_due_ms)
        beat(member);
    if (member_is_placed(member) && !is_decided(member))
        watch_coordinator(member);
}

int64_t member_due(const struct member *member)
{
    int64_t due_ms = MIN(member->beat_due_ms, member->collateral_due_ms);

    if (member->finished)
        return NEVER;
    if (!member_is_placed(member) || is_decided(member))
        return due_ms;
    if (!member->warned)
        due_ms = MIN(due_ms, member->heard_ms + QUIET_MS);
    due_ms = MIN(due_ms, member->heard_ms + patience_ms(member));
    return MIN(due_ms, member->impatience_due_ms);
}
