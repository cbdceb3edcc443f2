#include "src/timeline/time_split.h"

#include <stdio.h>
#include <stdlib.h>

#include "src/util/macros.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

const char *const time_use_names[TIME_USE_COUNT] = {
    [TIME_STARTUP] = "start-up", [TIME_TRAINING] = "training",
    [TIME_STALLS] = "stalls",    [TIME_RESTARTS] = "restarts",
    [TIME_WAITING] = "waiting",
};

struct splitter {
    const struct launcher_log *log;
    struct periods periods;
    double reached; /* the end of the last period */
    double limit;   /* the end of the attempt */
    bool standby;
    size_t next_stall;
};

/* Gives the time from the last period's end up to that moment to one use. */
static void spend(struct splitter *splitter, enum time_use use, double until)
{
    until = MIN(until, splitter->limit);
    if (until <= splitter->reached)
        return;
    splitter->periods.items[splitter->periods.count++] =
        (struct period){splitter->reached, until, use, splitter->standby};
    splitter->reached = until;
}

/* The same, but any stall within that time counts as such. */
static void spend_around_stalls(struct splitter *splitter, enum time_use use,
                                double until)
{
    const struct launcher_log *log = splitter->log;

    for (; splitter->next_stall < log->stall_count; splitter->next_stall++) {
        const struct logged_stall *stall = &log->stalls[splitter->next_stall];

        if (stall->began >= until)
            break;
        spend(splitter, use, stall->began);
        spend(splitter, TIME_STALLS, MIN(stall->ended, until));
        if (stall->ended > until)
            break;
    }
    spend(splitter, use, until);
}

static void split_attempt(struct splitter *splitter, size_t index)
{
    const struct launcher_log *log = splitter->log;
    const struct logged_attempt *attempt = &log->attempts[index];
    bool is_last = index + 1 == log->attempt_count;
    enum time_use after_training = is_last ? TIME_WAITING : TIME_RESTARTS;

    splitter->limit = launcher_log_end_of(log, index);
    splitter->standby = attempt->standby;

    double stop = launcher_log_stop_of(log, index);
    /* Where no step is ever seen, start-up cannot be told from the work. */
    if (log->has_steps)
        spend_around_stalls(splitter,
                            attempt->number == 0 ? TIME_STARTUP : TIME_RESTARTS,
                            MIN(attempt->first_step, stop));
    /* A node counts as lost only long after the others have stood still. */
    if (attempt->steps > 0 &&
        streq(field_text(logged_attempt_cause(attempt), "kind"), "node_lost")) {
        spend_around_stalls(splitter, TIME_TRAINING,
                            MIN(attempt->last_step, stop));
        spend_around_stalls(splitter, after_training, stop);
    }
    spend_around_stalls(splitter, TIME_TRAINING, stop);
    spend(splitter, after_training, attempt->wait_began);
    spend(splitter, TIME_WAITING, NOT_YET);
}

struct periods time_split_periods(const struct launcher_log *log)
{
    /* Each of an attempt's six parts may also cut a stall in two. */
    size_t most = 1 + 12 * log->attempt_count + 2 * log->stall_count;
    struct splitter splitter = {.log = log,
                                .periods.items =
                                    xcalloc(most, sizeof(struct period)),
                                .reached = log->began,
                                .limit = log->ended};

    spend(&splitter, TIME_WAITING,
          log->attempt_count > 0 ? log->attempts[0].began : NOT_YET);
    for (size_t i = 0; i < log->attempt_count; i++)
        split_attempt(&splitter, i);
    return splitter.periods;
}

void time_split_add(struct time_split *split, const struct launcher_log *log,
                    double until)
{
    struct periods periods = time_split_periods(log);

    for (size_t i = 0; i < periods.count && periods.items[i].began < until; i++)
        split->seconds[periods.items[i].use] +=
            MIN(periods.items[i].ended, until) - periods.items[i].began;
    free(periods.items);
}

double time_split_total(const struct time_split *split)
{
    double total = 0;

    for (int use = 0; use < TIME_USE_COUNT; use++)
        total += split->seconds[use];
    return total;
}

struct label seconds_label(double seconds)
{
    struct label label;

    if (seconds < 0.05 || seconds >= 9.95)
        return age_label((int64_t)(MIN(MAX(seconds, 0), 1e12) * 1000) + 500);
    snprintf(label.text, sizeof(label.text), "%.1fs", seconds);
    return label;
}
