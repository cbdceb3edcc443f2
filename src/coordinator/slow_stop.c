/* Tells the user whom the run waits for, if its workers are slow to stop. */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/slurm/hostlist.h"
#include "src/util/parse.h"

#define SLOW_STOP_MS 2000

void slow_stop_tick(struct coordinator *coord)
{
    struct attempt_state *current = &coord->current;
    const struct roster_node *last = NULL;
    struct strv names = {0};

    if (coord->phase != PHASE_STOPPING || current->stop_is_slow ||
        current->stopped_members == coord->active_members ||
        !coordinator_is_due(coord, current->stopping_ms + SLOW_STOP_MS))
        return;
    for (EACH_ACTIVE_MEMBER(member, &coord->roster)) {
        if (member->all_processes_gone || member->node == last)
            continue;
        last = member->node;
        strv_push(&names, last->name);
    }
    /* This has the launchers print the cause now, in case Slurm kills them. */
    current->stop_is_slow = true;
    send_run_state_to_all(coord);

    int signal = coord->signal ? coord->signal : current->leaving_signal;
    char *nodes = hostlist_fold(&names);
    coordinator_notify(
        coord, false,
        "stopping%s%s: waiting for the workers on %.300s, for up "
        "to %s (--shutdown-timeout)",
        signal ? " on " : "", signal ? signal_label(signal).text : "", nodes,
        duration_label(coord->policy.shutdown_ms).text);
    free(nodes);
    strv_clear(&names);
}
