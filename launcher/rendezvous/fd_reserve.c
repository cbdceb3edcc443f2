#include "launcher/rendezvous/fd_reserve.h"

#include "launcher/common/file_limit.h"
#include "src/net/pending_connections.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/parse.h"

struct fd_reserve fd_reserve_make(const struct node_context *node)
{
    int wanted = file_limit_for_attempt(node->plan);

    /*
     * We need the estimate, or half of what is free now if that is less. The
     * estimate is generous, and a low limit must not stall a job.
     */
    return (struct fd_reserve){node, .needed = fd_count_free(2 * wanted) / 2,
                               .attempt = -1};
}

static bool make_room(int needed)
{
    while (fd_count_free(needed) < needed)
        if (!pending_connections_evict_oldest())
            return false;
    return true;
}

bool fd_reserve_may_start(struct fd_reserve *reserve, int attempt)
{
    if (make_room(reserve->needed))
        return true;
    if (attempt != reserve->attempt) {
        int64_t timeout_ms = plan_number(reserve->node->plan, OPT_JOIN_TIMEOUT);

        reserve->attempt = attempt;
        reserve->give_up_ms = clock_now_ms() + timeout_ms;
        log_warning("%s waits up to %s for %d free descriptors to start its "
                    "workers: the limit on open files is %d",
                    reserve->node->name, duration_label(timeout_ms).text,
                    reserve->needed, fd_limit());
    }
    return clock_now_ms() >= reserve->give_up_ms;
}
