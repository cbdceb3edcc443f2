/* Creates, empties and frees a coordinator. */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"

static void init(struct coordinator *coord, struct coordinator_effects effects)
{
    *coord = (struct coordinator){
        .effects = effects,
        .now_ms = coord->now_ms,
        .first_start_ms = coord->first_start_ms,
        .suspended_ms = coord->suspended_ms,
        .voters.ballot.type = MESSAGE_BALLOT,
        .exclusion.rank = NO_RANK,
        .ticked_ms = LONG_AGO_MS,
        .deadline_ms = NEVER,
        .forget_ms = NEVER,
        .remember_until_ms = LONG_AGO_MS,
        .joining = {.last_call_deadline_ms = NEVER,
                    .reminder_deadline_ms = NEVER},
        .failure_deadline_ms = NEVER,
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
    bad_nodes_clear(&coord->bad_nodes.list);
    message_clear(&coord->sent.cause);
    message_clear(&coord->voters.ballot);
    strv_clear(&coord->joining.printed_warnings);
    free(coord->voters.exited_id);
    free(coord->voters.membership_id);
    free(coord->exclusion.node_key);
    free(coord->run_instance_id);
    free(coord->membership_id);
    free(coord->signal_node);
    free(coord->stop_requested_on);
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
void coordinator_reset(struct coordinator *coord, const char *reason)
{
    if (coord->phase != PHASE_JOINING && coord->effects.trace)
        coord->effects.trace(coord->phase, PHASE_JOINING, reason,
                             coord->effects.arg);
    for (EACH_MEMBER(member, &coord->roster))
        if (member->link)
            coord->effects.drop(member->link, coord->effects.arg);
    clear(coord);
    init(coord, coord->effects);
}

/*
 * This is a reset after which a daemon still knows which nodes it last chose.
 * With that, recovery.c can go on without those that do not come back.
 */
void coordinator_reset_keeping_voters(struct coordinator *coord,
                                      const char *reason)
{
    char *chosen = coord->voters.membership_id;
    bool is_last_choice = chosen && (coord->phase == PHASE_JOINING ||
                                     streq(chosen, coord->membership_id));
    int64_t until_ms = coord->now_ms + coord->policy.wait_for_nodes_ms;

    coord->voters.membership_id = NULL;
    coordinator_reset(coord, reason);
    if (is_last_choice) {
        coord->voters.membership_id = chosen;
        coord->remember_until_ms = until_ms;
    } else {
        free(chosen);
    }
}

/*
 * No quorum has heard us for so long that every lease has ended. From now on we
 * are one candidate among the others. The members are told, so that they need
 * not wait for their leases again before they elect one.
 */
void coordinator_resign(struct coordinator *coord)
{
    struct message message = {
        .type = MESSAGE_HEARTBEAT,
        .heartbeat = {.provisional = true, .resigned = true}};

    for (EACH_MEMBER(member, &coord->roster))
        coordinator_send(coord, member, &message);
    coordinator_reset(coord, "no quorum has heard the coordinator");
}
