/*
 * Chooses the ranks that are out of step, and says what each side has called.
 */
#ifndef RANKRUN_COORDINATOR_STALLS_MISMATCH_H
#define RANKRUN_COORDINATOR_STALLS_MISMATCH_H

#include "src/coordinator/services/stalls/diagnosis.h"
#include "src/coordinator/services/stalls/records.h"

/* It owns its strings. */
struct mismatch {
    const struct recorded_group *group;
    int64_t number;
    int rank;   /* the first outside the largest side; NO_RANK in a tie */
    char *file; /* of that rank's call, or NULL */
    int line;
    char *headline;
    char *details; /* whole lines */
};

/*
 * Describes the group's sides, from the participants' answers about the call of
 * this number. Ranks that have left the group before it are one more side.
 * Returns false if there are fewer than two.
 */
bool mismatch_from_sides(struct mismatch *mismatch,
                         const struct records *records,
                         const struct rank_facts *facts,
                         const struct recorded_group *group, int64_t number);

/* Describes what wait_cycle_find has found. */
void mismatch_from_cycle(struct mismatch *mismatch,
                         const struct records *records,
                         const struct rank_facts *facts, const bool *in_cycle);

/*
 * A call too many or too few goes unseen until the shapes differ, but the lines
 * show it. This returns the number at which the mismatch's rank began to call
 * from other lines than the rest, or 0 if no earlier call did. It reads the
 * same answers as mismatch_from_sides.
 */
int64_t mismatch_find_earlier_line(const struct mismatch *mismatch,
                                   const struct records *records);

/* Adds the participants' answers about that earlier call. */
void mismatch_add_earlier_line(struct mismatch *mismatch,
                               const struct records *records, int64_t number);

void mismatch_clear(struct mismatch *mismatch);

#endif
