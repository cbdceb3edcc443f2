#include "launcher/reports/system_log.h"

#include <stdlib.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "src/util/background.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

#define TIMEOUT_SECONDS 2

static void add_line(struct strv *lines, const struct plan *plan,
                     const char *event, json_t *details)
{
    json_t *line = xcheck(json_pack("{ss so so sI}", "event", event, "job",
                                    json_text(plan->enclosing_job.id), "run_id",
                                    json_text(plan_text(plan, OPT_RDZV_ID)),
                                    "uid", (json_int_t)getuid()));

    json_object_update(line, details);
    strv_take(lines,
              xcheck(json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII)));
    json_decref(details);
    json_decref(line);
}

/* A worker's message is left out, since it may quote the user's data. */
static json_t *describe_verdict(const struct run_state *verdict)
{
    const struct cause *cause = &verdict->cause;

    return xcheck(json_pack(
        "{si so so si si}", "exit_code", cause->exit_code, "cause",
        json_text(cause->kind == CAUSE_NONE ? NULL
                                            : cause_kind_name(cause->kind)),
        "node",
        json_text(cause->blame == BLAME_STOPPED_BY_US ||
                          cause_is_on_most_ranks(cause)
                      ? NULL
                      : cause->node),
        "nodes", verdict->placement.group_world_size, "restarts",
        verdict->attempt));
}

/* The verdict's line is the last. */
static void *write_lines(void *arg)
{
    struct strv *lines = arg;

    openlog("rankrun", LOG_PID, LOG_USER);
    for (size_t i = 0; i < lines->count; i++)
        syslog(i + 1 < lines->count ? LOG_WARNING : LOG_NOTICE, "%s",
               lines->items[i]);
    closelog();
    return NULL;
}

/* syslog waits for as long as the system's daemon does not read. */
void system_log_write(const struct plan *plan, const struct run_state *verdict,
                      const struct bad_node_list *bad_nodes)
{
    static struct strv lines;
    struct timespec deadline;
    pthread_t thread;

    if (!plan_on(plan, OPT_SYSLOG) || !verdict_is_to_act_on(verdict))
        return;
    for (size_t i = 0; i < bad_nodes->count; i++)
        add_line(&lines, plan, "bad_node",
                 bad_node_describe(&bad_nodes->items[i]));
    add_line(&lines, plan, "verdict", describe_verdict(verdict));
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += TIMEOUT_SECONDS;
    if (thread_start(&thread, write_lines, &lines) == 0)
        pthread_timedjoin_np(thread, NULL, &deadline);
}
