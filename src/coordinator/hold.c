/*
 * --hold and rankctl restart. A run that has failed for good keeps its nodes
 * for a while, so that its owner can fix the script and start it again. A held
 * run stays in the stopping phase, with no workers, and keeps the attempt's
 * cause for its verdict.
 */
#include "src/coordinator/internal.h"
#include "src/util/parse.h"

/* Call this where the run would end. It begins the hold at the first call. */
bool hold_keeps_run(struct coordinator *coord)
{
    struct attempt_state *current = &coord->current;

    if (!coordinator_may_hold(coord) || current->cause.kind == CAUSE_NONE ||
        current->restarts_by_hand)
        return false;
    if (!current->is_held) {
        current->is_held = true;
        current->hold_end_ms = coord->now_ms + coord->policy.hold_ms;
        send_run_state_to_all(coord);
    }
    if (!coordinator_is_due(coord, current->hold_end_ms))
        return true;
    coordinator_notify(coord, false,
                       "nobody has restarted the run within %s (--hold)",
                       duration_label(coord->policy.hold_ms).text);
    return false;
}

static const char *reason_to_refuse_restart(const struct coordinator *coord)
{
    if (coord->phase == PHASE_JOINING)
        return "it still waits for its nodes, and has started no worker";
    if (coord->phase == PHASE_OVER || coord->signal || coord->stop_requested_on)
        return "it is ending";
    if (coord->checkpoint_due)
        return "its job nears the time limit";
    if (coord->cannot_restart)
        return "one of its nodes is lost, or has a process that cannot be "
               "killed";
    return NULL;
}

/* The user may have mended what kept these nodes from running the job. */
static void readmit_unfit_nodes(struct coordinator *coord)
{
    for (EACH_NODE(node, &coord->roster))
        if (node->unfit)
            node->unfit = node->excluded = false;
}

const char *coordinator_request_restart(struct coordinator *coord,
                                        const char *node, int64_t now_ms)
{
    struct attempt_state *current = &coord->current;
    const char *objection = reason_to_refuse_restart(coord);
    /* A second request ends the wait for the checkpoint. */
    int64_t save_ms = coord->phase == PHASE_RUNNING && !current->is_saving
                          ? coord->policy.checkpoint_ms
                          : 0;

    if (objection)
        return objection;
    coord->now_ms = now_ms;
    current->restarts_by_hand = current->restart_requested = true;
    if (current->is_held) {
        readmit_unfit_nodes(coord);
        /* This asks for another round of health checks. */
        send_run_state_to_all(coord);
    }
    if (save_ms > 0)
        coordinator_notify(coord, false,
                           "rankctl on %s restarts the run; the workers have "
                           "%s to save their work and exit",
                           node, duration_label(save_ms).text);
    else
        coordinator_notify(coord, false, "rankctl on %s restarts the run",
                           node);
    coordinator_stop_after_saving(coord, save_ms);
    return NULL;
}
