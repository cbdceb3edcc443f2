/* Between a launcher's lanes and the coordinator: see collective/lane.h. */
#ifndef RANKRUN_WIRE_COLLECTIVE_MESSAGE_H
#define RANKRUN_WIRE_COLLECTIVE_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

/* Of a round. A member that resumes sends two, which a channel must hold. */
#define COLLECTIVE_MAX_BYTES (4 << 20)

/* These numbers go over the wire: add to the end only. */
enum communicator {
    COMMUNICATOR_USER,
    COMMUNICATOR_PMI,
    COMMUNICATOR_XGBOOST,
    COMMUNICATOR_COUNT,
};

/* And these. */
enum collective_step {
    COLLECTIVE_PART,   /* a piece of what a member's workers bring */
    COLLECTIVE_RESULT, /* a piece of what all have brought */
    COLLECTIVE_MORE,   /* asks for the result's piece at the offset */
    COLLECTIVE_RESUME, /* asks for whatever the member may have missed */
    COLLECTIVE_CLOSED, /* both ways: no round from this one on can fill */
};

struct collective_message {
    int attempt;
    int communicator;
    int step;
    int64_t round;
    const char *name;    /* of the call */
    const char *problem; /* that fails the round */
    int size;            /* of all the pieces together */
    int offset;
    const char *piece; /* in base64 */
};

#endif
