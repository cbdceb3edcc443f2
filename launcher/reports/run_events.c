#include "launcher/reports/run_events.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/reports/summary.h"
#include "launcher/reports/timeline_log.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

#define MAX_STRAGGLERS 1024

struct chronicle {
    const struct plan *plan;
    struct journal *journal;
    int attempt;
    bool speaks;        /* for the launchers that share its output */
    json_t *stragglers; /* as in the report */
};

struct chronicle *chronicle_create(const struct setup *setup,
                                   const char *log_folder)
{
    struct chronicle *chronicle = xcalloc(1, sizeof(*chronicle));

    chronicle->plan = setup->plan;
    chronicle->journal = journal_open(setup, log_folder);
    chronicle->stragglers = xcheck(json_array());
    return chronicle;
}

static void record(const struct chronicle *chronicle, const char *event,
                   json_t *details)
{
    journal_write(chronicle->journal, event, chronicle->attempt,
                  xcheck(details));
}

void chronicle_attempt_began(struct chronicle *chronicle,
                             const struct order *order)
{
    const struct placement *placement = &order->placement;
    bool after_failure = order->cause.blame != BLAME_INDUCED;

    chronicle->attempt = order->attempt;
    chronicle->speaks = plan_speaks_for_run(chronicle->plan, placement->index);
    record(chronicle, "attempt_began",
           json_pack("{si si si so}", "world_size", placement->world_size,
                     "first_rank", placement->first_rank, "workers",
                     chronicle->plan->workers, "cause",
                     after_failure ? verdict_describe_cause(&order->cause)
                                   : json_null()));
}

void chronicle_worker_failed(struct chronicle *chronicle,
                             const struct cause *failure)
{
    if (failure->blame != BLAME_INDUCED)
        record(chronicle, "failure",
               json_pack("{so}", "cause", verdict_describe_cause(failure)));
}

void chronicle_attempt_ended(struct chronicle *chronicle)
{
    record(chronicle, "attempt_ended", json_object());
}

/* Returns whether the rank is new to the list. */
static bool note_straggler(struct chronicle *chronicle, json_t *straggler)
{
    json_t *known;
    size_t i;

    json_array_foreach (chronicle->stragglers, i, known)
        if (json_equal(json_object_get(known, "rank"),
                       json_object_get(straggler, "rank")) &&
            json_equal(json_object_get(known, "node"),
                       json_object_get(straggler, "node")))
            return false;
    return i < MAX_STRAGGLERS &&
           json_array_append(chronicle->stragglers, straggler) == 0;
}

static void say(const struct chronicle *chronicle,
                const struct stall_news *news)
{
    if (!news->text || !chronicle->speaks)
        return;

    int length = (int)strcspn(news->text, "\n");
    (news->kind == STALL_ENDED ? log_info : log_warning)("%.*s", length,
                                                         news->text);
    verdict_print_lines(news->text + length + (news->text[length] == '\n'));
}

void chronicle_stall(struct chronicle *chronicle, const struct stall_news *news)
{
    json_t *subject = xcheck(json_pack(
        "{so so}", "rank",
        news->rank == NO_RANK ? json_null() : json_integer(news->rank), "node",
        json_text(news->node)));

    if (news->kind == STALL_STRAGGLER) {
        json_object_set_new(subject, "slowdown",
                            json_real(news->slowdown_percent / 100.0));
        if (note_straggler(chronicle, subject)) {
            say(chronicle, news);
            record(chronicle, "straggler",
                   json_pack("{sO}", "suspect", subject));
        }
    } else if (news->kind == STALL_BEGAN) {
        say(chronicle, news);
        record(chronicle, "stall_began",
               json_pack("{sf sO}", "quiet_seconds",
                         (double)news->quiet_ms / 1000, "suspect", subject));
    } else if (news->kind == STALL_ENDED) {
        say(chronicle, news);
        record(chronicle, "stall_ended", json_object());
    }
    json_decref(subject);
}

void chronicle_finish(struct chronicle *chronicle, const struct order *verdict)
{
    record(chronicle, "run_ended",
           json_pack("{si so}", "exit_code", verdict->cause.exit_code, "cause",
                     verdict_describe_cause(&verdict->cause)));
    verdict_write_report(chronicle->plan, verdict, chronicle->stragglers);
    journal_close(chronicle->journal);
    json_decref(chronicle->stragglers);
    free(chronicle);
}
