/* A run's members and nodes: who may join, who is missing, who gets which rank.
 */
#ifndef RENDEZVOUS_ROSTER_H
#define RENDEZVOUS_ROSTER_H

#include <uthash.h>

#include "util/error.h"
#include "wire/message.h"

/* The coordinator's record of one member. */
struct seat {
    struct message joined; /* owns the texts of its join */
    struct placement placement;
    UT_hash_handle hh;

    /* The rest is for the run to keep. */
    void *link; /* NULL while it is not connected */
    int64_t heard_ms;
    int64_t join_due_ms;
    int64_t probe_due_ms;
    int64_t probe_gap_ms;
    int door_port;
    int stopped_workers;
    bool idle, stopped;
    bool quiet; /* the others have been warned */
    bool lost;
};

struct roster_node;

/* Start with zeroes. */
struct roster {
    struct seat *seats; /* by id; in rank order once placed */
    struct roster_node *nodes;
    int whole_nodes; /* that have all their tasks */
    int min_nodes, max_nodes;
    bool numbered; /* by --node-rank or by Slurm */
};

#define EACH_SEAT(seat, roster)          \
    struct seat *seat = (roster)->seats; \
    (seat);                              \
    (seat) = (seat)->hh.next

/* Fails, with a reason for the applicant, if it does not fit the others. */
struct seat *roster_add(struct roster *roster, const struct join *join,
                        struct error *error);
void roster_remove(struct roster *roster, struct seat *seat);
void roster_clear(struct roster *roster);

struct seat *roster_find(const struct roster *roster, const char *id);
int roster_count(const struct roster *roster);
bool roster_node_is_whole(const struct roster *roster, const struct seat *seat);

/* Sorts the seats and fills in their placements. Every node must be whole. */
void roster_place(struct roster *roster);

/* "2 of 3 nodes have joined (node[1-2]); missing: node3" */
char *roster_describe(const struct roster *roster);

#endif
