/*
 * Decides that a run hangs. The coordinator's clock only says when to ask: it
 * takes every member's fresh word that nothing has moved.
 *
 * A signal can cut a healthy process's sleep or poll short. So a round that may
 * only warn, or may yet find progress, sends none. Once --hang-timeout has been
 * decided, one more round uses signals to get the stacks that were missing.
 */
#include <stdlib.h>

#include "src/coordinator/services/stalls/state.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define ADVANCING_MIN_MS 2000
#define ADVANCING_STEPS 3

static struct label quiet_label(int64_t ms)
{
    return duration_label(ms < 1000 ? ms : ms / 1000 * 1000);
}

/* A pause that the run has come through is no news a second time. */
static int64_t warning_deadline_ms(const struct attempt_watch *watch)
{
    int64_t after_ms = MAX(watch->wishes.warn_ms, 2 * watch->longest_pause_ms);

    return watch->warned || !watch->wishes.warn_ms
               ? NEVER
               : watch->progress_ms + after_ms;
}

static int64_t end_deadline_ms(const struct attempt_watch *watch)
{
    return watch->wishes.timeout_ms
               ? watch->progress_ms + watch->wishes.timeout_ms
               : NEVER;
}

static int64_t round_deadline_ms(const struct round *round)
{
    return round->began_ms + STACKS_TIMEOUT_MS;
}

static bool is_watching(const struct coordinator *coord,
                        const struct attempt_watch *watch)
{
    return coord->phase == PHASE_RUNNING && watch->expecting > 0 &&
           watch->replace_deadline_ms == NEVER;
}

bool hangs_is_advancing(const struct attempt_watch *watch, int64_t now_ms)
{
    return !watch->warned &&
           now_ms - watch->progress_ms <
               MAX(ADVANCING_MIN_MS,
                   ADVANCING_STEPS * watch->wishes.step_us / 1000) +
                   report_interval_ms(watch->members);
}

void hangs_ask_for_stacks(struct coordinator *coord, bool may_signal)
{
    struct attempt_watch *watch = watch_open(coord);
    struct round *round = &watch->round;

    diagnosis_destroy(round->diagnosis);
    *round = (struct round){
        .number = round->number + 1,
        .open = true,
        .may_signal = may_signal,
        .began_ms = coord->now_ms,
        .diagnosis = diagnosis_create(watch->facts, watch->world_size),
    };
    watch_tell(coord, (struct stall_event){.kind = STALL_WANTS_STACKS,
                                           .round = round->number,
                                           .may_signal = may_signal});
    coordinator_wake_at(coord, round_deadline_ms(round));
}

static struct stall_event describe_stall(const struct coordinator *coord,
                                         const struct attempt_watch *watch)
{
    int rank = diagnosis_culprit(watch->round.diagnosis);

    return (struct stall_event){
        .kind = STALL_BEGAN,
        .rank = rank,
        .node = rank == NO_RANK ? NULL : watch->facts[rank].node,
        .quiet_ms = coord->now_ms - watch->progress_ms};
}

static void warn(struct coordinator *coord, struct attempt_watch *watch)
{
    const struct diagnosis *diagnosis = watch->round.diagnosis;
    struct stall_event news = describe_stall(coord, watch);
    char *details = diagnosis_details(diagnosis);
    char *text =
        xasprintf("no progress for %s: %s\n%s", quiet_label(news.quiet_ms).text,
                  diagnosis_finding(diagnosis), details);

    watch->warned = true;
    watch->warned_ms = watch->round.began_ms;
    news.text = text;
    watch_tell(coord, news);
    free(text);
    free(details);
}

