#include "rendezvousd/run_metrics.h"

#include <event2/buffer.h>
#include <stdlib.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

/* In a larger run, only each launcher's slowest rank gets a series. */
#define ALL_RANKS_UP_TO 1024

enum family {
    RUN_STEP,
    RUN_STEP_RATE,
    RUN_QUIET,
    RANK_STEP,
    RANK_OWN,
    FAMILIES
};

static const struct {
    const char *name, *help;
} families[FAMILIES] = {
    [RUN_STEP] = {"run_step", "Steps of the foremost rank in this attempt."},
    [RUN_STEP_RATE] = {"run_steps_per_second", "The run's recent pace."},
    [RUN_QUIET] = {"run_quiet_seconds", "Time since the run's last progress."},
    [RANK_STEP] = {"rank_step", "Steps of one rank in this attempt."},
    [RANK_OWN] = {"rank_own_seconds", "A rank's own work in one step."},
};

/*
 * Prometheus wants the samples of a family together, so each family has a
 * buffer.
 */
struct page {
    struct evbuffer *samples[FAMILIES];
    char *run_labels; /* NULL for a run that is left out */
    bool all_ranks;
};

void metrics_print_label(FILE *out, const char *name, const char *value)
{
    char *safe = str_printable(value);

    fprintf(out, "%s=\"", name);
    for (const char *at = safe; *at; at++)
        fprintf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    fputc('"', out);
    free(safe);
}

static void add(struct page *page, enum family family, const char *labels,
                double value)
{
    evbuffer_add_printf(page->samples[family], "rendezvousd_%s{%s} %.12g\n",
                        families[family].name, labels, value);
}

static void add_run(struct page *page, const char *key,
                    const struct run_status *run)
{
    struct strbuf labels;

    free(page->run_labels);
    page->run_labels = NULL;
    if (run->step == 0)
        return;
    strbuf_open(&labels);
    metrics_print_label(labels.stream, "run", key);
    if (run->uid)
        metrics_print_label(labels.stream, ",uid", run->uid);
    page->run_labels = strbuf_close(&labels);
    page->all_ranks = run->world_size <= ALL_RANKS_UP_TO;
    add(page, RUN_STEP, page->run_labels, (double)run->step);
    add(page, RUN_STEP_RATE, page->run_labels,
        run->step_us ? 1e6 / (double)run->step_us : 0);
    add(page, RUN_QUIET, page->run_labels, (double)run->quiet_ms / 1000);
}

static void add_rank(struct page *page, const char *node, int rank,
                     const struct rank_status *progress)
{
    struct strbuf labels;

    strbuf_open(&labels);
    fprintf(labels.stream, "%s,rank=\"%d\"", page->run_labels, rank);
    metrics_print_label(labels.stream, ",node", node);
    add(page, RANK_STEP, strbuf_close(&labels), (double)progress->step);
    if (progress->own_us)
        add(page, RANK_OWN, labels.bytes, (double)progress->own_us / 1e6);
    free(labels.bytes);
}

static void add_member(struct page *page, const struct member_status *member)
{
    const struct rank_status *ranks = member->ranks.items;
    int slowest = 0;

    for (int i = 0; i < (int)member->ranks.count; i++) {
        if (page->all_ranks)
            add_rank(page, member->node, member->first_rank + i, &ranks[i]);
        if (ranks[i].own_us > ranks[slowest].own_us)
            slowest = i;
    }
    if (!page->all_ranks && member->ranks.count > 0)
        add_rank(page, member->node, member->first_rank + slowest,
                 &ranks[slowest]);
}

static void status_cb(const char *key, const struct message *message, void *arg)
{
    struct page *page = arg;

    if (message->type == MESSAGE_RUN_STATUS)
        add_run(page, key, &message->run_status);
    else if (message->type == MESSAGE_MEMBER_STATUS && page->run_labels)
        add_member(page, &message->member_status);
}

void run_metrics_write(struct evbuffer *out, struct server *server)
{
    struct page page = {0};

    for (int i = 0; i < FAMILIES; i++)
        page.samples[i] = xcheck(evbuffer_new());
    server_send_all_status(server, status_cb, &page);
    for (int i = 0; i < FAMILIES; i++) {
        evbuffer_add_printf(
            out, "# HELP rendezvousd_%s %s\n# TYPE rendezvousd_%s gauge\n",
            families[i].name, families[i].help, families[i].name);
        evbuffer_add_buffer(out, page.samples[i]);
        evbuffer_free(page.samples[i]);
    }
    free(page.run_labels);
}
