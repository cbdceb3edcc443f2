#include "launcher/reports/torchelastic_events.h"

#include <jansson.h>
#include <stdlib.h>

#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

/* torchelastic nests this part as JSON inside a string. */
static json_t *describe_group(const struct plan *plan,
                              const struct torchelastic_event *event)
{
    const struct placement *placement = &event->run->placement;
    json_t *group = xcheck(json_pack("{si so}", "group_world_size",
                                     placement->group_world_size, "entry_point",
                                     json_text(plan->command.items[0])));

    if (event->worker >= 0) {
        json_object_set_new(
            group, "local_rank",
            json_pack("[i]", placement->first_local_rank + event->worker));
        json_object_set_new(
            group, "role_rank",
            json_pack("[i]", placement->first_role_rank + event->worker));
        json_object_set_new(group, "role_world_size",
                            json_pack("[i]", placement->role_world_size));
    }

    char *text = xcheck(json_dumps(group, 0));
    json_t *string = json_string(text);
    free(text);
    json_decref(group);
    return string;
}

void torchelastic_event_write(const struct node_context *node,
                              struct torchelastic_event event)
{
    const struct plan *plan = node->plan;
    const struct placement *placement = &event.run->placement;
    bool of_worker = event.worker >= 0;

    if (plan_number(plan, OPT_EVENT_LOG_HANDLER) != EVENTS_CONSOLE)
        return;

    json_t *metadata = json_pack(
        "{so so si so so so ss sI ss so so si sn}", "run_id",
        json_text(plan_text(plan, OPT_RDZV_ID)), "global_rank",
        of_worker ? json_integer(placement->first_rank + event.worker)
                  : json_null(),
        "group_rank", placement->group_rank, "worker_id",
        of_worker ? json_sprintf("%d", event.pid) : json_null(), "role",
        json_text(plan_text(plan, OPT_ROLE)), "hostname",
        json_text(plan->process->hostname), "state", event.state,
        "total_run_time",
        (json_int_t)(clock_now_ms() - node->started_ms) / 1000, "rdzv_backend",
        plan->rdzv_mode == RDZV_MODE_STATIC ? "static" : "c10d", "raw_error",
        json_text(event.error), "metadata", describe_group(plan, &event),
        "agent_restarts", event.run->attempt, "duration_ms");
    json_t *record = xcheck(
        json_pack("{ss+ ss si so}", "name", "torchelastic.worker.status.",
                  event.state, "source", of_worker ? "WORKER" : "AGENT",
                  "timestamp", 0, "metadata", metadata));
    char *text = xcheck(json_dumps(record, JSON_ENSURE_ASCII));
    char *line = xasprintf("%s\n", text);

    log_verbatim(line);
    free(line);
    free(text);
    json_decref(record);
}
