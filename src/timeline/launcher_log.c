#include "src/timeline/launcher_log.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/macros.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

const char *field_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

double field_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

int field_int(const json_t *object, const char *key)
{
    json_int_t number = json_integer_value(json_object_get(object, key));

    return (int)MAX(MIN(number, INT_MAX / 2), INT_MIN / 2);
}

json_t *logged_attempt_cause(const struct logged_attempt *attempt)
{
    json_t *cause = json_object_get(attempt->outcome, "cause");

    return json_is_object(cause) ? cause : NULL;
}

double launcher_log_end_of(const struct launcher_log *log, size_t attempt)
{
    return attempt + 1 < log->attempt_count
               ? MAX(log->attempts[attempt + 1].began,
                     log->attempts[attempt].began)
               : log->ended;
}

double launcher_log_stop_of(const struct launcher_log *log, size_t attempt)
{
    return MIN(log->attempts[attempt].stop_began,
               launcher_log_end_of(log, attempt));
}

/* Makes room for an attempt at that index. */
static struct logged_attempt *insert_attempt(struct launcher_log *log,
                                             size_t index, int number)
{
    log->attempts = xreallocarray(log->attempts, log->attempt_count + 1,
                                  sizeof(*log->attempts));
    memmove(log->attempts + index + 1, log->attempts + index,
            (log->attempt_count++ - index) * sizeof(*log->attempts));
    log->attempts[index] = (struct logged_attempt){.number = number,
                                                   .began = NOT_YET,
                                                   .first_step = NOT_YET,
                                                   .stop_began = NOT_YET,
                                                   .wait_began = NOT_YET};
    return &log->attempts[index];
}

static void set_outcome(struct logged_attempt *attempt, json_t *event)
{
    json_incref(event);
    json_decref(attempt->outcome);
    attempt->outcome = event;
}

static void begin_attempt(struct launcher_log *log, json_t *event, bool standby)
{
    size_t count = log->attempt_count;

    /* A log without restart_began has the cause only in the next attempt. */
    if (count > 0 && !log->attempts[count - 1].outcome)
        set_outcome(&log->attempts[count - 1], event);

    struct logged_attempt *attempt =
        insert_attempt(log, count, field_int(event, "attempt"));
    attempt->standby = standby;
    attempt->world_size = field_int(event, "world_size");
    attempt->first_rank = field_int(event, "first_rank");
    attempt->workers = field_int(event, "workers");
    attempt->node_list = json_incref(json_object_get(event, "node_list"));
    attempt->began = log->ended;
}

static void add_steps(struct launcher_log *log, struct logged_attempt *attempt,
                      const json_t *event)
{
    int64_t steps = json_integer_value(json_object_get(event, "steps"));

    if (steps <= 0)
        return;
    log->has_steps = true;
    attempt->first_step =
        MIN(attempt->first_step,
            log->ended - field_number(event, "first_step_age"));
    if (steps > attempt->steps)
        attempt->last_step = log->ended - field_number(event, "last_step_age");
    attempt->steps = MAX(attempt->steps, steps);
}

/* Overlapping stalls become one, since each launcher has seen the same. */
static void add_stall(struct launcher_log *log, struct logged_stall stall)
{
    size_t at = log->stall_count;

    while (at > 0 && log->stalls[at - 1].began > stall.ended)
        at--;
    if (at > 0 && log->stalls[at - 1].ended > stall.began &&
        field_int(log->stalls[at - 1].event, "attempt") ==
            field_int(stall.event, "attempt")) {
        log->stalls[at - 1].ended = MIN(log->stalls[at - 1].ended, stall.ended);
        return;
    }
    while (at > 0 && log->stalls[at - 1].began > stall.began)
        at--;
    log->stalls =
        xreallocarray(log->stalls, log->stall_count + 1, sizeof(stall));
    memmove(log->stalls + at + 1, log->stalls + at,
            (log->stall_count++ - at) * sizeof(stall));
    log->stalls[at] = stall;
    json_incref(stall.event);
}

static void end_stall(struct launcher_log *log)
{
    if (log->stall_count > 0) {
        struct logged_stall *last = &log->stalls[log->stall_count - 1];

        last->ended = MIN(last->ended, log->ended);
    }
}

