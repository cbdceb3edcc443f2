#include "launcher/reports/console.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/rankctl_command.h"
#include "launcher/common/shared_output.h"
#include "launcher/rendezvous/master_addr.h"
#include "src/net/endpoint.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define MESSAGE_MAX_LINES 8
/* This keeps a join within the size of one message. */
#define WARNINGS_MAX_BYTES 16384

void console_print_warnings(struct plan *plan)
{
    log_collect_warnings(NULL);
    for (size_t i = 0; i < plan->warnings.count; i++)
        log_warning("%s", plan->warnings.items[i]);
    strv_clear(&plan->warnings);
}

void console_limit_warnings(struct plan *plan)
{
    size_t bytes = 0;

    log_collect_warnings(NULL);
    for (size_t i = 0; i < plan->warnings.count; i++)
        bytes += strlen(plan->warnings.items[i]);
    if (bytes > WARNINGS_MAX_BYTES)
        console_print_warnings(plan);
}

void console_print_notice(struct notice notice)
{
    (notice.warning ? log_warning : log_info)(
        "%s%s", notice.text, notice.shows_time ? log_time().text : "");
}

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

static void print_start(const struct plan *plan, const struct run_state *run,
                        enum auth_method method)
{
    const struct placement *placement = &run->placement;
    struct strbuf line;

