/*
 * The control protocol's messages, as structs and as JSON. A reader ignores
 * types and fields that it does not know, and takes missing ones as 0 or NULL,
 * so both can be added without a new version. See docs/architecture.md.
 */
#ifndef RANKRUN_WIRE_MESSAGE_H
#define RANKRUN_WIRE_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>

#include "src/wire/cause.h"
#include "src/wire/collective_message.h"
#include "src/wire/shard_message.h"
#include "src/wire/stall_message.h"
#include "src/wire/step_message.h"
#include "src/wire/store_message.h"

#define PROTOCOL_VERSION 2
#define PROTOCOL_GREETING "RRUN"
#define MAX_FAILOVER_CANDIDATES 5

enum message_type {
    MESSAGE_UNKNOWN,
    /* The handshake, in order; the member begins. */
    MESSAGE_HELLO,
    MESSAGE_CHALLENGE,
    MESSAGE_PROOF,
    MESSAGE_WELCOME,
    /* From a member. */
    MESSAGE_JOIN,
    MESSAGE_MEMBER_STATE,
    /* From the coordinator. */
    MESSAGE_REFUSE,
    MESSAGE_NOTICE,
    MESSAGE_STORE_ACL,
    MESSAGE_STEP_SECRET,
    MESSAGE_RUN_STATE,
    /* From a member, and echoed. */
    MESSAGE_HEARTBEAT,
    /*
     * From an observer, or a member on its behalf; then the answer, in order.
     */
    MESSAGE_QUERY,
    MESSAGE_RUN_STATUS,
    MESSAGE_MEMBER_STATUS,
    MESSAGE_STACK_GROUP,
    MESSAGE_END_OF_STATUS,
    /*
     * From a successor to the first endpoint, and on to those who wait there.
     */
    MESSAGE_REDIRECT,
    /* Between the two halves of a service, in both directions. */
    MESSAGE_COLLECTIVE,
    MESSAGE_SHARD,
    MESSAGE_PROGRESS,
    MESSAGE_STALL,
    MESSAGE_STACK,
    MESSAGE_STORE_QUESTION,
    MESSAGE_STORE_ANSWER,
    /* About a Slurm step. */
    MESSAGE_STEP_RESULT,
    MESSAGE_SIGNAL,
    MESSAGE_JOB_REQUEST,
    MESSAGE_JOB_ANSWER,
    MESSAGE_TASK_FAILURE,
    MESSAGE_TYPE_COUNT,
};

struct handshake {
    int version;
    const char *run;
    const char *method;
    const char *nonce;
    const char *mac;
    const char *credential; /* MUNGE's */
    const char *node;       /* the coordinator's */
    const char *step;       /* in a hello: the caller's JOB.STEP, or NULL */
    int task;               /* in a hello: SLURM_PROCID + 1, or 0 */
    bool observer;          /* it only asks for status */
    bool munge;             /* a credential is welcome, whatever the rule */
    bool daemon;
    bool by_key; /* in a proof: the mac is made with a key, not a token */
};

/* A member's part in an attempt. */
struct placement {
    int index; /* among the members */
    int members;
    int first_rank;
    int world_size;
    int first_local_rank;
    int local_world_size;
    int group_rank;
    int group_world_size;
    int first_role_rank;
    int role_world_size;
    int fewest_workers; /* on any node */
    int most_workers;
    bool many_hosts;
    bool rank0_runs_coordinator; /* rank 0's launcher is the coordinator */
    bool coordinator_has_ranks;  /* the coordinator's launcher has ranks */
    bool interleaved;            /* some node's ranks are not consecutive */
    int workers;                 /* of this member */
    const char *own_gpus;        /* see struct gpu_request; or NULL */
    const char *master_address;
    /* The rest is only set with many_hosts. */
    const char *own_address; /* of this member's host, for the other hosts */
    const char *master_name; /* rank 0's --local-addr, if that is a name */
    /* If master_address is IPv6: its host's name, and its host's addresses. */
    const char *master_node;
    const char *master_interfaces; /* IPv4 first, separated by commas */
};

