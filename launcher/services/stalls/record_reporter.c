#include "launcher/services/stalls/record_reporter.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/services/stalls/collective_record.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"
#include "src/wire/stall_timing.h"

/* This keeps a report within the size of one message. */
#define RECORDS_PER_MESSAGE 32
/* The attempt closes if the coordinator has asked nothing for this long. */
#define LAST_QUESTION_TIMEOUT_MS (RECORD_ANSWER_TIMEOUT_MS + 1000)

struct recorded_worker {
    struct collective_record *record; /* or NULL */
    int programs;
    bool has_finished;
};

struct record_reporter {
    const struct service_context *context;
    struct recorded_worker *workers;
    int worker_count, exited;
    struct event *timer;
    bool has_records;
    /*
     * Our stop reaches each rank at another step, and its signal handler may
     * then call collectives. So we do not read the records again after it.
     */
    bool is_final;
    bool is_disconnected;
    bool is_done;
};

/* One message under construction. */
struct report_part {
    struct rank_record records[RECORDS_PER_MESSAGE];
    int64_t lines[RECORDS_PER_MESSAGE][RECENT_LINES];
    size_t count;
    struct strv texts;
};

static void send_part(const struct record_reporter *reporter,
                      struct report_part *part, int round, bool more_follow)
{
    service_send(
        reporter->context,
        &(struct message){
            .type = MESSAGE_RECORD_REPORT,
            .record_report = {.attempt = reporter->context->run->attempt,
                              .round = round,
                              .is_part = more_follow,
                              .is_final = reporter->is_final,
                              .records = {part->records, part->count}}});
    strv_clear(&part->texts);
    part->count = 0;
}

static const struct group_question *
find_question(const struct record_question *question, const char *key)
{
    for (size_t i = 0; i < question->groups.count; i++)
        if (streq(question->groups.items[i].key, key))
            return &question->groups.items[i];
    return NULL;
}

static void add_worker(const struct record_reporter *reporter,
                       struct collective_record *record,
                       const struct record_question *question, bool repeats_all,
                       struct report_part *part)
{
    for (int group = 0; group < collective_record_group_count(record);
         group++) {
        const struct group_question *asked =
            find_question(question, collective_record_group_key(record, group));

        if (!asked && !repeats_all &&
            !collective_record_has_news(record, group))
            continue;
        if (part->count == RECORDS_PER_MESSAGE)
            send_part(reporter, part, question->round, true);

        size_t index = part->count++;
        part->records[index] =
            collective_record_describe(record, group, &part->texts);
        if (asked)
            collective_record_answer(record, group, asked,
                                     question->wants_calls ? part->lines[index]
                                                           : NULL,
                                     &part->records[index], &part->texts);
    }
}

static void refresh(const struct record_reporter *reporter)
{
    for (int i = 0; i < reporter->worker_count && !reporter->is_final; i++)
        if (reporter->workers[i].record)
            collective_record_refresh(reporter->workers[i].record,
                                      reporter->workers[i].has_finished);
}

/*
 * While the ranks move, the coordinator's questions come before the timer, and
 * the answers carry the counts. So we then send nothing unasked.
 */
static void report(struct record_reporter *reporter,
                   const struct record_question *question, bool repeats_all)
{
    int members = reporter->context->run->placement.members;
    struct report_part *part = xcalloc(1, sizeof(*part));

    refresh(reporter);
    for (int i = 0; i < reporter->worker_count; i++)
        if (reporter->workers[i].record)
            add_worker(reporter, reporter->workers[i].record, question,
                       repeats_all, part);
    if (part->count > 0 || question->round > 0 || repeats_all)
        send_part(reporter, part, question->round, false);
    free(part);
    timer_start(reporter->timer, reporter->is_final
                                     ? LAST_QUESTION_TIMEOUT_MS
                                     : comparison_interval_ms(members) * 3 / 2);
}