    strbuf_open(&line);
    fprintf(line.stream, "%d rank%s on %d node%s", placement->world_size,
            str_plural(placement->world_size), placement->group_world_size,
            str_plural(placement->group_world_size));
    print_layout(line.stream, plan, placement);
    fprintf(
        line.stream, ", master %s%s",
        endpoint_label(master_addr_presumed(plan, run), run->store_port).text,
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

static void print_cause(const struct cause *cause, const char *headline)
{
    char *location = cause->file
                         ? xasprintf("%s:%d: ", cause->file, cause->line)
                         : xstrdup("");

    log_error("%s%s", headline, log_time().text);
    if (cause->message && cause_is_on_most_ranks(cause))
        print_indented("", after_first_line(cause->message),
                       MESSAGE_MAX_LINES - 1);
    else if (cause_is_worker_exit(cause) && (cause->message || cause->file))
        print_indented(location,
                       cause->message ? cause->message : "Python was here",
                       MESSAGE_MAX_LINES);
    if (cause->traceback)
        print_indented("", cause->traceback, INT32_MAX);
    if (cause->blame == BLAME_PEER_ERROR)
        log_error("  this only says that a peer went away, so the fault is "
                  "likely another rank's, which had not yet exited or had "
                  "exited 0 too early");
    free(location);
}

static void print_health(const struct cause *cause)
{
    if (cause->finding)
        log_error("  the health checks of %s say: %s", cause->node,
                  cause->finding);
    if (cause->program_xid)
        log_error("  %s", cause->program_xid);
}

static void print_new_cause(struct console_state *console,
                            const struct cause *cause)
{
    char *headline = cause_headline(cause);
    char *key =
        xasprintf("%s\n%s", headline, cause->message ? cause->message : "");

    if (!streq(key, console->printed_cause))
        print_cause(cause, headline);
    /* The checks may have ended only after the cause was printed. */
    if (!console->has_printed_health || !streq(key, console->printed_cause))
        print_health(cause);
    console->has_printed_health = cause->finding || cause->program_xid;
    free(console->printed_cause);
    console->printed_cause = key;
    free(headline);
}

static bool is_failure(const struct cause *cause)
{
    return cause->kind != CAUSE_NONE && cause->blame != BLAME_STOPPED_BY_US;
}

static void print_hold(const struct plan *plan, const struct run_state *run)
{
    char *advice = advise_restart(plan);

    log_error("the run has failed, and keeps its nodes for %s (--hold)%s",
              duration_label(run->hold_ms).text, log_time().text);
    log_error("  to try again with the script as it is then, %s", advice);
    free(advice);
}

/* A hang's stacks must not wait for workers that may never obey their TERM. */
static void follow_stop(struct console_state *console,
                        const struct run_state *before,
                        const struct run_state *run)
{
    if (is_failure(&run->cause) && !run->signal &&
        (run->cause.kind == CAUSE_HANG || run->stop_is_slow || run->hold_ms))
        print_new_cause(console, &run->cause);
    if (run->hold_ms && !before->hold_ms)
        print_hold(console->node->plan, run);
}

void console_follow_run(struct console_state *console,
                        const struct run_state *before,
                        const struct run_state *run, enum auth_method method)
{
    const struct plan *plan = console->node->plan;
    /* A spare with an output of its own has no part in these events. */
    bool prints = run->print_role == PRINTS_ALL &&
                  (!run->standby || output_may_be_shared(plan));

    if (before->placement.members > 0 && run->attempt > before->attempt) {
        if (prints && run->phase < PHASE_STOPPING && is_failure(&run->cause))
            print_new_cause(console, &run->cause);
        if (run->restarts == before->restarts)
            console->world_size = 0;
        else if (prints)
            log_error("restart %d of %d%s", run->restarts, run->max_restarts,
                      log_time().text);
        free(console->printed_cause);
        console->printed_cause = NULL;
    }
    if (run->phase == PHASE_RUNNING &&
        run->placement.world_size != console->world_size) {
        console->world_size = run->placement.world_size;
        if (prints)
            print_start(plan, run, method);
    }
    if (run->phase == PHASE_STOPPING && prints)
        follow_stop(console, before, run);
}

void console_print_stall(const struct run_state *run,
                         const struct stall_event *event)
{
    if (!event->text || run->print_role != PRINTS_ALL)
        return;
    (event->kind == STALL_ENDED ? log_info : log_warning)(
        "%.*s%s", (int)strcspn(event->text, "\n"), event->text,
        log_time().text);
    print_indented("", after_first_line(event->text), INT32_MAX);
}

/*
 * If a launcher has made its verdict alone, no other can print it. But all of
 * them see the loss of the coordinator, so only one prints that.
 */
static bool prints_verdict(const struct run_state *verdict)
{
    if (!verdict->made_alone)
        return verdict->print_role == PRINTS_ALL;
    return verdict->print_role != PRINTS_NOTHING || verdict->removed ||
           verdict->cause.kind != CAUSE_NODE_LOST;
}

static void print_time_split(const struct run_state *verdict,
                             const struct time_split *split)
{
    struct strv parts = {0};

    for (int use = 0; use < TIME_USE_COUNT; use++)
        strv_pushf(&parts, "%s %s", time_use_names[use],
                   seconds_label(split->seconds[use]).text);

    char *text = strv_join(&parts, ", ");
    log_info("%d attempts in %s: %s%s", verdict->attempt + 1,
             seconds_label(time_split_total(split)).text, text,
             log_time().text);
    free(text);
    strv_clear(&parts);
}

static void print_ending(struct console_state *console,
                         const struct run_state *verdict)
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
        log_info("stopped by %s on %s%s%s", signal_label(verdict->signal).text,
                 verdict->signal_node,
                 verdict->standby ? "" : "; every worker exited 0",
                 log_time().text);
    else if (verdict->signal)
        log_error("stopped by %s on %s%s", signal_label(verdict->signal).text,
                  verdict->signal_node, log_time().text);
    if (cause->kind == CAUSE_NONE)
        return;
    print_new_cause(console, cause);
    if (stopped > 0 && !verdict->signal &&
        !plan_on(console->node->plan, OPT_CHECK))
        log_error("stopped %d %srank%s%s", stopped,
                  cause_is_worker_exit(cause) ? "other " : "",
                  str_plural(stopped), log_time().text);
}

void console_print_verdict(struct console_state *console,
                           const struct run_state *verdict,
                           const struct time_split *split)
{
    if (prints_verdict(verdict))
        print_ending(console, verdict);
    if (verdict->print_role == PRINTS_ALL && !verdict->made_alone &&
        verdict->attempt > 0)
        print_time_split(verdict, split);
    free(console->printed_cause);
    console->printed_cause = NULL;
}
