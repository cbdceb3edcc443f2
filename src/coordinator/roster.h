/*
 * A run's members and nodes: who may join, who is missing, who has which rank.
 */
#ifndef RANKRUN_COORDINATOR_ROSTER_H
#define RANKRUN_COORDINATOR_ROSTER_H

#include <uthash.h>

#include "src/util/error.h"
#include "src/util/strv.h"
#include "src/wire/message.h"

#define NO_POSITION (-1)

struct roster_node {
    char *key;
    char *name;
    int rank;     /* as it joined */
    int position; /* its group rank in this attempt, or NO_GROUP_RANK */
    int present, tasks;
    struct member_record **members_by_task; /* by task */
    int group_rank, workers;                /* while ranks are handed out */
    int failures; /* of attempts in a row, that began here */
    bool excluded;
    UT_hash_handle hh;
};

/* The coordinator's record of one member. */
struct member_record {
    struct message joined; /* owns the texts of its join */
    struct roster_node *node;
    struct placement placement;
    bool active; /* it has ranks in this attempt; else it stands by */
    UT_hash_handle hh;

    /* The rest is for the run to keep. */
    void *link; /* NULL while it is not connected */
    int64_t heard_ms;
    int64_t contact_ms; /* when we last said what it is known to have heard */
    int64_t last_coordinator_heard_ms; /* when a veteran last heard another
                                          coordinator */
    int64_t join_deadline_ms;
    int64_t port_check_deadline_ms;
    int64_t port_check_interval_ms;
    int64_t leaving_since_ms;
    int leaving_signal; /* that makes it leave, or 0 */
    int listen_port;
    bool has_placement; /* it has been sent on this link */
    int cause_sent;     /* likewise: the number of a cause, or 0 */
    int stopped_workers;
    bool voter, tie_breaker;
    bool acked; /* this attempt's membership */
    bool workers_exited, all_processes_gone;
    bool silence_warned; /* the others have been warned */
    bool lost;
    bool has_verdict; /* the verdict */
};

/* Start with zeroes. */
struct roster {
    struct member_record
        *members; /* by id; once placed, in rank order, then the rest */
    struct roster_node *nodes;
    int whole_nodes;  /* that have all their tasks */
    int whole_spares; /* of those, the ones that are numbered as spares */
    int min_nodes, max_nodes, spares;
    bool numbered; /* by --node-rank or by Slurm */

    /* The placements borrow these strings, which must outlive any member. */
    struct strv addresses, master_interfaces;
    struct failover_candidate failover_candidates[MAX_FAILOVER_CANDIDATES];
    int failover_candidate_count;
    struct strv candidate_strings;
};

#define EACH_MEMBER(member, roster)                   \
    struct member_record *member = (roster)->members; \
    (member);                                         \
    (member) = (member)->hh.next

/* Once they are sorted. */
#define EACH_ACTIVE_MEMBER(member, roster)            \
    struct member_record *member = (roster)->members; \
    (member) && (member)->active;                     \
    (member) = (member)->hh.next

#define EACH_NODE(node, roster)                 \
    struct roster_node *node = (roster)->nodes; \
    (node);                                     \
    (node) = (node)->hh.next

/* Fails, with a reason for the applicant, if it does not fit the others. */
struct member_record *roster_add(struct roster *roster, const struct join *join,
                                 struct error *error);
void roster_remove(struct roster *roster, struct member_record *member);
void roster_clear(struct roster *roster);

struct member_record *roster_find(const struct roster *roster, const char *id);
int roster_count(const struct roster *roster);

static inline bool node_is_whole(const struct roster_node *node)
{
    return node->present == node->tasks;
}

/*
 * Sorts the seats by their nodes' slots, or by rank_order where they have one.
 */
void roster_sort(struct roster *roster);

/*
 * Answers each gpu_request that has no answer yet, and may change the number of
 * workers in its join. An answer holds for good, so a spare's GPUs stay free.
 */
void roster_divide_gpus(struct roster *roster);

/* Hands out ranks to the nodes that have slots, which must be whole. */
void roster_place(struct roster *roster);

/* Chooses the first nodes in rank order, apart from the coordinator's own. */
void roster_choose_failover_candidates(struct roster *roster, int most);

/* "2 of 3 nodes joined: node[1-2]; missing: node rank 2, that is node3" */
char *roster_describe(const struct roster *roster);

#endif
