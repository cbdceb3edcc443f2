/*
 * Decides that a run hangs. A lack of reports is not enough, since the network
 * may have delayed them. So when a limit passes we ask for a round of stacks,
 * and the run hangs only if every member answers that nothing has moved.
 *
 * Before the first step, a run hangs only while all of its ranks wait for each
 * other.
 *
 * A signal can cut a healthy process's sleep or poll short. So a round that may
 * only warn, or may yet find progress, sends none. Once --hang-timeout has been
 * decided, one more round uses signals to get the stacks that were missing.
 */
#include <stdlib.h>

#include "src/coordinator/services/stalls/state.h"
#include "src/util/exit_codes.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define ADVANCING_MIN_MS 2000
#define ADVANCING_STEPS 3

static struct label quiet_label(int64_t ms)
{
    return duration_label(ms < 1000 ? ms : ms / 1000 * 1000);
}

/*
 * If the job recovers after a warning, such pauses may be normal for it, as for
 * a long checkpoint. So the next warning waits for a pause twice as long.
 */
static int64_t warning_deadline_ms(const struct progress *progress)
{
    int64_t warn_ms = progress->settings[SETTING_HANG_WARN].value;
    int64_t after_ms = MAX(warn_ms, 2 * progress->longest_pause_ms);

    return progress->warned || warn_ms == NEVER
               ? NEVER
               : progress->progress_ms + after_ms;
}

static int64_t end_deadline_ms(const struct progress *progress)
{
    int64_t timeout_ms = progress->settings[SETTING_HANG_TIMEOUT].value;

    return timeout_ms == NEVER ? NEVER : progress->progress_ms + timeout_ms;
}

static int64_t round_deadline_ms(const struct stack_round *round)
{
    return round->began_ms + STACKS_TIMEOUT_MS;
}

bool hangs_expects_progress(const struct progress *progress)
{
    return progress->expecting_members > 0 ||
           (progress->waiting_members > 0 &&
            progress->waiting_members +
                    coordinator_exited_members(progress->coord) >=
                progress->present_members);
}

static bool follows_failure(const struct progress *progress)
{
    return cause_may_have_waited(coordinator_cause(progress->coord));
}

static bool is_watching(const struct progress *progress)
{
    return coordinator_phase(progress->coord) == PHASE_RUNNING &&
           hangs_expects_progress(progress) && !follows_failure(progress) &&
           !coordinator_is_saving(progress->coord);
}

int64_t hangs_longest_usual_pause_ms(const struct progress *progress)
{
    return MAX(ADVANCING_MIN_MS, ADVANCING_STEPS * progress->step_us / 1000);
}

bool hangs_is_advancing(const struct progress *progress)
{
    int64_t now_ms = coordinator_now_ms(progress->coord);

    return !progress->warned && now_ms - progress->progress_ms <
                                    hangs_longest_usual_pause_ms(progress) +
                                        report_interval_ms(progress->members);
}

void hangs_ask_for_stacks(struct progress *progress, bool may_signal)
{
    struct stack_round *round = &progress->round;

    diagnosis_destroy(round->diagnosis);
    *round = (struct stack_round){
        .number = round->number + 1,
        .open = true,
        .may_signal = may_signal,
        .began_ms = coordinator_now_ms(progress->coord),
        .diagnosis = diagnosis_create(progress->facts, progress->world_size),
    };
    progress_send_event(
        progress,
        (struct stall_event){.kind = STALL_WANTS_STACKS,
                             .round = round->number,
                             .may_signal = may_signal,
                             .follows_failure = follows_failure(progress)});
    coordinator_wake_at(progress->coord, round_deadline_ms(round));
}

/* A rank that is at work holds up the others, whatever went wrong before. */
static const struct mismatch *
mismatch_behind_hang(const struct progress *progress)
{
    return diagnosis_has_culprit_at_work(progress->round.diagnosis)
               ? NULL
               : comparison_recent_mismatch(progress->comparison);
}

const char *hangs_finding(const struct progress *progress)
{
    const struct mismatch *mismatch = mismatch_behind_hang(progress);

    return mismatch ? mismatch->headline
                    : diagnosis_finding(progress->round.diagnosis);
}

