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
static int64_t warning_due_ms(const struct attempt_watch *watch)
{
    int64_t after_ms = MAX(watch->wishes.warn_ms, 2 * watch->longest_pause_ms);

    return watch->warned || !watch->wishes.warn_ms
               ? NEVER
               : watch->progress_ms + after_ms;
}

static int64_t end_due_ms(const struct attempt_watch *watch)
{
    return watch->wishes.timeout_ms
               ? watch->progress_ms + watch->wishes.timeout_ms
               : NEVER;
}

static int64_t round_due_ms(const struct round *round)
{
    return round->began_ms + STACKS_PATIENCE_MS;
}

static bool is_watching(const struct run *run,
                        const struct attempt_watch *watch)
{
    return run->phase == PHASE_RUNNING && watch->expecting > 0 &&
           watch->replace_due_ms == NEVER;
}

bool hangs_is_advancing(const struct attempt_watch *watch, int64_t now_ms)
{
    return !watch->warned &&
           now_ms - watch->progress_ms <
               MAX(ADVANCING_MIN_MS,
                   ADVANCING_STEPS * watch->wishes.step_us / 1000) +
                   report_gap_ms(watch->members);
}

void hangs_ask_for_stacks(struct run *run, bool may_signal)
{
    struct attempt_watch *watch = watch_open(run);
    struct round *round = &watch->round;

    diagnosis_destroy(round->diagnosis);
    *round = (struct round){
        .number = round->number + 1,
        .open = true,
        .may_signal = may_signal,
        .began_ms = run->now_ms,
        .diagnosis = diagnosis_create(watch->facts, watch->world_size),
    };
    watch_tell(run, (struct stall_news){.kind = STALL_WANTS_STACKS,
                                        .round = round->number,
                                        .may_signal = may_signal});
    run_wake_at(run, round_due_ms(round));
}

static struct stall_news describe_stall(const struct run *run,
                                        const struct attempt_watch *watch)
{
    int rank = diagnosis_culprit(watch->round.diagnosis);

    return (struct stall_news){
        .kind = STALL_BEGAN,
        .rank = rank,
        .node = rank == NO_RANK ? NULL : watch->facts[rank].node,
        .quiet_ms = run->now_ms - watch->progress_ms};
}

static void warn(struct run *run, struct attempt_watch *watch)
{
    const struct diagnosis *diagnosis = watch->round.diagnosis;
    struct stall_news news = describe_stall(run, watch);
    char *details = diagnosis_details(diagnosis);
    char *text =
        xasprintf("no progress for %s: %s\n%s", quiet_label(news.quiet_ms).text,
                  diagnosis_finding(diagnosis), details);

    watch->warned = true;
    watch->warned_ms = watch->round.began_ms;
    news.text = text;
    watch_tell(run, news);
    free(text);
    free(details);
}

/* Makes the last round's finding the attempt's cause, and stops nothing. */
static void record_hang(struct run *run, const struct attempt_watch *watch)
{
    const struct diagnosis *diagnosis = watch->round.diagnosis;
    struct stall_news news = describe_stall(run, watch);
    char *details = diagnosis_details(diagnosis);
    char *message = xasprintf("no progress for %s (--hang-timeout): %s",
                              quiet_label(news.quiet_ms).text,
                              diagnosis_finding(diagnosis));
    struct cause cause = {
        .kind = CAUSE_HANG,
        .blame = BLAME_PRIMARY,
        .at_ms = watch->progress_ms,
        .exit_code = EXIT_HANG,
        .rank = news.rank,
        .local_rank = NO_RANK,
        .node = news.node,
        .message = message,
        .traceback = details,
    };

    free(run->progress.culprit);
    run->progress.culprit = NULL;
    if (news.rank != NO_RANK) {
        cause.local_rank = watch->facts[news.rank].local_rank;
        run->progress.culprit = xstrdup(watch->facts[news.rank].node_key);
    }
    if (run->progress.cause.kind == CAUSE_HANG)
        cause_clear(&run->progress.cause);
    cause_keep_better(&run->progress.cause, &cause);
    free(message);
    free(details);
}

/*
 * The cause is recorded before any signal is sent. A worker whose call is cut
 * short may go on and exit, and that must not pass for a success or a failure
 * of its own.
 */
static void time_out(struct run *run, struct attempt_watch *watch)
{
    watch->timed_out = true;
    record_hang(run, watch);
    hangs_ask_for_stacks(run, true);
}

static void end_attempt(struct run *run, const struct attempt_watch *watch)
{
    if (!watch->warned)
        watch_tell(run, describe_stall(run, watch));
    record_hang(run, watch);
    run_stop(run);
}

static void close_round(struct run *run, struct attempt_watch *watch)
{
    struct round *round = &watch->round;

    round->open = false;
    diagnosis_conclude(round->diagnosis);
    if (watch->timed_out && run->phase == PHASE_RUNNING)
        end_attempt(run, watch);
    /* A silent node is for --node-timeout to deal with. */
    if (round->answers < watch->members || !is_watching(run, watch))
        return;
    if (round->began_ms >= end_due_ms(watch))
        time_out(run, watch);
    else if (round->began_ms >= warning_due_ms(watch))
        warn(run, watch);
}

void hangs_tick(struct run *run)
{
    struct attempt_watch *watch = watch_find(run);
    const struct round *round = &watch->round;

    if (round->open && (round->answers == watch->members ||
                        run->now_ms >= round_due_ms(round)))
        close_round(run, watch);

    int64_t due_ms = round->open ? round_due_ms(round)
                     : is_watching(run, watch)
                         ? MIN(warning_due_ms(watch), end_due_ms(watch))
                         : NEVER;
    if (run->now_ms >= due_ms)
        hangs_ask_for_stacks(run, false);
    else
        run_wake_at(run, due_ms);
}

static void note_recovery(struct run *run, struct attempt_watch *watch,
                          int64_t pause_ms)
{
    char *text =
        xasprintf("progress again, after %s", quiet_label(pause_ms).text);

    watch->warned = false;
    watch->longest_pause_ms = MAX(watch->longest_pause_ms, pause_ms);
    watch_tell(run, (struct stall_news){
                        .kind = STALL_ENDED, .rank = NO_RANK, .text = text});
    free(text);
}

void hangs_take_report(struct run *run, const struct seat *seat,
                       const struct progress_report *report)
{
    struct attempt_watch *watch = watch_find(run);
    struct member_watch *member = &watch->by_member[seat->placement.index];
    /* Progress that comes after the timeout may be the work of our signal. */
    int64_t progress_ms =
        watch->timed_out ? watch->progress_ms : run->now_ms - report->quiet_ms;

    watch->expecting += report->expected - member->expects_progress;
    member->expects_progress = report->expected;
    /* An answer to a round repeats an old time, later by its way here. */
    if (watch->warned && progress_ms > watch->warned_ms)
        note_recovery(run, watch, progress_ms - watch->progress_ms);
    watch->progress_ms = MAX(watch->progress_ms, progress_ms);
    if (report->round == watch->round.number &&
        member->round != report->round) {
        member->round = report->round;
        watch->round.answers++;
    }
    hangs_tick(run);
}