/* The flags with which a launcher relies on the same from every other. */
struct job_kind {
    bool stated; /* an older launcher says none of this */
    bool pmi;
    const char *xgboost;         /* the mode; NULL for off */
    const char *shard_dir;       /* absolute; or NULL */
    const char *shard_dir_stamp; /* equal for one folder, wherever mounted */
};

/*
 * From a task that shares its host's GPUs with other tasks. Only the
 * coordinator sees which of them each task can open, so it divides them. Its
 * answer, own_gpus, lists places in visible, as in "0,1".
 */
struct gpu_request {
    const char *visible;   /* a name for each, separated by commas; or NULL */
    bool maybe_renumbered; /* another task may use these names for other GPUs */
    bool decide_workers;   /* there is to be one worker for each that it gets */
    const char *own_gpus;  /* the answer, once it has had one */
};

struct join {
    const char *id;       /* random, and kept when it reconnects */
    const char *node;     /* for people */
    const char *node_key; /* equal for the tasks of a node; orders the nodes */
    const char *role;
    const char *script;
    const char *run_id;     /* as the workers see it */
    const char *node_list;  /* only from the member that hosts a Slurm step */
    const char *addresses;  /* of its interfaces, separated by commas */
    const char *advertised; /* its wish for MASTER_ADDR */
    const char *dialed_address; /* where it reached the coordinator */
    const char
        *source_address; /* where it called from; the server fills this in */
    int node_rank;       /* -1 where the key alone decides */
    int task, tasks;
    int rank_order; /* SLURM_PROCID + 1 if the ranks follow that; else 0 */
    int workers;
    int min_nodes, max_nodes;
    int max_restarts;
    int listen_port;
    int dialed_port;
    int64_t join_timeout_ms; /* what is left of it */
    int64_t last_call_ms;
    int64_t node_timeout_ms;
    bool runs_coordinator;
    bool default_id; /* nobody chose the run id */
    bool reads_same; /* it understands an order's same_ fields */
    bool under_daemon;
    int spares;
    int64_t short_timeout_ms; /* for where the run can do without a node */
    const char *shards;       /* what its --shards are; or NULL */
    struct job_kind kind;
    struct gpu_request gpus;

    /* A veteran has been in the run before, and brings enough to rebuild it. */
    bool rejoining;
    const char *run_instance_id;
    const char *membership_id;
    int attempt;
    int restarts;
    int64_t timeout_ms;
    bool standby;
    bool confirmed; /* it knows that this attempt has run */
    struct placement placement;
    const char *coordinator_node;
    int64_t silent_ms; /* since it last heard a coordinator in office */
    bool coordinator_exited;
    bool used_substitute; /* it has been with a stand-in for the daemon */
};

/* Whether nodes may come and go as they please. */
static inline bool join_is_elastic(const struct join *join)
{
    return join->min_nodes < join->max_nodes || join->spares > 0;
}

/* Whether the run can go on without some of its nodes. */
static inline bool join_tolerates_node_loss(const struct join *join)
{
    return join_is_elastic(join) || (join->shards && join->max_nodes > 1);
}

/* Each side returns the other's time, and so learns what has been heard. */
struct heartbeat {
    int64_t member_ms;
    int64_t coordinator_ms;
    int64_t quorum_age_ms; /* in an echo: how much of the lease is used up */
    bool has_heard;        /* from a member: coordinator_ms is set */
    bool provisional;      /* in an echo: the sender is not yet in office */
};

struct redirect {
    const char *address; /* the server fills this in */
    int port;
};

/* All that the coordinator needs to know of a member; sent at each change. */
struct member_state {
    int attempt;  /* the last that it began, or -1 */
    int prepared; /* the last whose membership it has acknowledged, or -1 */
    int store_port;
    int listen_port;
    int signal;              /* that told it to stop */
    bool force_quit;         /* a second Ctrl-C */
    bool stopping;           /* its workers have been told to */
    bool finished;           /* it has its verdict */
    bool workers_exited;     /* its workers have exited */
    bool all_processes_gone; /* after a stop: and so have their children */
    bool cannot_restart;     /* it cannot take part in another attempt */
    bool checkpoint_due;     /* the time for --checkpoint-signal has come */
    int stopped_workers;
    struct cause failure;
};