static char *describe_details(const struct progress *progress)
{
    const struct mismatch *mismatch = mismatch_behind_hang(progress);
    char *stacks = diagnosis_details(progress->round.diagnosis);
    char *details =
        xasprintf("%s%s", mismatch ? mismatch->details : "", stacks);

    free(stacks);
    return details;
}

static struct stall_event describe_stall(const struct progress *progress)
{
    const struct mismatch *mismatch = mismatch_behind_hang(progress);
    int rank = mismatch ? mismatch->rank
                        : diagnosis_culprit(progress->round.diagnosis);

    return (struct stall_event){
        .kind = STALL_BEGAN,
        .rank = rank,
        .node = rank == NO_RANK ? NULL : progress->facts[rank].node,
        .quiet_ms =
            coordinator_now_ms(progress->coord) - progress->progress_ms};
}

static void warn(struct progress *progress)
{
    struct stall_event event = describe_stall(progress);
    char *details = describe_details(progress);
    char *text = xasprintf("no progress for %s: %s\n%s",
                           quiet_label(event.quiet_ms).text,
                           hangs_finding(progress), details);

    progress->warned = true;
    progress->warned_ms = progress->round.began_ms;
    event.text = text;
    progress_send_event(progress, event);
    free(text);
    free(details);
}

/* Makes the last round's finding the attempt's cause, and stops nothing. */
static void record_hang(const struct progress *progress)
{
    const struct mismatch *mismatch = mismatch_behind_hang(progress);
    struct stall_event event = describe_stall(progress);
    char *details = describe_details(progress);
    char *message =
        xasprintf("no progress for %s (--hang-timeout): %s",
                  quiet_label(event.quiet_ms).text, hangs_finding(progress));
    struct cause cause = {
        .kind = CAUSE_HANG,
        .blame = BLAME_ROOT_CAUSE,
        .at_ms = progress->progress_ms,
        .exit_code = EXIT_HANG,
        .rank = event.rank,
        .local_rank = NO_RANK,
        .node = event.node,
        .message = message,
        .file = mismatch ? mismatch->file : NULL,
        .line = mismatch ? mismatch->line : 0,
        .traceback = details,
    };

    if (event.rank != NO_RANK)
        cause.local_rank = progress->facts[event.rank].local_rank;
    /* A mismatch is the script's fault, and no node's. */
    coordinator_revise_cause(progress->coord, &cause,
                             event.rank == NO_RANK || mismatch
                                 ? NULL
                                 : progress->facts[event.rank].node_key);
    free(message);
    free(details);
}

/*
 * The cause is recorded before any signal is sent. A worker whose call is cut
 * short may go on and exit, and that must not pass for a success or a failure
 * of its own.
 */
static void time_out(struct progress *progress)
{
    progress->timed_out = progress->stalls->has_watched = true;
    record_hang(progress);
    hangs_ask_for_stacks(progress, true);
}

static void end_attempt(const struct progress *progress)
{
    if (!progress->warned)
        progress_send_event(progress, describe_stall(progress));
    record_hang(progress);
    coordinator_stop_attempt(progress->coord, "--hang-timeout has passed");
}

/* The attempt has gone on without these ranks, so they had exited. */
static void add_ranks_of_gone_members(const struct progress *progress)
{
    for (int i = 0; i < progress->members; i++) {
        const struct member_progress *own = &progress->by_member[i];

        for (int worker = 0; own->gone && worker < own->workers; worker++) {
            int rank = own->first_rank + worker;

            diagnosis_add(
                progress->round.diagnosis,
                &(struct stack){.state = STACK_EXITED, .ranks = {&rank, 1}});
        }
    }
}

/*
 * The members have sent the counts of their collectives with the stacks, and
 * have read the flight recorders for that.
 */
static void diagnose(struct progress *progress)
{
    struct stack_round *round = &progress->round;
    bool is_stalled = follows_failure(progress) ||
                      (is_watching(progress) &&
                       round->began_ms >= MIN(warning_deadline_ms(progress),
                                              end_deadline_ms(progress)));

    round->has_diagnosis = true;
    add_ranks_of_gone_members(progress);
    diagnosis_conclude(round->diagnosis);
    comparison_begin_urgent(progress->comparison,
                            is_stalled &&
                                    diagnosis_none_is_at_work(round->diagnosis)
                                ? COMPARE_IN_DEADLOCK
                                : COMPARE_CALLS);
}

