/* Prints runs and stacks for --json. Users' scripts rely on the field names. */
#include <stdio.h>
#include <stdlib.h>

#include "src/cmd/rankctl/render.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

#define FORMAT_VERSION 1

static void print_json(json_t *json)
{
    json_dumpf(xcheck(json), stdout, JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(json);
}

static json_t *number_or_null(int number)
{
    return number < 0 ? json_null() : json_integer(number);
}

static json_t *real_if(bool known, double number)
{
    return known ? json_real(number) : json_null();
}

static json_t *describe_run(const struct run_status *status)
{
    return xcheck(json_pack(
        "{si so so so so so si si si si si si si so si sf sI so so}", "version",
        FORMAT_VERSION, "run_id", json_text(status->run_id), "uid",
        status->uid ? json_integer(strtoll(status->uid, NULL, 10))
                    : json_null(),
        "script", json_text(status->script), "state", json_text(status->state),
        "note", json_text(status->note), "attempt", status->attempt, "restarts",
        status->restarts, "max_restarts", status->max_restarts, "nodes",
        status->nodes, "min_nodes", status->min_nodes, "max_nodes",
        status->max_nodes, "world_size", status->world_size, "master_addr",
        json_text(status->master_address), "master_port", status->store_port,
        "age_seconds", (double)status->age_ms / 1000, "step",
        (json_int_t)status->step, "steps_per_second",
        real_if(status->step,
                status->step_us ? 1e6 / (double)status->step_us : 0),
        "quiet_seconds",
        real_if(status->step, (double)status->quiet_ms / 1000)));
}

void json_print_list(const struct found_run *runs)
{
    json_t *list = xcheck(json_array());

    for (; runs; runs = runs->next)
        json_array_append_new(list, describe_run(&runs->status.run_status));
    print_json(list);
}

static json_t *describe_ranks(const struct member_status *member)
{
    json_t *ranks = xcheck(json_array());
    int rank = member->first_rank;

    for (size_t i = 0; i < member->ranks.count; i++) {
        struct rank_status progress = member->ranks.items[i];

        json_array_append_new(
            ranks,
            json_pack("{si sI so sb}", "rank", rank++, "step",
                      (json_int_t)progress.step, "own_seconds",
                      real_if(progress.own_us, (double)progress.own_us / 1e6),
                      "straggler", progress.straggler));
    }
    return ranks;
}

void json_print_status(const struct found_run *run)
{
    json_t *object = describe_run(&run->status.run_status),
           *members = xcheck(json_array());

    for (size_t i = 0; i < run->count; i++) {
        const struct member_status *member = &run->members[i].member_status;

        json_array_append_new(
            members,
            json_pack("{so so so si so sf so}", "node", json_text(member->node),
                      "node_rank", number_or_null(member->node_rank),
                      "first_rank", number_or_null(member->first_rank),
                      "workers", member->workers, "state",
                      json_text(member->state), "heartbeat_age_seconds",
                      (double)member->silent_ms / 1000, "ranks",
                      describe_ranks(member)));
    }
    json_object_set_new(object, "members", members);
    json_object_set_new(object, "bad_nodes",
                        bad_nodes_describe(&run->status.run_status.bad_nodes));
    print_json(object);
}

static json_t *describe_group(const struct stack *group, bool stalled)
{
    json_t *frames = xcheck(json_array()), *collectives = xcheck(json_array());
    struct strv lines = {0};

    strv_split(&lines, group->frames ? group->frames : "", "\n");
    for (size_t i = 0; i < lines.count; i++)
        json_array_append_new(frames, json_text(lines.items[i]));
    strv_clear(&lines);
    for (size_t i = 0; i < group->collectives.count; i++) {
        const struct last_collective *last = &group->collectives.items[i];

        json_array_append_new(collectives,
                              json_pack("{so so}", "ranks",
                                        json_text(last->rank_ranges), "call",
                                        json_text(last->text)));
    }
    return json_pack(
        "{so so ss sb so so so}", "ranks", json_text(group->rank_ranges),
        "nodes", json_text(group->nodes), "state",
        stack_state_name(group->state), "suspect", stalled && group->suspect,
        "summary", json_text(group->summary), "frames", frames,
        "last_collectives", collectives);
}

void json_print_stacks(const struct found_run *run)
{
    const struct run_status *status = &run->status.run_status;
    json_t *groups = xcheck(json_array());

    for (size_t i = 0; i < run->count; i++)
        json_array_append_new(
            groups, describe_group(&run->members[i].stack, status->stalled));
    print_json(json_pack("{si so sb so so}", "version", FORMAT_VERSION,
                         "run_id", json_text(status->run_id), "stalled",
                         status->stalled, "finding", json_text(status->finding),
                         "groups", groups));
}
