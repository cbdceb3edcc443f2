/*
 * Starts and stops this launcher's workers as the run's state asks, and tells
 * the coordinator what they do.
 *
 * The rule is that workers of two attempts never run here at once. For example,
 * a member that was cut off may return to find the run at a later attempt. It
 * then kills its old workers, and begins the new attempt only when all their
 * processes are gone.
 */
#include "src/member/member_internal.h"

#include <signal.h>
#include <stdlib.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* Our deadlines come this long after the coordinator's, which knows more. */
#define COORDINATOR_HEAD_START_MS 1000
#define READY_RETRY_MS 100

struct member *member_create(const struct join *join,
                             struct member_transport transport,
                             struct member_effects effects, int64_t now_ms)
{
    struct member *member = xcalloc(1, sizeof(*member));

    member->transport = transport;
    member->effects = effects;
    message_copy(&member->joined,
                 &(struct message){.type = MESSAGE_JOIN, .join = *join});
    member->tolerates_node_loss = join_tolerates_node_loss(join);
    member->state = (struct member_state){.attempt = -1,
                                          .prepared = -1,
                                          .workers_exited = true,
                                          .all_processes_gone = true};
    member->last_running_attempt = member->store_attempt = -1;
    member->now_ms = member->link.heard_ms =
        member->link.heartbeat_deadline_ms = now_ms;
    member->link.backoff_until_ms = now_ms;
    member->join_deadline_ms = now_ms + join->join_timeout_ms;
    member->failure_deadline_ms = member->force_quit_deadline_ms = NEVER;
    member->ready_retry_ms = member->delayed_stop_ms = NEVER;
    return member;
}

void member_destroy(struct member *member)
{
    message_clear(&member->joined);
    message_clear(&member->latest);
    cause_clear(&member->state.failure);
    node_health_clear(&member->state.health);
    cause_clear(&member->loss);
    link_clear(&member->link);
    free(member);
}

bool member_is_placed(const struct member *member)
{
    return member->latest.type == MESSAGE_RUN_STATE;
}

int64_t member_join_deadline(const struct member *member)
{
    return member->join_deadline_ms;
}

/* Whether the run is over for us, by the coordinator's word or without it. */
bool member_has_verdict(const struct member *member)
{
    return member->latest.run_state.phase == PHASE_OVER ||
           member->loss.kind != CAUSE_NONE;
}

void member_send(struct member *member, const struct message *message)
{
    if (member->link.connected)
        member->transport.send(message, member->transport.arg);
}

/*
 * Whether we have prepared an attempt whose workers we could not start now. We
 * then keep that from the coordinator, so that no other node starts without us.
 */
static bool must_delay_ready(struct member *member)
{
    const struct member_state *state = &member->state;
    bool must_delay =
        state->prepared > state->attempt && !state->signal &&
        !state->finished && member->link.connected &&
        !member->transport.may_start(state->prepared, member->transport.arg);

    member->ready_retry_ms =
        must_delay ? member->now_ms + READY_RETRY_MS : NEVER;
    return must_delay;
}

void member_send_state(struct member *member)
{
    struct message message = {.type = MESSAGE_MEMBER_STATE,
                              .member_state = member->state};
    struct cause *failure = &message.member_state.failure;

    failure->age_ms =
        failure->kind == CAUSE_NONE ? 0 : member->now_ms - failure->at_ms;
    if (must_delay_ready(member))
        message.member_state.prepared = -1;
    member_send(member, &message);
}

static void stop_workers(struct member *member, int signal,
                         enum stop_reason reason, const struct cause *cause)
{
    member->failure_deadline_ms = member->delayed_stop_ms = NEVER;
    if (member->state.stopping || member->state.all_processes_gone)
        return;
    member->state.stopping = true;
    member->effects.stop(signal, reason, cause, member->effects.arg);
}

static void kill_workers(struct member *member)
{
    if (!member->state.all_processes_gone && !member->killed)
        member->effects.kill(member->effects.arg);
    member->killed = true;
}

/* Kills the workers at once, since the others may soon start without us. */
void member_fence(struct member *member, const struct cause *cause)
{
    if (!member->state.workers_exited && !member->state.stopping)
        cause_keep_better(&member->state.failure, cause);
    stop_workers(member, SIGKILL, STOP_FAILURE, cause);
    kill_workers(member);
    member_send_state(member);
}