static void close_round(struct progress *progress)
{
    struct stack_round *round = &progress->round;

    round->open = false;
    /* failures.c may be waiting for this round. */
    coordinator_wake_at(progress->coord, coordinator_now_ms(progress->coord));
    if (progress->timed_out &&
        coordinator_phase(progress->coord) == PHASE_RUNNING)
        end_attempt(progress);
    /*
     * A member that did not answer may be making progress; --node-timeout
     * covers it.
     */
    if (round->answers < progress->present_members || !is_watching(progress))
        return;
    if (round->began_ms >= end_deadline_ms(progress))
        time_out(progress);
    else if (round->began_ms >= warning_deadline_ms(progress))
        warn(progress);
}

void hangs_tick(struct progress *progress)
{
    const struct stack_round *round = &progress->round;
    bool is_late =
        coordinator_now_ms(progress->coord) >= round_deadline_ms(round);

    if (round->open && !round->has_diagnosis &&
        (round->answers >= progress->present_members || is_late))
        diagnose(progress);
    if (round->open && round->has_diagnosis &&
        (!comparison_is_urgent(progress->comparison) || is_late))
        close_round(progress);

    int64_t deadline_ms =
        round->open ? round_deadline_ms(round)
        : is_watching(progress)
            ? MIN(warning_deadline_ms(progress), end_deadline_ms(progress))
            : NEVER;
    if (coordinator_now_ms(progress->coord) >= deadline_ms)
        hangs_ask_for_stacks(progress, false);
    else
        coordinator_wake_at(progress->coord, deadline_ms);
}

void hangs_go_on_without(struct progress *progress,
                         struct member_progress *gone)
{
    gone->gone = true;
    progress->present_members--;
    progress->expecting_members -= gone->expects_progress;
    progress->waiting_members -= gone->only_waits;
    if (progress->round.open && gone->answered_round == progress->round.number)
        progress->round.answers--;
    coordinator_wake_at(progress->coord, coordinator_now_ms(progress->coord));
}

static void note_recovery(struct progress *progress, int64_t pause_ms)
{
    char *text =
        xasprintf("progress again, after %s", quiet_label(pause_ms).text);

    progress->warned = false;
    progress->longest_pause_ms = MAX(progress->longest_pause_ms, pause_ms);
    progress_send_event(progress, (struct stall_event){.kind = STALL_ENDED,
                                                       .rank = NO_RANK,
                                                       .text = text});
    free(text);
}

void hangs_handle_report(struct progress *progress,
                         const struct member_record *member,
                         const struct progress_report *report)
{
    struct member_progress *own = &progress->by_member[member->placement.index];
    /* Until the first step, anything but a wait is progress. */
    bool counts_waits = progress->expecting_members == 0 &&
                        (report->only_waits || own->only_waits);
    int64_t quiet_ms = counts_waits ? MIN(report->quiet_ms, report->waited_ms)
                                    : report->quiet_ms;
    /* Progress that comes after the timeout may be the work of our signal. */
    int64_t progress_ms = progress->timed_out
                              ? progress->progress_ms
                              : coordinator_now_ms(progress->coord) - quiet_ms;

    progress->waiting_members += report->only_waits - own->only_waits;
    own->only_waits = report->only_waits;
    progress->expecting_members += report->expected - own->expects_progress;
    own->expects_progress = report->expected;
    /*
     * An answer to a round repeats the time of the last step, which its way
     * here makes look a little later. So only a step after the round began is a
     * recovery.
     */
    if (progress->warned && progress_ms > progress->warned_ms)
        note_recovery(progress, progress_ms - progress->progress_ms);
    progress->progress_ms = MAX(progress->progress_ms, progress_ms);
    if (report->round == progress->round.number &&
        own->answered_round != report->round) {
        own->answered_round = report->round;
        progress->round.answers++;
    }
    hangs_tick(progress);
}
