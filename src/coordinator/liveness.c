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
#define FIRST_PROBE_MS 200
#define FIRST_PROBE_BEHIND_NAT_MS 5000
#define PROBE_GAP_MAX_MS 10000
/* A partition may heal just as we give up on those behind it. */
#define RETURN_MS 1500
#define BEATS_UNTIL_DEAF 3
/* A member that misses word of a failure still ends with one. */
#define FAILURE_TOLD_MS 2000

static int64_t timeout_of(const struct run *run, const struct seat *seat)
{
    return run->timeout_ms ? run->timeout_ms
                           : seat->joined.join.node_timeout_ms;
}

/* That of a small run: ticks must not add to the lag of a large one's leases.
 */
int64_t liveness_interval_ms(const struct run *run, const struct seat *seat)
{
    return heartbeat_interval_ms(timeout_of(run, seat), run->flexible, 1);
}

/* A daemon that hears nobody may be the one who is cut off. */
static bool is_deaf(const struct run *run, const struct seat *seat)
{
    return !run->host && run->successors && run->active_seats > 0 &&
           run->phase != PHASE_OVER &&
           run->now_ms - run->active_heard_ms >
               BEATS_UNTIL_DEAF * heartbeat_interval_ms(timeout_of(run, seat),
                                                        run->flexible,
                                                        run->active_seats);
}

static void forgive_silence(struct run *run)
{
    for (EACH_SEAT(seat, &run->roster))
        seat->heard_ms = run->now_ms;
}

void liveness_heard(struct run *run, struct seat *seat)
{
    if (seat->active && is_deaf(run, seat))
        forgive_silence(run);
    if (seat->active)
        run->active_heard_ms = run->now_ms;
    seat->heard_ms = run->now_ms;
    seat->probe_due_ms = NEVER;
    if (seat->quiet)
        run_notify(run, false, "%s answers again", seat->joined.join.node);
    seat->quiet = false;
    /* Waking this often lets the caller's clock notice a suspension. */
    run_wake_at(run, run->now_ms + liveness_interval_ms(run, seat));
}

void run_stood_still(struct run *run, int64_t lost_ms)
{
    run->lost_ms += lost_ms;
}

void liveness_answer_beat(struct run *run, struct seat *seat,
                          const struct beat *beat)
{
    int64_t real_ms = run->now_ms + run->lost_ms;
    struct beat echo = {
        .member_ms = beat->member_ms,
        .coordinator_ms = real_ms,
        .provisional = run->phase == PHASE_JOINING && run->veterans > 0,
    };

    if (beat->has_heard)
        seat->contact_ms =
            MAX(seat->contact_ms, MIN(beat->coordinator_ms, real_ms));
    if (run->phase != PHASE_JOINING && run->electorate.contact_ms < real_ms)
        echo.quorum_age_ms = real_ms - run->electorate.contact_ms;
    run_send(run, seat, &(struct message){.type = MESSAGE_BEAT, .beat = echo});
}

static void lose_from_flexible(struct run *run, struct seat *seat,
                               struct cause *cause)
{
    bool was_working = seat->active && !seat->idle;

    run_unseat(run, seat);
    if (run_is_empty(run)) {
        run_reset(run);
        return;
    }
    if (!was_working)
        run_notify(run, true, "%s; it had no workers running", cause->message);
    if (was_working || !quorum_is_possible(run)) {
        cause->final = run_is_stand_in(run);
        run->progress.lost_node = true;
        run_fail(run, cause);
    }
}

static void lose_from_fixed(struct run *run, struct seat *seat,
                            const struct cause *cause)
{
    bool had_finished = seat->idle;

    run_services_seat_gone(run, seat);
    seat->lost = true;
    seat->quiet = false;
    run->no_restart = true;
    run_mark_told(run, seat);
    run_settle_seat(run, seat, true);
    if (had_finished)
        run_notify(run, true, "%s; its workers had finished", cause->message);
    else
        run_fail(run, cause);
}

/* May free the seat. run_advance is left to the next tick, which is at once. */
static void lose(struct run *run, struct seat *seat, const char *reason)
{
    char *node = xstrdup(seat->joined.join.node);
    char *message = xasprintf("lost %s: %s", node, reason);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, seat->heard_ms);

    if (run->phase == PHASE_JOINING)
        joining_leave(run, seat);
    else if (run->phase == PHASE_OVER)
        run_mark_told(run, seat);
    else if (regroup_spares_the_rest(run, seat,
                                     text_equal(reason, LAUNCHER_EXITED)))
        run_notify(run, true, "%s; its shards go back in the queue", message);
    else if (run->flexible)
        lose_from_flexible(run, seat, &cause);
    else
        lose_from_fixed(run, seat, &cause);
    run_wake_at(run, run->now_ms);
    free(message);
    free(node);
}

/* It has acknowledged an attempt that is none of ours. */
static bool has_moved_on(const struct run *run, const struct join *join)
{
    return join->veteran && (join->attempt > run->attempt ||
                             (join->attempt == run->attempt && run->flexible &&
                              !text_equal(join->epoch, run->epoch)));
}

/* Its stand-in may have renewed the leases of those whom a daemon has lost. */
static void take_back_stray(struct run *run)
{
    forgive_silence(run);
    if (run->progress.lost_node)
        run->fenced_ms = run->now_ms + fenced_after_ms(run->timeout_ms);
}

