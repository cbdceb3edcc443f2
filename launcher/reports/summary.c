#include "launcher/reports/summary.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "src/net/endpoint.h"
#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

#define REPORT_VERSION 1
#define MESSAGE_MAX_LINES 8

static void print_layout(FILE *out, const struct plan *plan,
                         const struct placement *placement)
{
    const struct setting *workers = &plan->settings[OPT_NPROC_PER_NODE];
    bool several = placement->group_world_size > 1;
    bool sourced = workers->origin != ORIGIN_DEFAULT;

    if (!several && !sourced)
        return;
    fputs(" (", out);
    if (placement->fewest_workers != placement->most_workers)
        fprintf(out, "%d to ", placement->fewest_workers);
    if (several)
        fprintf(out, "%d each%s", placement->most_workers, sourced ? ", " : "");
    if (sourced)
        fprintf(out, "from %s", workers->source);
    fputs(")", out);
}

void summary_print_start(const struct node_context *node,
                         const struct run_state *run, const char *master_addr,
                         enum auth_method method)
{
    const struct plan *plan = node->plan;
    const struct placement *placement = &run->placement;
    struct strbuf line;

    if (!plan_prints_for_run(plan, placement->index))
        return;
    strbuf_open(&line);
    fprintf(line.stream, "%d rank%s on %d node%s", placement->world_size,
            str_plural(placement->world_size), placement->group_world_size,
            str_plural(placement->group_world_size));
    print_layout(line.stream, plan, placement);
    fprintf(line.stream, ", master %s%s",
            endpoint_label(master_addr, run->store_port).text,
            method == AUTH_NONE   ? ", unauthenticated"
            : method == AUTH_STEP ? ", unauthenticated: with no token and no "
                                    "MUNGE, each of the step's tasks is "
                                    "admitted once"
                                  : "");
    log_info("%s", strbuf_close(&line));
    free(line.bytes);
}

static void print_indented(const char *lead, const char *text, int max_lines)
{
    for (int shown = 0; *text && shown < max_lines; shown++) {
        int length = (int)strcspn(text, "\n");

        log_error("  %s%.*s", shown == 0 ? lead : "", length, text);
        text += length + (text[length] == '\n');
    }
}

static const char *after_first_line(const char *text)
{
    const char *end = strchr(text, '\n');

    return end ? end + 1 : "";
}

void summary_print_lines(const char *text)
{
    print_indented("", text, INT32_MAX);
}

void summary_print_cause(const struct cause *cause)
{
    char *headline = cause_headline(cause);
    char *location = cause->file
                         ? xasprintf("%s:%d: ", cause->file, cause->line)
                         : xstrdup("");

    log_error("%s", headline);
    if (cause_is_on_most_ranks(cause))
        print_indented("", after_first_line(cause->message),
                       MESSAGE_MAX_LINES - 1);
    else if (cause_is_worker_exit(cause) && (cause->message || cause->file))
        print_indented(location,
                       cause->message ? cause->message : "Python was here",
                       MESSAGE_MAX_LINES);
    if (cause->traceback)
        summary_print_lines(cause->traceback);
    if (cause->blame == BLAME_PEER_ERROR)
        log_error("  this only says that a peer went away, so the fault is "
                  "likely another rank's, which had not yet exited");
    free(location);
    free(headline);
}

void summary_print(const struct run_state *verdict)
{
    struct cause shown = verdict->cause, *cause = &shown;
    int stopped = verdict->stopped_workers;

    /* A rank that calls MPI_Abort waits to be stopped with the others. */
    if (cause->kind == CAUSE_EXIT && cause->rank != NO_RANK)
        stopped = MIN(stopped, verdict->placement.world_size - 1);

    /* Slurm's signal may reach a worker before it reaches its launcher. */
    if (verdict->signal && cause->signal == verdict->signal)
        cause->blame = BLAME_STOPPED_BY_US;

    if (verdict->signal && cause->kind == CAUSE_NONE)
        log_info("stopped by %s on %s%s", signal_label(verdict->signal).text,
                 verdict->signal_node,
                 verdict->standby ? "" : "; every worker exited 0");
    else if (verdict->signal)
        log_error("stopped by %s on %s", signal_label(verdict->signal).text,
                  verdict->signal_node);
    if (cause->kind == CAUSE_NONE)
        return;
    summary_print_cause(cause);
    if (stopped > 0 && !verdict->signal)
        log_error("stopped %d %srank%s", stopped,
                  cause_is_worker_exit(cause) ? "other " : "",
                  str_plural(stopped));
}

static json_t *number_if(bool known, int number)
{
    return known ? json_integer(number) : json_null();
}

json_t *summary_describe_cause(const struct cause *cause)
{
    if (cause->kind == CAUSE_NONE)
        return json_null();

    char *ending = cause_ending(cause);
    json_t *object = json_pack(
        "{ss so so so so so so so}", "kind", cause_kind_name(cause->kind),
        "rank", number_if(cause->rank != NO_RANK, cause->rank), "node",
        json_text(cause->node), "message",
        json_text(cause->message ? cause->message : ending), "local_rank",
        number_if(cause->rank != NO_RANK, cause->local_rank), "signal",
        number_if(cause->signal, cause->signal), "file", json_text(cause->file),
        "line", number_if(cause->file, cause->line));
    if (cause_is_on_most_ranks(cause))
        json_object_set_new(object, "failed_ranks",
                            json_integer(cause->failed_ranks));
    free(ending);
    return object;
}

void summary_write_report(const struct plan *plan,
                          const struct run_state *verdict, json_t *findings)
{
    const char *path = plan_text(plan, OPT_REPORT);

    if (!path)
        return;

    json_t *report = xcheck(
        json_pack("{si so si si si so}", "version", REPORT_VERSION, "run_id",
                  json_text(plan_text(plan, OPT_RDZV_ID)), "world_size",
                  verdict->placement.world_size, "exit_code",
                  verdict->cause.exit_code, "restarts", verdict->attempt,
                  "cause", summary_describe_cause(&verdict->cause)));
    json_object_update(report, findings);

    char *text = xcheck(json_dumps(report, JSON_REAL_PRECISION(6)));
    char *line = xasprintf("%s\n", text);

    if (file_replace(path, line, strlen(line)) < 0)
        log_warning("cannot write the report %s: %m", path);
    free(line);
    free(text);
    json_decref(report);
}