/* Without the coordinator, the verdict rests on what this node has seen. */
static void finish_alone(struct member *member)
{
    struct run_state verdict = member->latest.run_state;

    if (!member->state.signal || !member_is_placed(member))
        cause_keep_better(&member->state.failure, &member->loss);
    verdict.phase = PHASE_OVER;
    verdict.made_alone = true;
    verdict.cause = member->state.failure;
    verdict.signal = member->state.signal;
    verdict.signal_node = member->joined.join.node;
    verdict.stopped_workers = member->state.stopped_workers;
    member->effects.finish(&verdict, member->effects.arg);
}

/* After a success, we leave alone any process that the workers left running. */
static void maybe_finish(struct member *member)
{
    const struct run_state *run = &member->latest.run_state;
    bool over = run->phase == PHASE_OVER;
    bool succeeded = over && !run->signal && !run->removed && !run->standby &&
                     run->cause.kind == CAUSE_NONE;

    if (member->state.finished || !member_has_verdict(member))
        return;
    if (!succeeded && !member->state.all_processes_gone) {
        stop_workers(member, SIGTERM, STOP_FAILURE,
                     over ? &run->cause : &member->loss);
        return;
    }
    member->state.finished = true;
    member_send_state(member);
    member->link.connected = false;
    if (over && !run->removed)
        member->effects.finish(run, member->effects.arg);
    else
        finish_alone(member);
}

void member_end_without_coordinator(struct member *member,
                                    const struct cause *cause)
{
    if (!member_has_verdict(member))
        cause_keep_better(&member->loss, cause);
    maybe_finish(member);
}

void member_give_up(struct member *member, enum cause_kind kind,
                    const char *message, int64_t now_ms)
{
    struct cause cause =
        cause_of_run(kind, member->joined.join.node, message, now_ms);

    member->now_ms = now_ms;
    member_end_without_coordinator(member, &cause);
}

static void force_quit(struct member *member)
{
    member->force_quit_deadline_ms =
        MIN(member->force_quit_deadline_ms,
            member->now_ms + FORCE_QUIT_TIMEOUT_MS + COORDINATOR_HEAD_START_MS);
    kill_workers(member);
}

void member_signalled(struct member *member, int signal, int64_t now_ms)
{
    struct member_state *state = &member->state;

    member->now_ms = now_ms;
    if (state->finished)
        return;
    if (state->signal && signal == SIGINT) {
        state->force_quit = true;
        force_quit(member);
    }
    if (!state->signal)
        state->signal = signal;
    stop_workers(member, signal, STOP_OWN_SIGNAL, &state->failure);
    member_send_state(member);
    if (!member_is_placed(member)) {
        struct cause cause = cause_of_early_stop(member->joined.join.node,
                                                 signal, member->now_ms);

        member_end_without_coordinator(member, &cause);
    } else if (member->link.coordinator_exited && !member->link.connected) {
        member_candidate_exited(member, CURRENT_COORDINATOR, now_ms);
    }
    member_maybe_begin_attempt(member);
}

void member_checkpoint_due(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->state.checkpoint_due = true;
    member_send_state(member);
}

void member_health_checked(struct member *member,
                           const struct node_health *health, int64_t now_ms)
{
    member->now_ms = now_ms;
    node_health_replace(&member->state.health, health);
    member_send_state(member);
}

/*
 * Our clock leaves out the time for which this process was stopped, but the
 * other nodes have counted that time, and may have gone on without us.
 */
static int64_t real_lease_left_ms(const struct member *member)
{
    return link_lease_left_ms(member) - member->link.suspended_since_renewal_ms;
}

/*
 * If `runs` is false, the attempt was stopped before we could start workers. We
 * still take its number, so that the coordinator sees that none are left here.
 */
static void begin_attempt(struct member *member, const struct run_state *run,
                          bool runs)
{
    struct member_state *state = &member->state;
    int signal = state->signal ? state->signal : run->signal;

    cause_clear(&state->failure);
    state->attempt = run->attempt;
    state->workers_exited = state->all_processes_gone = state->stopping = !runs;
    state->stopped_workers = 0;
    member->killed = false;
    member->delayed_stop_ms = NEVER;
    if (runs) {
        member->effects.start(run, member->effects.arg);
        if (member->tolerates_node_loss)
            member->effects.lease(real_lease_left_ms(member),
                                  member->effects.arg);
    } else if (signal) {
        struct cause cause = cause_of_early_stop(member->joined.join.node,
                                                 signal, member->now_ms);

        cause_keep_better(&state->failure, &cause);
    }
}

