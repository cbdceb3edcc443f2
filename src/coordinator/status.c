#include "src/coordinator/status.h"

#include <stdlib.h>

#include "src/coordinator/internal.h"

#define SILENT_MIN_MS 2000

const char *status_run_id(const struct coordinator *coord, const char *key)
{
    const char *id = coord->roster.members->joined.join.run_id;

    return id ? id : key;
}

const char *status_identity(const struct coordinator *coord)
{
    return coord->run_instance_id ? coord->run_instance_id
                                  : coord->roster.members->joined.join.id;
}

enum cause_kind status_cause_kind(const struct coordinator *coord)
{
    return coord->current.cause.kind;
}

const char *status_phase_name(enum phase phase)
{
    static const char *const names[] = {
        [PHASE_JOINING] = "joining", [PHASE_STARTING] = "starting",
        [PHASE_RUNNING] = "running", [PHASE_STOPPING] = "stopping",
        [PHASE_OVER] = "over",
    };

    return names[phase];
}

static const char *state_of(const struct coordinator *coord,
                            const struct member_record *member,
                            int64_t silent_ms)
{
    if (member->lost)
        return "lost";
    if (!member->link)
        return "disconnected";
    if (silent_ms > MAX(2 * liveness_interval_ms(coord, member), SILENT_MIN_MS))
        return "silent";
    if (coord->phase != PHASE_JOINING && !member->active)
        return member->node->excluded || node_finding(member->node)
                   ? "set aside"
                   : "spare";
    if (member->all_processes_gone)
        return "stopped";
    if (member->workers_exited)
        return "finished";
    return coord->phase == PHASE_JOINING ? "joined"
                                         : status_phase_name(coord->phase);
}

static void send_member(struct coordinator *coord,
                        const struct member_record *member,
                        struct status_sink sink)
{
    const struct join *join = &member->joined.join;
    bool placed = member->active;
    int64_t silent_ms = MAX(coord->now_ms - member->heard_ms, 0);
    struct member_status status = {
        .node = join->node,
        .state = state_of(coord, member, silent_ms),
        .node_rank = placed ? member->placement.group_rank : join->node_rank,
        .first_rank = placed ? member->placement.first_rank : -1,
        .workers = join->workers,
        .silent_ms = silent_ms,
    };

    services_fill_member_status(coord, member, &status);
    sink.send(&(struct message){MESSAGE_MEMBER_STATUS, .member_status = status},
              sink.arg);
}

static char *note_on(const struct coordinator *coord)
{
    const struct cause *cause = coord->current.cause.kind != CAUSE_NONE
                                    ? &coord->current.cause
                                    : &coord->last_cause;

    if (coord->phase == PHASE_JOINING)
        return roster_describe(&coord->roster);
    return cause->kind == CAUSE_NONE || cause->blame == BLAME_STOPPED_BY_US
               ? NULL
               : cause_headline(cause);
}

/* Returns NULL, or why the request is not carried out. */
static const char *handle_request(struct coordinator *coord,
                                  const struct query *query, int64_t now_ms)
{
    const char *node = query->node ? query->node : "another host";
    const char *objection = NULL;

    if (query->request == REQUEST_STOP)
        coordinator_request_stop(coord, node, now_ms);
    else if (query->request_id != coord->restart_request_id)
        objection = coordinator_request_restart(coord, node, now_ms);
    if (!objection)
        coord->restart_request_id = query->request_id;
    return objection;
}

void status_send(struct coordinator *coord, const struct query *query,
                 struct run_label label, struct status_sink sink,
                 int64_t now_ms)
{
    bool got_request = query->request != REQUEST_NOTHING &&
                       streq(query->identity, status_identity(coord));
    const char *objection =
        got_request ? handle_request(coord, query, now_ms) : NULL;
    const struct roster *roster = &coord->roster;
    const struct member_record *first = roster->members;
    char *note = note_on(coord);
    struct run_status status = {
        .identity = status_identity(coord),
        .got_request = got_request,
        .objection = objection,
        .run_id = status_run_id(coord, label.key),
        .script = first->joined.join.script,
        .state = coordinator_is_held(coord) ? STATE_HELD
                                            : status_phase_name(coord->phase),
        .note = note,
        .master_address = first->placement.master_name
                              ? first->placement.master_name
                              : first->placement.master_address,
        .store_port = coord->store_port,
        .attempt = coord->attempt,
        .max_restarts = coord->policy.max_restarts,
        .nodes = first->active ? first->placement.group_world_size
                               : roster->whole_nodes,
        .restarts = coord->restarts,
        .min_nodes = roster->min_nodes,
        .max_nodes = roster->max_nodes,
        .world_size = first->placement.world_size,
        .age_ms = label.age_ms,
        .uid = label.uid,
        .bad_nodes = coord->bad_nodes.list,
    };

    coord->now_ms = now_ms;
    services_on_query(coord, query, &status);
    sink.send(&(struct message){MESSAGE_RUN_STATUS, .run_status = status},
              sink.arg);
    free(note);
    services_send_details(coord, query, sink);
    if (query->members)
        for (EACH_MEMBER(member, roster))
            send_member(coord, member, sink);
}