/* Makes the last round's finding the attempt's cause, and stops nothing. */
static void record_hang(struct coordinator *coord,
                        const struct attempt_watch *watch)
{
    const struct diagnosis *diagnosis = watch->round.diagnosis;
    struct stall_event news = describe_stall(coord, watch);
    char *details = diagnosis_details(diagnosis);
    char *message = xasprintf("no progress for %s (--hang-timeout): %s",
                              quiet_label(news.quiet_ms).text,
                              diagnosis_finding(diagnosis));
    struct cause cause = {
        .kind = CAUSE_HANG,
        .blame = BLAME_ROOT_CAUSE,
        .at_ms = watch->progress_ms,
        .exit_code = EXIT_HANG,
        .rank = news.rank,
        .local_rank = NO_RANK,
        .node = news.node,
        .message = message,
        .traceback = details,
    };

    free(coord->current.culprit);
    coord->current.culprit = NULL;
    if (news.rank != NO_RANK) {
        cause.local_rank = watch->facts[news.rank].local_rank;
        coord->current.culprit = xstrdup(watch->facts[news.rank].node_key);
    }
    if (coord->current.cause.kind == CAUSE_HANG)
        cause_clear(&coord->current.cause);
    cause_keep_better(&coord->current.cause, &cause);
    free(message);
    free(details);
}

/*
 * The cause is recorded before any signal is sent. A worker whose call is cut
 * short may go on and exit, and that must not pass for a success or a failure
 * of its own.
 */
static void time_out(struct coordinator *coord, struct attempt_watch *watch)
{
    watch->timed_out = true;
    record_hang(coord, watch);
    hangs_ask_for_stacks(coord, true);
}

static void end_attempt(struct coordinator *coord,
                        const struct attempt_watch *watch)
{
    if (!watch->warned)
        watch_tell(coord, describe_stall(coord, watch));
    record_hang(coord, watch);
    coordinator_stop_attempt(coord);
}

static void close_round(struct coordinator *coord, struct attempt_watch *watch)
{
    struct round *round = &watch->round;

    round->open = false;
    diagnosis_conclude(round->diagnosis);
    if (watch->timed_out && coord->phase == PHASE_RUNNING)
        end_attempt(coord, watch);
    /* A silent node is for --node-timeout to deal with. */
    if (round->answers < watch->members || !is_watching(coord, watch))
        return;
    if (round->began_ms >= end_deadline_ms(watch))
        time_out(coord, watch);
    else if (round->began_ms >= warning_deadline_ms(watch))
        warn(coord, watch);
}

void hangs_tick(struct coordinator *coord)
{
    struct attempt_watch *watch = watch_find(coord);
    const struct round *round = &watch->round;

    if (round->open && (round->answers == watch->members ||
                        coord->now_ms >= round_deadline_ms(round)))
        close_round(coord, watch);

    int64_t deadline_ms =
        round->open ? round_deadline_ms(round)
        : is_watching(coord, watch)
            ? MIN(warning_deadline_ms(watch), end_deadline_ms(watch))
            : NEVER;
    if (coord->now_ms >= deadline_ms)
        hangs_ask_for_stacks(coord, false);
    else
        coordinator_wake_at(coord, deadline_ms);
}

static void note_recovery(struct coordinator *coord,
                          struct attempt_watch *watch, int64_t pause_ms)
{
    char *text =
        xasprintf("progress again, after %s", quiet_label(pause_ms).text);

    watch->warned = false;
    watch->longest_pause_ms = MAX(watch->longest_pause_ms, pause_ms);
    watch_tell(coord, (struct stall_event){
                          .kind = STALL_ENDED, .rank = NO_RANK, .text = text});
    free(text);
}

void hangs_take_report(struct coordinator *coord,
                       const struct member_record *member,
                       const struct progress_report *report)
{
    struct attempt_watch *watch = watch_find(coord);
    struct member_watch *own = &watch->by_member[member->placement.index];
    /* Progress that comes after the timeout may be the work of our signal. */
    int64_t progress_ms = watch->timed_out ? watch->progress_ms
                                           : coord->now_ms - report->quiet_ms;

    watch->expecting += report->expected - own->expects_progress;
    own->expects_progress = report->expected;
    /* An answer to a round repeats an old time, later by its way here. */
    if (watch->warned && progress_ms > watch->warned_ms)
        note_recovery(coord, watch, progress_ms - watch->progress_ms);
    watch->progress_ms = MAX(watch->progress_ms, progress_ms);
    if (report->round == watch->round.number && own->round != report->round) {
        own->round = report->round;
        watch->round.answers++;
    }
    hangs_tick(coord);
}
