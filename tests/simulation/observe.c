/*
 * Watches the coordinators and the messages from outside, and records in the
 * world what the checks and the faults need to know. The product's own structs
 * are never read, so a check cannot inherit a mistake of the product.
 */
#include <stdlib.h>

#include "src/coordinator/coordinator.h"
#include "tests/simulation/world.h"
#include "tests/support/wrap.h"

WRAP(coordinator_create);

/* The effect that hosted_run.c gives to every coordinator. */
static void (*log_phase)(enum phase from, enum phase to, const char *reason,
                         void *arg);

static void phase_cb(enum phase from, enum phase to, const char *reason,
                     void *arg)
{
    log_phase(from, to, reason, arg);
    if (to == PHASE_OVER)
        world.first_verdict_ms = MIN(world.first_verdict_ms, world.now_ms);
    world.takeovers += from == PHASE_JOINING && to == PHASE_STOPPING;
}

struct coordinator *fake_coordinator_create(struct coordinator_effects effects)
{
    world.substitutes += world.scenario->daemon && current_process->launcher;
    log_phase = effects.trace;
    effects.trace = phase_cb;
    return real_coordinator_create(effects);
}

static void note_verdict(const struct run_state *verdict,
                         const struct sim_launcher *to)
{
    const struct cause *cause =
        verdict->same_cause ? &to->sent_cause : &verdict->cause;

    if (world.now_ms < world.verdict_ms) {
        world.verdict_ms = world.now_ms;
        world.verdict_from = current_process->launcher;
    }
    world.work_is_done |=
        !verdict->signal &&
        (cause->kind == CAUSE_NONE || cause->exit_code == EXIT_SHARD_FAILED);
}

void observe_send(const struct sim_process *to, int fd,
                  const struct message *message)
{
    const struct run_state *state = &message->run_state;

    if (message->type == MESSAGE_JOIN) {
        current_process->launcher->coordinator_fd = fd;
        current_process->launcher->joined_own = message->join.runs_coordinator;
    }
    if (message->type != MESSAGE_RUN_STATE)
        return;
    if (state->run_instance_id && state->phase >= PHASE_STARTING) {
        int run_instance = run_instance_of(state->run_instance_id);

        if (run_instance == judged_run_instance() &&
            state->phase == PHASE_OVER && !state->removed)
            note_verdict(state, to->launcher);
    }
    world.success_sent |=
        state->phase == PHASE_OVER && state->cause.kind == CAUSE_NONE;
    if (!state->same_cause)
        to->launcher->sent_cause = state->cause;
    if (!state->same_placement)
        to->launcher->sent_index = state->placement.index;
    /* Each change of the run's state is sent to rank 0's launcher once. */
    if (to->launcher->sent_index == 0)
        fault_trigger_waiting();
}

void observe_delivery(const struct sim_process *from,
                      const struct sim_process *to,
                      const struct message *message, int64_t transit_ms)
{
    if (message->type == MESSAGE_MEMBER_STATE)
        from->launcher->slowest_state_ms =
            MAX(from->launcher->slowest_state_ms, transit_ms);
    if (message->type == MESSAGE_BALLOT && message->ballot.coordinator_id)
        for (EACH_LAUNCHER(peer))
            to->launcher->is_candidate[peer->index] =
                voter_set_find_candidate(&message->ballot.current, peer->id) !=
                NULL;
    if (!world.tracing || message->type <= MESSAGE_WELCOME ||
        message->type == MESSAGE_HEARTBEAT)
        return;

    char *text = message_encode(message);
    world_trace("%s -> %s %s", from->name, to->name, text);
    free(text);
}
