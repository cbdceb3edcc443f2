/* The members whose ranks the stall service watches in this attempt. */
#include "src/coordinator/services/stalls/state.h"

/*
 * The arrays are sized for the members that are active when they are made. In a
 * rebuilt run, independent workers may have gone on without a node by then, and
 * the highest ranks do not fit. The service leaves those members out, and also
 * those that have gone since.
 */
bool progress_covers(const struct progress *progress,
                     const struct member_record *member)
{
    return member->active && member->placement.index < progress->members &&
           member->placement.first_rank + member->joined.join.workers <=
               progress->world_size &&
           !progress->by_member[member->placement.index].gone;
}

void progress_send_event(const struct progress *progress,
                         struct stall_event event)
{
    event.attempt = coordinator_attempt(progress->coord);
    for (EACH_MEMBER_OF(member, progress->coord))
        coordinator_send(
            progress->coord, member,
            &(struct message){.type = MESSAGE_STALL, .stall = event});
}
