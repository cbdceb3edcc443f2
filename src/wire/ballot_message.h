/*
 * Who has a vote on whether a run goes on. docs/failover.md explains the rules.
 *
 * A member only stores the last ballot that it was sent, confirms it, and shows
 * it to the next coordinator that it joins. A ballot gives the sizes of the
 * sets and the member's own role in them, so it does not grow with the run.
 */
#ifndef RANKRUN_WIRE_BALLOT_MESSAGE_H
#define RANKRUN_WIRE_BALLOT_MESSAGE_H

#include "src/wire/lists.h"

#define MAX_FAILOVER_CANDIDATES 6

/* A launcher that can become the coordinator if the present one is lost. */
struct failover_candidate {
    const char *id;
    const char *address;
    int port;
    bool works; /* as in its voter_role */
};
struct failover_candidate_list LIST_OF(struct failover_candidate);

struct voter_role {
    bool votes;
    bool works; /* it may have workers, unlike a spare */
    bool breaks_ties;
};

/* A set of size 0 does not exist. */
struct voter_set {
    /* These two name the set. Each set has a higher number than the last. */
    int term, number;
    int size, working;
    /*
     * The coordinator is among them, and the one that has served longest is
     * first.
     */
    struct failover_candidate_list candidates;
    struct voter_role role; /* of the member that holds this ballot */
};

/* Returns NULL if no candidate of the set has this id, which may be NULL. */
const struct failover_candidate *
voter_set_find_candidate(const struct voter_set *set, const char *id);

struct ballot {
    /*
     * The member confirms a round that is not 0, with the round and the term.
     */
    int round;
    /* The member gives no vote to a coordinator of an earlier term. */
    int term;
    struct voter_set current;
    struct voter_set next; /* proposed to replace the current one */
    int next_term;         /* in which next was last proposed */
    bool next_accepted;    /* every voter of next knows its role in it */

    /* A coordinator sets these only once it has taken over. */
    const char *coordinator_id;
    int silent_members; /* that were lost by silence, and may come back */
};
struct ballot_list LIST_OF(struct ballot);

#endif
