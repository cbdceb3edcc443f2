/*
 * A run's members and nodes: who may join, who is missing, and who has which
 * rank. A member is one launcher. A node is the unit that --nnodes counts: one
 * launcher, or all the Slurm tasks of a step on one host.
 */
#ifndef RANKRUN_COORDINATOR_ROSTER_H
#define RANKRUN_COORDINATOR_ROSTER_H

#include <uthash.h>

#include "src/util/error.h"
#include "src/wire/message.h"

#define NO_POSITION (-1)

/* The two sets of voters in a ballot. */
enum which_set {
    SET_CURRENT,
    SET_NEXT,
    WHICH_SET_COUNT
};

struct roster_node {
    char *key;
    char *name;
    int rank; /* the node rank that it joined with, or -1 */
    /* It orders the nodes that have ranks, and is NO_POSITION for a spare. */
    int position;
    int present, tasks;
    struct member_record **members_by_task;
    int group_rank, workers; /* used by ranks.c while it counts */
    int failures;            /* how many attempts in a row failed here first */
    bool has_failed;         /* it has reported a root cause in this attempt */
    bool excluded;           /* it is used only as a last resort */
    bool unfit;              /* it cannot run the job at all */
    bool was_set_aside;      /* for a finding, in the last choice of nodes */
    bool had_free_swap; /* a spare has replaced it at no cost in restarts */
    UT_hash_handle hh;
};

/* The coordinator's record of one member. */
struct member_record {
    struct message joined; /* a copy of its join */
    struct roster_node *node;
    struct placement placement;
    struct node_health health; /* a copy of the last that it has sent */
    bool active; /* it has ranks in this attempt; otherwise it stands by */
    UT_hash_handle hh;

    /* Its connection. */
    void *link; /* NULL while it is not connected */
    int listen_port;
    bool has_placement; /* the placement has been sent on this link */
    int cause_sent;     /* the number of the last cause on this link, or 0 */
    int bad_nodes_sent; /* likewise, of the last list of bad nodes */
    enum print_role print_role;

    /* Whether it is alive. */
    int64_t heard_ms;     /* when we last heard it */
    int64_t confirmed_ms; /* when we sent the last reply that it confirmed */
    int64_t last_coordinator_heard_ms; /* when it last heard the old one */
    int64_t joined_ms;
    int64_t join_deadline_ms;
    int64_t port_check_deadline_ms;
    int64_t port_check_interval_ms;
    bool silence_warned; /* the users have been warned of its silence */
    bool lost;

    /* Its vote. */
    struct voter_role roles[WHICH_SET_COUNT];
    int sent_term, sent_set; /* in the last ballot of an election */
    int confirmed_term, confirmed_round;

    /* Its part in this attempt. */
    bool prepared; /* it has answered that it can start the attempt */
    bool workers_exited, all_processes_gone;
    int stopped_workers;
    unsigned error_id; /* of its failure: see cause_error_id */
    int failed_ranks;  /* that have raised that error */

    /* Its end. */
    int leaving_signal; /* the signal on which it is leaving, or 0 */
    int64_t leaving_since_ms;
    bool acts_for_run;
    bool has_verdict; /* or we no longer wait for it to get the verdict */
};

/* A zeroed roster is empty. */
struct roster {
    /* A hash by id. Once sorted, it lists the active ones first, by rank. */
    struct member_record *members;
    struct roster_node *nodes;
    int whole_nodes;  /* nodes whose tasks have all joined */
    int whole_spares; /* those of them whose node rank makes them spares */
    int min_nodes, max_nodes, spares;
    bool numbered; /* the nodes have ranks from --node-rank or from Slurm */

    /* The placements borrow these strings, which must outlive any member. */
    struct strv addresses, master_interfaces;
    struct failover_candidate substitute; /* for the daemon */
    bool has_substitute;
    struct strv substitute_strings;
};

/* Use these as in: for (EACH_MEMBER(member, roster)). */
#define EACH_MEMBER(member, roster)                   \
    struct member_record *member = (roster)->members; \
    (member);                                         \
    (member) = (member)->hh.next

/* This one needs a sorted roster. */
#define EACH_ACTIVE_MEMBER(member, roster)            \
    struct member_record *member = (roster)->members; \
    (member) && (member)->active;                     \
    (member) = (member)->hh.next

#define EACH_NODE(node, roster)                 \
    struct roster_node *node = (roster)->nodes; \
    (node);                                     \
    (node) = (node)->hh.next

/* Fails, with a reason for the launcher, if it does not fit the others. */
struct member_record *roster_add(struct roster *roster, const struct join *join,
                                 struct error *error);
void roster_remove(struct roster *roster, struct member_record *member);
void roster_clear(struct roster *roster);

struct member_record *roster_find(const struct roster *roster, const char *id);
struct roster_node *roster_find_node(const struct roster *roster,
                                     const char *key);
int roster_count(const struct roster *roster);

static inline bool node_is_whole(const struct roster_node *node)
{
    return node->present == node->tasks;
}

/* Returns the health of the node's first task with a finding, or NULL. */
const struct node_health *node_finding(const struct roster_node *node);

/* Whether the node has a finding under --health enforce, so it gets no ranks.
 */
bool node_is_barred(const struct roster_node *node);

/* Adds the addresses from which this member's workers may call the store. */
void member_store_client_addresses(const struct member_record *member,
                                   struct strv *addresses);

/* Sorts the members by rank_order where they have one, and else by position. */
void roster_sort(struct roster *roster);

/*
 * Answers each gpu_request that has no answer yet, and may change the number of
 * workers in its join. An answer holds for good, so a spare's GPUs stay free.
 */
void roster_divide_gpus(struct roster *roster);

/* Assigns ranks to the nodes that have positions, which must be whole. */
void roster_assign_ranks(struct roster *roster);

/* Makes the first launcher of rank 0's node the daemon's substitute. */
void roster_choose_substitute(struct roster *roster);

/* "2 of 3 nodes joined: node[1-2]; missing: node rank 2, that is node3" */
char *roster_describe(const struct roster *roster);

#endif