static void report_all(struct record_reporter *reporter)
{
    if (reporter->has_records)
        report(reporter, &(struct record_question){0}, true);
}

void record_reporter_flush(struct record_reporter *reporter)
{
    if (reporter->has_records && !reporter->is_final)
        report(reporter, &(struct record_question){0}, false);
}

static void allow_close(const struct record_reporter *reporter)
{
    reporter->context->links.ready(reporter->context->links.arg);
}

static void timer_cb(evutil_socket_t fd, short events, void *arg)
{
    struct record_reporter *reporter = arg;

    record_reporter_flush(reporter);
    if (reporter->is_final)
        allow_close(reporter);
}

/*
 * A script may divide the workers into worlds of its own. Their groups would
 * have equal keys, so only the world that we have formed is recorded.
 */
static bool is_in_our_world(const struct record_reporter *reporter,
                            const struct api_call *call)
{
    const struct placement *placement = &reporter->context->run->placement;
    char *expected = xasprintf("%d %d", placement->first_rank + call->worker,
                               placement->world_size);
    bool is_equal = call->length == strlen(expected) &&
                    memcmp(call->body, expected, call->length) == 0;

    free(expected);
    return is_equal;
}

void record_reporter_add(struct record_reporter *reporter,
                         const struct api_call *call)
{
    struct recorded_worker *worker = &reporter->workers[call->worker];
    struct collective_record *record =
        !reporter->is_final && is_in_our_world(reporter, call)
            ? collective_record_create(
                  reporter->context->run->placement.first_rank + call->worker,
                  worker->programs++)
            : NULL;

    if (!record) {
        api_client_refuse(call->caller, "its collectives are not recorded");
        return;
    }
    collective_record_destroy(worker->record);
    worker->record = record;
    api_client_answer_with_fd(call->caller, collective_record_fd(record));
    /* The coordinator must know to wait for us, however short the run is. */
    if (!reporter->has_records) {
        reporter->has_records = true;
        report_all(reporter);
    }
}

void record_reporter_answer(struct record_reporter *reporter,
                            const struct record_question *question)
{
    if (question->attempt != reporter->context->run->attempt)
        return;
    if (question->is_done) {
        reporter->is_done = true;
        allow_close(reporter);
    } else {
        report(reporter, question, false);
    }
}

void record_reporter_on_stop(struct record_reporter *reporter)
{
    refresh(reporter);
    reporter->is_final = true;
    report_all(reporter);
}

void record_reporter_on_worker_exited(struct record_reporter *reporter,
                                      int worker, int status)
{
    reporter->workers[worker].has_finished = status == 0;
    if (++reporter->exited == reporter->worker_count && !reporter->is_final)
        record_reporter_on_stop(reporter);
}

void record_reporter_on_disconnect(struct record_reporter *reporter)
{
    reporter->is_disconnected = true;
    if (reporter->has_records)
        allow_close(reporter);
}

void record_reporter_on_reconnect(struct record_reporter *reporter)
{
    reporter->is_disconnected = false;
    report_all(reporter);
}

bool record_reporter_delays_close(const struct record_reporter *reporter)
{
    return reporter->is_final && !reporter->is_done &&
           !reporter->is_disconnected && evtimer_pending(reporter->timer, NULL);
}

struct record_reporter *
record_reporter_create(const struct service_context *context)
{
    struct record_reporter *reporter = xcalloc(1, sizeof(*reporter));

    reporter->context = context;
    reporter->worker_count = context->node->plan->workers;
    reporter->workers =
        xcalloc(reporter->worker_count + 1, sizeof(*reporter->workers));
    reporter->timer = xcheck(evtimer_new(context->base, timer_cb, reporter));
    return reporter;
}

void record_reporter_destroy(struct record_reporter *reporter)
{
    for (int i = 0; i < reporter->worker_count; i++)
        collective_record_destroy(reporter->workers[i].record);
    event_free(reporter->timer);
    free(reporter->workers);
    free(reporter);
}