/*
 * Begins the run's attempt once the old workers are gone and we have a lease.
 */
void member_maybe_begin_attempt(struct member *member)
{
    const struct run_state *run = &member->latest.run_state;
    const struct member_state *state = &member->state;
    bool runs = run->phase == PHASE_RUNNING && !state->signal && !run->signal;

    if (member_has_verdict(member) || run->standby ||
        run->phase < PHASE_RUNNING || run->attempt <= state->attempt ||
        !state->all_processes_gone ||
        (runs && real_lease_left_ms(member) <= LEASE_SLACK_MS))
        return;
    begin_attempt(member, run, runs);
    member_send_state(member);
}

/* Rank 0's launcher makes an empty store, once for each attempt. */
static void prepare(struct member *member, const struct run_state *run)
{
    struct member_state *state = &member->state;

    state->prepared = run->attempt;
    if (run->standby || run->placement.index != 0 ||
        member->store_attempt == run->attempt)
        return;

    struct ports ports = member->effects.prepare(run, member->effects.arg);
    member->store_attempt = run->attempt;
    state->store_port = ports.store;
    state->listen_port = ports.listener;
}

static void announce_standby(struct member *member)
{
    char *text = xasprintf("%s stands by until the run needs it",
                           member->joined.join.node);

    member->effects.notice((struct notice){.text = text}, member->effects.arg);
    free(text);
}

static void stop_for_run(struct member *member)
{
    const struct run_state *run = &member->latest.run_state;

    stop_workers(member, run->signal ? run->signal : SIGTERM,
                 run->signal || run->leaving_signal ? STOP_PEER_SIGNAL
                                                    : STOP_FAILURE,
                 &run->cause);
}

/*
 * A Ctrl-C that has reached another launcher may be on its way to us. Our
 * workers must then get SIGINT too, so our SIGTERM waits.
 */
static bool may_get_same_signal(const struct run_state *run)
{
    return run->phase == PHASE_STOPPING && !run->signal &&
           run->leaving_signal && run->leaving_signal != SIGTERM;
}

void run_state_update(struct message *kept, struct message message)
{
    if (message.run_state.same_placement)
        message.run_state.placement = kept->run_state.placement;
    if (message.run_state.same_cause)
        message.run_state.cause = kept->run_state.cause;
    message_replace(kept, &message);
}

static void handle_run_state(struct member *member,
                             const struct message *message)
{
    const struct run_state *run = &member->latest.run_state;
    struct member_state *state = &member->state;
    bool was_standing_by = run->standby;
    /* A coordinator ignores our state until it has sent its first run_state. */
    bool must_answer = !member->link.has_run_state ||
                       message->run_state.phase == PHASE_STARTING;

    run_state_update(&member->latest, *message);
    member->rejoining |= run->attempt > 0 || run->phase > PHASE_STARTING ||
                         member->link.ballot.type == MESSAGE_BALLOT;
    link_handle_run_state(member, run);
    /*
     * We repeat this flag, so that a new coordinator learns it from any member.
     */
    state->checkpoint_due |= run->checkpoint_due;
    /* Our workers belong to an attempt that the run has left behind. */
    if (!state->all_processes_gone &&
        (run->standby ||
         (member->tolerates_node_loss && run->attempt > state->attempt)))
        member_fence(member, &run->cause);
    if (run->phase == PHASE_OVER) {
        maybe_finish(member);
        return;
    }
    if (run->standby) {
        cause_clear(&state->failure);
        if (!was_standing_by && member->joined.join.task == 0 &&
            !state->health.finding)
            announce_standby(member);
    }
    if (run->phase == PHASE_STARTING)
        prepare(member, run);
    if (run->phase == PHASE_RUNNING)
        member->last_running_attempt = run->attempt;
    if (may_get_same_signal(run))
        member->delayed_stop_ms =
            MIN(member->delayed_stop_ms, member->now_ms + OTHER_SIGNALS_MS);
    else if (run->phase == PHASE_STOPPING || run->attempt > state->attempt)
        stop_for_run(member);
    if (run->force_quit)
        force_quit(member);
    member_maybe_begin_attempt(member);
    if (must_answer)
        member_send_state(member);
}

