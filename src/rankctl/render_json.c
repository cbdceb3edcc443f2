#include <stdio.h>
#include <stdlib.h>

#include "rankctl/render.h"
#include "util/xalloc.h"
#include "wire/json_text.h"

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

static json_t *describe_run(const struct run_status *status)
{
    return xcheck(json_pack(
        "{si so so so so so si si si si si si si so si sf}", "version",
        FORMAT_VERSION, "run_id", json_text(status->run_id), "uid",
        status->uid ? json_integer(strtoll(status->uid, NULL, 10))
                    : json_null(),
        "script", json_text(status->script), "state", json_text(status->state),
        "note", json_text(status->note), "attempt", status->attempt, "restarts",
        status->restarts, "max_restarts", status->max_restarts, "nodes",
        status->nodes, "min_nodes", status->min_nodes, "max_nodes",
        status->max_nodes, "world_size", status->world_size, "master_addr",
        json_text(status->master_address), "master_port", status->store_port,
        "age_seconds", (double)status->age_ms / 1000));
}

void json_print_list(const struct found_run *runs)
{
    json_t *list = xcheck(json_array());

    for (; runs; runs = runs->next)
        json_array_append_new(list, describe_run(&runs->status.run_status));
    print_json(list);
}

void json_print_status(const struct found_run *run)
{
    json_t *object = describe_run(&run->status.run_status),
           *members = xcheck(json_array());

    for (size_t i = 0; i < run->count; i++) {
        const struct member_status *member = &run->members[i].member_status;

        json_array_append_new(
            members,
            json_pack("{so so so si so sf}", "node", json_text(member->node),
                      "node_rank", number_or_null(member->node_rank),
                      "first_rank", number_or_null(member->first_rank),
                      "workers", member->workers, "state",
                      json_text(member->state), "heartbeat_age_seconds",
                      (double)member->silent_ms / 1000));
    }
    json_object_set_new(object, "members", members);
    print_json(object);
}
