#include "src/coordinator/status.h"

#include <stdlib.h>

#include "src/coordinator/services/stalls/status.h"
#include "src/coordinator/state.h"

#define SILENT_MIN_MS 2000

const char *status_run_id(const struct run *run, const char *key)
{
    const char *id = run->roster.seats->joined.join.run_id;

    return id ? id : key;
}

enum cause_kind status_cause_kind(const struct run *run)
{
    return run->progress.cause.kind;
}

const char *status_phase_name(enum phase phase)
{
    static const char *const names[] = {
        [PHASE_JOINING] = "joining", [PHASE_PREPARING] = "starting",
        [PHASE_RUNNING] = "running", [PHASE_STOPPING] = "stopping",
        [PHASE_OVER] = "over",
    };

    return names[phase];
}

static const char *state_of(const struct run *run, const struct seat *seat,
                            int64_t silent_ms)
{
    if (seat->lost)
        return "lost";
    if (!seat->link)
        return "disconnected";
    if (silent_ms > MAX(2 * liveness_interval_ms(run, seat), SILENT_MIN_MS))
        return "silent";
    if (run->phase != PHASE_JOINING && !seat->active)
        return seat->node->set_aside ? "set aside" : "spare";
    if (seat->stopped)
        return "stopped";
    if (seat->idle)
        return "finished";
    return run->phase == PHASE_JOINING ? "joined"
                                       : status_phase_name(run->phase);
}

static void send_member(const struct run *run, const struct seat *seat,
                        const struct status_request *request)
{
    const struct join *join = &seat->joined.join;
    bool placed = seat->active;
    int64_t silent_ms = MAX(request->now_ms - seat->heard_ms, 0);
    struct member_status status = {
        .node = join->node,
        .state = state_of(run, seat, silent_ms),
        .node_rank = placed ? seat->placement.group_rank : join->node_rank,
        .first_rank = placed ? seat->placement.first_rank : -1,
        .workers = join->workers,
        .silent_ms = silent_ms,
    };

    char *figures = figures_fill_member(run, seat, &status);

    request->send(&(struct message){.type = MESSAGE_MEMBER_STATUS,
                                    .member_status = status},
                  request->arg);
    free(figures);
}

static char *note_on(const struct run *run)
{
    const struct cause *cause = run->progress.cause.kind != CAUSE_NONE
                                    ? &run->progress.cause
                                    : &run->last_cause;

    if (run->phase == PHASE_JOINING)
        return roster_describe(&run->roster);
    return cause->kind == CAUSE_NONE || cause->blame == BLAME_INDUCED
               ? NULL
               : cause_headline(cause);
}

void status_send(const struct run *run, const struct status_request *request)
{
    const struct roster *roster = &run->roster;
    const struct seat *first = roster->seats;
    char *note = note_on(run);
    struct run_status status = {
        .identity = run->lineage ? run->lineage : first->joined.join.id,
        .run_id = status_run_id(run, request->key),
        .script = first->joined.join.script,
        .state = status_phase_name(run->phase),
        .note = note,
        .master_address = first->placement.master_name
                              ? first->placement.master_name
                              : first->placement.master_address,
        .store_port = run->store_port,
        .attempt = run->attempt,
        .max_restarts = run->max_restarts,
        .nodes = first->active ? first->placement.group_world_size
                               : roster->whole_nodes,
        .restarts = run->restarts,
        .min_nodes = roster->min_nodes,
        .max_nodes = roster->max_nodes,
        .world_size = first->placement.world_size,
        .age_ms = request->age_ms,
        .uid = request->uid,
    };

    figures_fill_run(run, &status, request->now_ms);

    bool has_stacks =
        request->stacks && figures_fill_stacks(run, &status, request);
    request->send(
        &(struct message){.type = MESSAGE_RUN_STATUS, .run_status = status},
        request->arg);
    free(note);
    if (has_stacks)
        figures_send_stacks(run, request);
    if (request->members)
        for (EACH_SEAT(seat, roster))
            send_member(run, seat, request);
}
