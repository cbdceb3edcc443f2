/* Creates, empties and frees a coordinator. */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"

static void init(struct coordinator *coord, struct coordinator_effects effects)
{
    *coord = (struct coordinator){
        .effects = effects,
        .now_ms = coord->now_ms,
        .ticked_ms = LONG_AGO_MS,
        .deadline_ms = NEVER,
        .joining = {.last_call_deadline_ms = NEVER,
                    .reminder_deadline_ms = NEVER},
        .peer_error_deadline_ms = NEVER,
        .growth_deadline_ms = NEVER,
        .wait_for_nodes_deadline_ms = NEVER,
        .force_quit_deadline_ms = NEVER,
    };
    services_attach(coord);
}

static void clear(struct coordinator *coord)
{
    membership_forget_attempt(coord);
    services_detach(coord);
    roster_clear(&coord->roster);
    cause_clear(&coord->last_cause);
    message_clear(&coord->sent.cause);
    strv_clear(&coord->voters.absent_ids);
    free(coord->run_instance_id);
    free(coord->membership_id);
    free(coord->signal_node);
}

struct coordinator *coordinator_create(struct coordinator_effects effects)
{
    struct coordinator *coord = xcalloc(1, sizeof(*coord));

    init(coord, effects);
    return coord;
}

void coordinator_destroy(struct coordinator *coord)
{
    clear(coord);
    free(coord);
}

/*
 * Forgets the run, when what we know of it may be out of date. That loses
 * nothing: the members connect again, and recovery.c rebuilds the run from the
 * histories in their joins.
 */
void coordinator_reset(struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (member->link)
            coord->effects.drop(member->link, coord->effects.arg);
    clear(coord);
    init(coord, coord->effects);
}