void member_receive(struct member *member, const struct message *message,
                    int64_t now_ms)
{
    member->now_ms = now_ms;
    if (member_has_verdict(member))
        return;
    if (message->type == MESSAGE_REFUSE)
        link_handle_refusal(member, &message->refusal);
    else if (message->type == MESSAGE_HEARTBEAT)
        link_handle_heartbeat_reply(member, &message->heartbeat);
    else if (message->type == MESSAGE_BALLOT)
        link_handle_ballot(member, &message->ballot);
    else if (message->type == MESSAGE_NOTICE)
        member->effects.notice(message->notice, member->effects.arg);
    else if (message->type == MESSAGE_STORE_ACL)
        member->effects.allow(message->store_acl.addresses,
                              member->effects.arg);
    else if (message->type == MESSAGE_RUN_STATE)
        handle_run_state(member, message);
}

void member_worker_failed(struct member *member, const struct cause *failure,
                          int64_t now_ms)
{
    struct cause dated = *failure, *kept = &member->state.failure;
    unsigned error_id = cause_error_id(failure);
    /*
     * After an exception, the workers run on only so that the coordinator can
     * count the ranks that raise it too. Without one, they stop at once.
     */
    int64_t grace_ms = error_id && !member->link.connected
                           ? 0
                           : cause_longest_grace_ms(failure);

    member->now_ms = now_ms;
    /*
     * The keeper killed the workers at the end of the lease, while we were
     * stopped.
     */
    if (member->tolerates_node_loss && !member->state.stopping &&
        failure->blame == BLAME_STOPPED_BY_US && failure->signal == SIGKILL)
        link_expire_lease(member);
    dated.at_ms = now_ms - failure->age_ms;
    dated.failed_ranks = 1;
    if (error_id && error_id == cause_error_id(kept))
        dated.failed_ranks = ++kept->failed_ranks;
    if (!cause_keep_better(kept, &dated))
        return;
    if (grace_ms == 0)
        stop_workers(member, SIGTERM, STOP_FAILURE, failure);
    else if (!member->state.stopping)
        member->failure_deadline_ms =
            MIN(member->failure_deadline_ms,
                now_ms + grace_ms + COORDINATOR_HEAD_START_MS);
    member_send_state(member);
}

/*
 * The attempt has failed, so the coordinator waits only for the end of the
 * stop.
 */
static bool only_the_stop_is_awaited(const struct member *member)
{
    const struct run_state *run = &member->latest.run_state;

    return run->phase == PHASE_STOPPING && member->state.stopping &&
           run->cause.kind != CAUSE_NONE && !run->signal &&
           !member->state.signal;
}

void member_workers_exited(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    member->state.workers_exited = true;
    if (!only_the_stop_is_awaited(member))
        member_send_state(member);
}

void member_workers_stopped(struct member *member, int count, bool clean,
                            int64_t now_ms)
{
    member->now_ms = now_ms;
    member->state.workers_exited = member->state.all_processes_gone = true;
    member->state.stopped_workers = count;
    member->state.cannot_restart |= !clean;
    member_send_state(member);
    member_maybe_begin_attempt(member);
    maybe_finish(member);
}

void member_tick(struct member *member, int64_t now_ms)
{
    member->now_ms = now_ms;
    if (member->state.finished)
        return;
    if (now_ms >= member->failure_deadline_ms)
        stop_workers(member, SIGTERM, STOP_FAILURE, &member->state.failure);
    if (now_ms >= member->delayed_stop_ms)
        stop_for_run(member);
    if (now_ms >= member->ready_retry_ms && !must_delay_ready(member))
        member_send_state(member);
    link_tick(member);
}

int64_t member_deadline(const struct member *member)
{
    if (member->state.finished)
        return NEVER;

    int64_t deadline_ms = MIN(link_deadline(member), member->ready_retry_ms);
    deadline_ms = MIN(deadline_ms, member->delayed_stop_ms);
    return MIN(deadline_ms, member->failure_deadline_ms);
}