/* These numbers go over the wire. */
enum phase {
    PHASE_JOINING,
    PHASE_PREPARING,
    PHASE_RUNNING,
    PHASE_STOPPING,
    PHASE_OVER,
};

/* All that a member needs to know of the run; sent at each change. */
struct run_state {
    int phase;
    const char
        *run_instance_id; /* the same under every coordinator of the run */
    const char
        *membership_id; /* tells apart attempts that have the same number */
    int attempt;
    int restarts; /* that have been spent */
    int max_restarts;
    int64_t timeout_ms; /* of a flexible run's nodes; else 0 */
    const char
        *failover_candidates; /* "ID ADDRESS PORT" for each, best first */
    bool standby;             /* the placement is rank 0's, not its own */
    bool node_is_leaving; /* the stop follows a signal to a node that leaves */
    bool removed;         /* it is over for this member alone */
    int store_port;
    int control_port; /* of an embedded coordinator, which may have moved */
    int signal;       /* if a signal stops the run */
    const char *signal_node;
    bool force_quit;
    bool checkpoint_due; /* as some member has reported */
    int stopped_workers;
    struct placement placement;
    struct cause cause; /* while running: what ended the last attempt */
    /* That part is left out, and is as in the last order on this connection. */
    bool same_placement, same_cause;
};

struct remark {
    const char *text; /* a reason, a notice, addresses to allow, or a secret */
    bool serious;     /* a refusal for good; a warning */
};

struct query {
    const char *run; /* an id, or NULL for every run that the asker may see */
    bool members;
    /* They take a while, so ask again for as long as they are pending. */
    bool stacks;
    int64_t stacks_max_age_ms;
};

struct run_status {
    const char *identity; /* the same by whichever way the run is reached */
    const char *run_id;
    const char *script;
    const char *state;
    const char *note; /* who is missing, or what has failed */
    const char *master_address;
    int store_port;
    int attempt;
    int restarts;
    int max_restarts;
    int nodes; /* that have joined */
    int min_nodes, max_nodes;
    int world_size; /* 0 until ranks are out */
    int64_t age_ms;
    const char *uid; /* of its owner, where a daemon knows it */

    int64_t step; /* of the foremost rank; without one, the next two are 0 */
    int64_t step_us;
    int64_t quiet_ms;

    /* For a query of stacks. */
    bool stacks_pending;
    bool stalled;
    const char *finding;
};

struct member_status {
    const char *node;
    const char *state;
    int node_rank;  /* -1 until it is known */
    int first_rank; /* likewise */
    int workers;
    int64_t silent_ms;
    const char *ranks; /* for rank_status_next, or NULL */
};

struct message {
    enum message_type type;
    union {
        struct handshake handshake;
        struct join join;
        struct member_state member_state;
        struct run_state run_state;
        struct remark remark;
        struct heartbeat heartbeat;
        struct redirect redirect;
        struct query query;
        struct run_status run_status;
        struct member_status member_status;
        struct collective_message collective;
        struct shard_message shard;
        struct progress_report progress;
        struct stall_event stall;
        struct stack stack;
        struct store_check store_check;
        struct step_result step_result;
        struct relayed_signal signal;
        struct job_request job_request;
        struct job_answer job_answer;
        struct task_failure task_failure;
    };
};

char *message_encode(const struct message *message);

/* Fails on bad JSON, or a field that is missing or out of range. */
bool message_decode(struct message *message, const char *bytes, size_t length);

bool message_equal(const struct message *a, const struct message *b);

/* A copy and a decoded message own their texts, and need message_clear. */
void message_copy(struct message *copy, const struct message *message);
void message_clear(struct message *message);

#endif