struct seat *run_join(struct run *run, void *link, const struct join *join,
                      int64_t now_ms)
{
    struct seat *seat = roster_find(&run->roster, join->id);
    bool is_ours =
        text_equal(join->lineage, run->lineage) && run->phase != PHASE_OVER;

    run->now_ms = now_ms;
    if (is_ours && !run->host && has_moved_on(run, join)) {
        run_reset(run);
        seat = NULL;
    } else if (seat && (run->phase == PHASE_JOINING ||
                        (is_ours && has_moved_on(run, join)))) {
        lose(run, seat, "it has followed another coordinator");
        seat = NULL;
    }
    if (is_ours && !run->host && join->strayed)
        take_back_stray(run);
    if (!seat) {
        seat = joining_admit(run, link, join);
        if (seat && is_ours && !has_moved_on(run, join))
            quorum_note_return(run, seat);
        return seat;
    }
    if (seat->link)
        run->effects.drop(seat->link, run->effects.arg);
    seat->link = link;
    seat->has_placement = false;
    seat->cause_sent = 0;
    liveness_heard(run, seat);
    run_send_order(run, seat);
    if (!seat->active)
        run_note_newcomer(run);
    return seat;
}

static bool is_behind_nat(const struct join *join)
{
    struct strv own = {0};

    strv_split(&own, join->addresses ? join->addresses : "", ",");
    bool hidden =
        !strv_contains(&own, join->seen) && !host_is_loopback(join->seen);
    strv_clear(&own);
    return hidden;
}

void run_disconnected(struct run *run, struct seat *seat, int64_t now_ms)
{
    const struct join *join = &seat->joined.join;

    run->now_ms = now_ms;
    seat->link = NULL;
    if (run->phase == PHASE_JOINING) {
        joining_leave(run, seat);
    } else if (join->seen && seat->door_port) {
        /*
         * A close is a sign of life, but it may come from one who gave up on
         * us.
         */
        if (!run->flexible)
            seat->heard_ms = now_ms;
        seat->probe_gap_ms =
            is_behind_nat(join) ? FIRST_PROBE_BEHIND_NAT_MS : FIRST_PROBE_MS;
        seat->probe_due_ms = now_ms + seat->probe_gap_ms;
        run_wake_at(run, seat->probe_due_ms);
    }
}

void run_member_exited(struct run *run, const char *id, int64_t now_ms)
{
    struct seat *seat = roster_find(&run->roster, id);

    run->now_ms = now_ms;
    if (seat && !seat->link && !seat->told)
        lose(run, seat, LAUNCHER_EXITED);
}

static int64_t patience_with(const struct run *run, const struct seat *seat)
{
    int64_t timeout_ms = timeout_of(run, seat);
    bool failed =
        run->phase == PHASE_OVER && run->progress.cause.kind != CAUSE_NONE;

    /* Those who miss the verdict would choose a successor, and go on. */
    if (failed && run->successors && !run->under_daemon && !run->signal)
        return MIN(timeout_ms, QUIET_MS) + liveness_interval_ms(run, seat);
    if (failed)
        return MIN(timeout_ms,
                   FAILURE_TOLD_MS + liveness_interval_ms(run, seat));
    if (run->phase == PHASE_STOPPING && !run_may_restart(run))
        timeout_ms = MIN(timeout_ms, QUIET_MS);
    return run->flexible ? fenced_after_ms(timeout_ms)
                         : timeout_ms + liveness_interval_ms(run, seat);
}

static void warn_of_silence(struct run *run, struct seat *seat)
{
    int64_t timeout_ms = timeout_of(run, seat);

    if (seat->quiet || timeout_ms <= QUIET_MS || run->phase == PHASE_OVER)
        return;
    seat->quiet = run->now_ms - seat->heard_ms >= QUIET_MS;
    if (seat->quiet)
        run_notify(run, true,
                   "%s has been silent for %s; it counts as lost after %s "
                   "(--node-timeout)",
                   seat->joined.join.node, duration_label(QUIET_MS).text,
                   duration_label(timeout_ms).text);
    else
        run_wake_at(run, seat->heard_ms + QUIET_MS);
}

static void watch(struct run *run, struct seat *seat)
{
    const struct join *join = &seat->joined.join;
    int64_t due_ms = seat->heard_ms + patience_with(run, seat);

    if (run->now_ms >= due_ms && !is_deaf(run, seat)) {
        char *reason = xasprintf(
            "silent for %s",
            duration_label((run->now_ms - seat->heard_ms) / 1000 * 1000).text);

        run->electorate.return_due_ms = run->now_ms + RETURN_MS;
        lose(run, seat, reason);
        free(reason);
        return;
    }
    warn_of_silence(run, seat);
    if (run->now_ms >= seat->probe_due_ms) {
        run->effects.probe(join->id, join->seen, seat->door_port,
                           run->effects.arg);
        seat->probe_gap_ms = MIN(2 * seat->probe_gap_ms, PROBE_GAP_MAX_MS);
        seat->probe_due_ms = run->now_ms + seat->probe_gap_ms;
    }
    run_wake_at(run, MIN(seat->probe_due_ms,
                         run->now_ms + liveness_interval_ms(run, seat)));
    if (due_ms > run->now_ms)
        run_wake_at(run, due_ms);
}

void liveness_tick(struct run *run)
{
    struct seat *seat = run->roster.seats, *next;

    if (seat && is_deaf(run, seat) &&
        run->now_ms - run->active_heard_ms >= 2 * patience_with(run, seat)) {
        run_reset(run);
        return;
    }
    HASH_ITER (hh, run->roster.seats, seat, next)
        if (!seat->told)
            watch(run, seat);
    if (run->phase != PHASE_JOINING)
        quorum_measure_contact(run);
}
