/*
 * Passes questions for shared values on to rank 0's launcher, and its answers
 * back: see wire/shared_value_message.h. It remembers no question, because a
 * launcher asks again until it has its answer.
 */
#include "src/coordinator/service.h"

static void on_message(void *state, const struct member_record *member,
                       const struct message *message)
{
    struct coordinator *coord = state;
    const struct roster *roster = coordinator_roster(coord);
    const struct member_record *first = roster->members;
    struct message passed = *message;

    if (!member->active || !coordinator_has_workers(coord))
        return;
    if (message->type == MESSAGE_VALUE_ANSWER) {
        const char *id = message->shared_value.asker;
        const struct member_record *asker = id ? roster_find(roster, id) : NULL;

        if (asker)
            coordinator_send(coord, asker, message);
    } else if (first->active && first->placement.index == 0) {
        passed.shared_value.asker = member->joined.join.id;
        coordinator_send(coord, first, &passed);
    } else {
        /* That launcher was lost after its workers had finished. */
        passed.type = MESSAGE_VALUE_ANSWER;
        coordinator_send(coord, member, &passed);
    }
}

static void *create(struct coordinator *coord)
{
    return coord;
}

static void destroy(void *state)
{
}

const struct coordinator_service shared_value_coordinator_service = {
    .messages =
        MESSAGE_BIT(MESSAGE_VALUE_QUESTION) | MESSAGE_BIT(MESSAGE_VALUE_ANSWER),
    .create = create,
    .destroy = destroy,
    .on_message = on_message,
};