static void add_to_attempt(struct launcher_log *log,
                           struct logged_attempt *attempt, const char *kind,
                           json_t *event)
{
    if (streq(kind, "steps"))
        add_steps(log, attempt, event);
    if (streq(kind, "stall_began"))
        add_stall(log,
                  (struct logged_stall){
                      log->ended - MAX(field_number(event, "quiet_seconds"), 0),
                      NOT_YET, event});
    if (streq(kind, "stall_ended"))
        end_stall(log);
    if (streq(kind, "stop_began") || streq(kind, "attempt_ended")) {
        attempt->stop_began = MIN(attempt->stop_began, log->ended);
        end_stall(log);
    }
    if (streq(kind, "wait_began"))
        attempt->wait_began = MIN(attempt->wait_began, log->ended);
    if (streq(kind, "wait_began") || streq(kind, "restart_began") ||
        streq(kind, "run_ended"))
        set_outcome(attempt, event);
}

void launcher_log_add(struct launcher_log *log, double time, json_t *event)
{
    const char *kind = field_text(event, "event");

    if (log->began == 0)
        log->began = time;
    /* The wall clock may have been set back. */
    log->ended = MAX(log->ended, time);
    if (streq(kind, "run_ended") && !json_object_get(event, "left_run")) {
        log->has_verdict = true;
        log->exit_code = field_int(event, "exit_code");
    }
    if (streq(kind, "attempt_began") || streq(kind, "standby_began"))
        begin_attempt(log, event, streq(kind, "standby_began"));
    else if (log->attempt_count > 0 &&
             log->attempts[log->attempt_count - 1].number ==
                 field_int(event, "attempt"))
        add_to_attempt(log, &log->attempts[log->attempt_count - 1], kind,
                       event);
}

/*
 * A launcher that was cut off has only its own view of why the attempt ended.
 */
static int weight_of(const json_t *outcome)
{
    if (!outcome)
        return 0;
    return json_object_get(outcome, "made_alone") ? 1 : 2;
}

static void merge_attempt(struct logged_attempt *attempt,
                          const struct logged_attempt *other)
{
    attempt->world_size = MAX(attempt->world_size, other->world_size);
    if (!json_is_string(attempt->node_list)) {
        json_decref(attempt->node_list);
        attempt->node_list = json_incref(other->node_list);
    }
    attempt->steps = MAX(attempt->steps, other->steps);
    attempt->began = MIN(attempt->began, other->began);
    attempt->first_step = MIN(attempt->first_step, other->first_step);
    attempt->last_step = MAX(attempt->last_step, other->last_step);
    attempt->stop_began = MIN(attempt->stop_began, other->stop_began);
    attempt->wait_began = MIN(attempt->wait_began, other->wait_began);
    if (weight_of(other->outcome) > weight_of(attempt->outcome))
        set_outcome(attempt, other->outcome);
}

void launcher_log_merge(struct launcher_log *log,
                        const struct launcher_log *other)
{
    size_t at = 0;

    if (other->has_verdict &&
        (!log->has_verdict || other->ended > log->ended)) {
        log->has_verdict = true;
        log->exit_code = other->exit_code;
    }
    log->began = log->began == 0 ? other->began : MIN(log->began, other->began);
    log->ended = MAX(log->ended, other->ended);
    log->has_steps |= other->has_steps;
    for (size_t i = 0; i < other->attempt_count; i++) {
        int number = other->attempts[i].number;

        while (at < log->attempt_count && log->attempts[at].number < number)
            at++;
        if (at == log->attempt_count || log->attempts[at].number != number)
            insert_attempt(log, at, number);
        merge_attempt(&log->attempts[at], &other->attempts[i]);
    }
    for (size_t i = 0; i < other->stall_count; i++)
        add_stall(log, other->stalls[i]);
}

static void drop_first(struct launcher_log *log, size_t attempts, size_t stalls)
{
    for (size_t i = 0; i < attempts; i++) {
        json_decref(log->attempts[i].node_list);
        json_decref(log->attempts[i].outcome);
    }
    for (size_t i = 0; i < stalls; i++)
        json_decref(log->stalls[i].event);
    log->attempt_count -= attempts;
    log->stall_count -= stalls;
    for (size_t i = 0; i < log->attempt_count; i++)
        log->attempts[i] = log->attempts[i + attempts];
    for (size_t i = 0; i < log->stall_count; i++)
        log->stalls[i] = log->stalls[i + stalls];
}

void launcher_log_forget_first(struct launcher_log *log)
{
    size_t stalls = 0;

    log->began = log->attempts[1].began;
    while (stalls < log->stall_count && log->stalls[stalls].ended <= log->began)
        stalls++;
    drop_first(log, 1, stalls);
}

void launcher_log_clear(struct launcher_log *log)
{
    drop_first(log, log->attempt_count, log->stall_count);
    free(log->attempts);
    free(log->stalls);
    *log = (struct launcher_log){0};
}
