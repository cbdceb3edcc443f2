/*
 * The messages of the control protocol, which launchers, coordinators and
 * rankctl speak. Each is a struct here and a JSON object on the wire. A reader
 * ignores types and fields that it does not know, and takes a missing field as
 * 0 or NULL unless it is a REQUIRED_STRING, so either can be added without a
 * new version. Any other change needs one. docs/architecture.md describes the
 * order of the messages.
 */
#ifndef RANKRUN_WIRE_MESSAGE_H
#define RANKRUN_WIRE_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>

#include "src/wire/ballot_message.h"
#include "src/wire/cause.h"
#include "src/wire/collective_message.h"
#include "src/wire/debug_message.h"
#include "src/wire/health_message.h"
#include "src/wire/lists.h"
#include "src/wire/record_message.h"
#include "src/wire/safeguard_message.h"
#include "src/wire/shard_message.h"
#include "src/wire/shared_value_message.h"
#include "src/wire/stall_message.h"
#include "src/wire/step_message.h"
#include "src/wire/store_message.h"

#define PROTOCOL_VERSION 5
#define PROTOCOL_GREETING "RRUN"

enum message_type {
    MESSAGE_UNKNOWN,
    /* The handshake, in order. The caller sends the first and the third. */
    MESSAGE_HELLO,
    MESSAGE_CHALLENGE,
    MESSAGE_PROOF,
    MESSAGE_WELCOME,
    /* From a member to the coordinator. */
    MESSAGE_JOIN,
    MESSAGE_MEMBER_STATE,
    /* From the coordinator to a member. */
    MESSAGE_REFUSE,
    MESSAGE_NOTICE,
    MESSAGE_STORE_ACL,
    MESSAGE_STEP_SECRET,
    MESSAGE_RUN_STATE,
    /* A member sends this, and the coordinator replies with the same type. */
    MESSAGE_HEARTBEAT,
    /* The coordinator sends this, and a member confirms with the same type. */
    MESSAGE_BALLOT,
    /* Either side sends this. */
    MESSAGE_BAD_NODES,
    /* rankctl's question, and then the parts of the answer, in order. */
    MESSAGE_QUERY,
    MESSAGE_RUN_STATUS,
    MESSAGE_STACK_GROUP,
    MESSAGE_MEMBER_STATUS,
    MESSAGE_END_OF_STATUS,
    /*
     * Says where the run is. Members send it to the run's endpoint after a
     * failover, and a launcher at the endpoint answers newcomers with it.
     */
    MESSAGE_REDIRECT,
    /* Between a service in the launcher and its half in the coordinator. */
    MESSAGE_COLLECTIVE,
    MESSAGE_SHARD,
    MESSAGE_PROGRESS,
    MESSAGE_STALL,
    MESSAGE_STACK,
    MESSAGE_RECORD_REPORT,
    MESSAGE_RECORD_QUESTION,
    MESSAGE_STORE_QUESTION,
    MESSAGE_STORE_ANSWER,
    MESSAGE_VALUE_QUESTION,
    MESSAGE_VALUE_ANSWER,
    MESSAGE_SAFEGUARDS,
    MESSAGE_BREAKPOINTS,
    /* Between rankctl debug and the launcher of a rank at a breakpoint. */
    MESSAGE_DEBUG,
    /* About a Slurm step as a whole. */
    MESSAGE_STEP_RESULT,
    MESSAGE_SIGNAL,
    MESSAGE_JOB_REQUEST,
    MESSAGE_JOB_ANSWER,
    MESSAGE_TASK_FAILURE,
    MESSAGE_TYPE_COUNT,
};

/* For sets of types, by which services say what they receive. */
#define MESSAGE_BIT(type) (1ULL << (type))
_Static_assert(MESSAGE_TYPE_COUNT <= 64, "a set of types is a uint64_t");

/*
 * What a launcher's port has to offer a member that has lost its coordinator.
 */
enum served_state {
    SERVES_NO_RUN,      /* or only one that has not begun */
    SERVES_ELECTION,    /* it collects votes in order to take over */
    SERVES_COORDINATOR, /* it coordinates the run */
};

struct served_run {
    int state;
    int voter_set;          /* the number of the newest that it knows */
    bool is_fresh_launcher; /* it has not been part of any run */
};

/*
 * The four messages of the handshake share this struct. A hello keeps its
 * version, run and nonce in every version, so that any peer can refuse it.
 */
struct handshake {
    int version;
    const char *run;
    const char *method;
    const char *nonce;
    const char *mac;
    const char *credential; /* a MUNGE credential */
    const char *node;       /* in a welcome: the coordinator's node */
    const char *step;       /* in a hello: the caller's JOB.STEP, or NULL */
    int task;               /* in a hello: SLURM_PROCID + 1, or 0 */
    bool observer;          /* in a hello: the caller will not join */
    bool munge;  /* in a challenge: send a credential, whatever the method */
    bool daemon; /* in a challenge: the coordinator is a rendezvousd */
    bool by_key; /* in a proof: the mac is made with a key, not a token */
    struct served_run served; /* in a challenge */
};

/* The GPUs that the coordinator has given to a task: see gpu_request. */
struct gpu_share {
    bool decided;
    struct int_list indexes; /* into the request's visible GPUs */
};

/* A member's ranks and addresses in one attempt. */
struct placement {
    int index; /* among the members that have ranks; rank 0 is on member 0 */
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
    struct gpu_share gpu_share;
    const char *master_address;

    /* These are set only with many_hosts. */
    const char *own_address; /* at which other hosts reach this member's host */
    const char *master_name; /* rank 0's --local-addr, if that is a name */

    /* These are set only if master_address is an IPv6 address. */
    const char *master_node;
    struct str_list master_interfaces; /* that host's addresses, IPv4 first */
};

/* An option that every launcher of a run must give, with the same value. */
struct job_option {
    const char *flag;
    const char *value; /* "given" for a switch */
    /*
     * If the value is a directory, this is equal for one directory wherever it
     * is mounted, so that two paths to it count as the same value.
     */
    const char *dir_stamp;
};
struct job_option_list LIST_OF(struct job_option);

/*
 * A Slurm task sends this if it shares its host's GPUs with other tasks. Only
 * the coordinator sees which GPUs each task can open, so it divides them.
 */
struct gpu_request {
    struct str_list visible; /* a name for each GPU that the task can open */
    bool maybe_renumbered; /* another task may use these names for other GPUs */
    bool decide_workers;   /* the task wants a worker for each GPU it gets */
    struct gpu_share share; /* what an earlier attempt gave it */
};

/*
 * What a member remembers of the last run_state that it received. From the
 * histories of the members, a new coordinator rebuilds the run.
 */
struct run_history {
    const char *run_instance_id;
    const char *membership_id;
    int attempt;
    int restarts;
    int term;
    int64_t timeout_ms;
    bool standby;
    bool lost_ranks;  /* it stands by, but had ranks in this very attempt */
    bool attempt_ran; /* it saw this attempt reach PHASE_RUNNING */
    struct placement placement;
    const char *coordinator_node;
    const char *coordinator_id; /* NULL unless it sent ballots */
    int64_t silent_ms;          /* since it last heard an active coordinator */
    bool coordinator_exited;
    bool used_candidate; /* it dialed one since it heard its coordinator */
    struct ballot_list ballot; /* the last, if it has been sent any */
    /*
     * The last coordinator that it saw exit while its own lease was valid. That
     * one can have changed nothing that this member was not told of.
     */
    const char *exited_id;
    /* Under a daemon: of the last attempt in which it had workers. */
    const char *ran_membership_id;
};

/* A member's first message on each connection. */
struct join {
    /* Who the member is. */
    const char *id;       /* random, and kept when the member reconnects */
    const char *node;     /* the name that messages show */
    const char *node_key; /* equal for the tasks of a node; orders the nodes */
    int node_rank;        /* -1 where node_key alone decides the order */
    int task, tasks;      /* the Slurm tasks that make up its node */
    int rank_order;       /* SLURM_PROCID + 1 if the ranks follow it; else 0 */
    bool runs_coordinator;

    /* Where it is. */
    struct str_list addresses; /* of its host's interfaces */
    const char *advertised;    /* MASTER_ADDR, should it get rank 0; or NULL */
    int listen_port;
    const char *dialed_address; /* at which it reached the coordinator */
    int dialed_port;
    const char *source_address; /* of the connection; the server fills it in */
    bool under_daemon;          /* the run's own coordinator is a rendezvousd */

    /* The job that it has come for. */
    const char *run_id; /* as the workers see it */
    bool default_id;    /* the user gave no --rdzv-id */
    const char *role;
    const char *script;
    const char *node_list; /* the Slurm step's, from the coordinator's member */
    int workers;
    struct gpu_request gpus;
    int min_nodes, max_nodes, spares;
    int max_restarts;
    bool in_slurm_step; /* so no launcher can be added or started again */
    /* No worker needs another, as with --shards, so a lost node stops none. */
    bool independent_workers;
    struct job_option_list job_options;

    /* What it prints and reports. */
    const char *output; /* equal for launchers that share a stderr; or NULL */
    struct str_list warnings; /* that it prints only if they are sent back */
    bool wants_node_list;     /* in the run_state that starts an attempt */
    bool wants_bad_nodes;

    /* Its health checks. */
    int64_t health_timeout_ms; /* the longest that they take; 0 without any */
    bool checks_before_start;  /* the first attempt waits for their result */
    bool enforces_health;      /* a finding keeps all ranks off its node */

    /* How long it will wait. */
    int64_t join_timeout_ms; /* what is left of --join-timeout */
    int64_t last_call_ms;
    int64_t restart_backoff_ms;
    int64_t hold_ms;
    int64_t checkpoint_ms; /* the time that its workers get to save, or 0 */
    int64_t shutdown_ms;
    int64_t node_timeout_ms;
    int64_t
        short_timeout_ms; /* the node timeout while the run could lose one */

    bool rejoining; /* it knows that this run has begun */
    struct run_history history;
};

/* Whether nodes may join and leave while the run goes on. */
static inline bool join_is_elastic(const struct join *join)
{
    return join->min_nodes < join->max_nodes || join->spares > 0;
}

/* Whether the run can go on without some of its nodes. */
static inline bool join_tolerates_node_loss(const struct join *join)
{
    return join_is_elastic(join) ||
           (join->independent_workers && join->max_nodes > 1);
}

/*
 * Each side returns the last clock reading that it got from the other. So each
 * learns, on its own clock, until when the other is known to have heard it, and
 * the two clocks need not agree.
 */
struct heartbeat {
    int64_t member_ms;
    int64_t coordinator_ms;
    bool has_heard;        /* from a member: coordinator_ms is set */
    int64_t quorum_age_ms; /* in a reply: since a quorum heard the sender */
    bool provisional; /* in a reply: the sender has yet to rebuild the run */
    bool resigned; /* in a reply: every lease that the sender gave has ended */
};

struct redirect {
    const char *address; /* NULL or loopback means the sender's host */
    int port;
};

/*
 * All that the coordinator needs to know of a member. The member sends the
 * whole state at each change, so one message makes up for any that were lost.
 */
struct member_state {
    int attempt;  /* the last that it began, or -1 */
    int prepared; /* the last that it is ready to begin, or -1 */
    int store_port;
    /* Zero stands for the join's port, so that most members' states are equal.
     */
    int listen_port;
    int signal;              /* the signal that told the launcher to stop */
    bool force_quit;         /* it got a second Ctrl-C */
    bool stopping;           /* it has told its workers to stop */
    bool workers_exited;     /* with or without a stop */
    bool all_processes_gone; /* after a stop: the workers' children too */
    bool finished;           /* it has received the verdict */
    bool cannot_restart;     /* it cannot take part in another attempt */
    bool checkpoint_due;     /* the time for --checkpoint-signal has come */
    int stopped_workers;
    struct cause failure;
    struct node_health health;
};

/* These numbers go over the wire. src/coordinator/phase.c has the moves. */
enum phase {
    PHASE_JOINING,
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_STOPPING,
    PHASE_OVER,
};

/*
 * Which lines about the whole run a launcher prints. Of the launchers that
 * share an output, as the tasks of one srun do, only one prints them.
 */
enum print_role {
    PRINTS_ALL,
    PRINTS_NOTHING,
    PRINTS_COORDINATOR_LOSS, /* since the one that prints all is then gone */
};

/* The training steps of an attempt, by the rank that has made the most. */
struct step_totals {
    int64_t steps;
    int64_t first_age_ms, last_age_ms;
};

/* All that a member needs to know of the run, sent whole at each change. */
struct run_state {
    int phase;
    const char *run_instance_id; /* the same under each of its coordinators */
    const char *membership_id; /* see make_membership_id; NULL without leases */
    int attempt;
    int term;     /* of the coordinator: see struct ballot */
    int restarts; /* how many of max_restarts have been used */
    int max_restarts;
    int64_t timeout_ms; /* the node timeout if nodes may be lost; else 0 */
    struct failover_candidate_list substitutes; /* for a daemon */
    bool standby;       /* it has no ranks, and the placement is rank 0's */
    int leaving_signal; /* the stop follows this signal to a node that leaves */
    bool removed;       /* the run is over for this member alone */
    int store_port;
    int control_port; /* of a coordinator in a launcher, which may have moved */
    int signal;       /* the signal that stops the whole run, or 0 */
    const char *signal_node;
    bool force_quit;
    bool checkpoint_due; /* as some member has reported */
    int stopped_workers;
    struct placement placement;
    int print_role;
    const char *node_list; /* folded; only in PHASE_RUNNING, and if wanted */

    /* These four are set only in PHASE_STOPPING. */
    int64_t health_round; /* when this rises, each member checks its node */
    bool stop_is_slow;
    bool waits_for_nodes;
    int64_t hold_ms; /* the whole length of the hold that has begun, or 0 */

    /* Before PHASE_STOPPING, these three describe the last attempt. */
    bool restarted_by_hand;
    struct step_totals steps;
    struct cause cause;
    /*
     * The placement or the cause is left out, because it equals that of the
     * last run_state on this connection. See run_state_update.
     */
    bool same_placement, same_cause;
    bool made_alone; /* a verdict that a member has made with no coordinator */
    /* In the verdict of one member, which does what a run must do only once. */
    bool acts_for_run;
};

/*
 * Whether the launcher with this verdict does what a run must do only once. In
 * a fixed run that has lost its coordinator, the one that prints the loss does.
 */
static inline bool verdict_is_to_act_on(const struct run_state *verdict)
{
    return verdict->acts_for_run ||
           (verdict->made_alone && !verdict->removed &&
            !verdict->membership_id &&
            verdict->print_role == PRINTS_COORDINATOR_LOSS);
}

struct refusal {
    const char *reason;
    bool permanent; /* trying again will not help */
};

/* A line that the launcher prints for the user. */
struct notice {
    const char *text;
    bool warning;
    bool shows_time;
};

/* To rank 0's launcher: more addresses from which clients may use the store. */
struct store_acl {
    struct str_list addresses;
};

/* With this, a launcher rejoins a Slurm step that has no token and no MUNGE. */
struct step_secret {
    const char *secret;
};

/* What a query asks of a run, beside its status. Only the owner may. */
enum run_request {
    REQUEST_NOTHING,
    REQUEST_STOP, /* as SIGTERM to every launcher would */
    REQUEST_RESTART,
};

struct query {
    const char *run; /* an id, or NULL for every run that the asker may see */
    bool members;
    /* Stacks take a while, so ask again for as long as they are pending. */
    bool stacks;
    int64_t stacks_max_age_ms;
    int request;
    const char *identity; /* of the run for which the request is meant */
    int64_t request_id;   /* random, since it may come through many launchers */
    const char *node;     /* from which the request comes */
};

/* The state that a launcher reports while it has no coordinator to ask. */
#define STATE_CONNECTING "connecting"
/* The state of a run that has failed, and waits under --hold. */
#define STATE_HELD "held"

struct run_status {
    const char *identity;  /* the same by whichever way the run is reached */
    bool got_request;      /* the query's request has come from the owner */
    const char *objection; /* why that request is not carried out, or NULL */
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
    int world_size; /* 0 until ranks are assigned */
    int64_t age_ms;
    const char *uid; /* of the run's owner, where a daemon knows it */

    /* The highest training step of any rank, and how the steps are going. */
    int64_t step;
    int64_t step_us;
    int64_t quiet_ms;

    /* These answer a query for stacks. */
    bool stacks_pending;
    bool stalled;
    const char *finding;

    struct bad_node_list bad_nodes;
};

struct member_status {
    const char *node;
    const char *state;
    int node_rank;  /* -1 until it is known */
    int first_rank; /* -1 while the member has no ranks */
    int workers;
    int64_t silent_ms;
    struct rank_status_list ranks; /* empty until some rank makes a step */
    struct breakpoints breakpoints;
};

struct message {
    enum message_type type;
    union {
        struct handshake handshake;
        struct join join;
        struct member_state member_state;
        struct run_state run_state;
        struct refusal refusal;
        struct notice notice;
        struct store_acl store_acl;
        struct step_secret step_secret;
        struct heartbeat heartbeat;
        struct ballot ballot;
        struct bad_nodes_message bad_nodes;
        struct redirect redirect;
        struct query query;
        struct run_status run_status;
        struct member_status member_status;
        struct collective_message collective;
        struct shard_message shard;
        struct progress_report progress;
        struct stall_event stall;
        struct stack stack;
        struct record_report record_report;
        struct record_question record_question;
        struct store_check store_check;
        struct shared_value_message shared_value;
        struct safeguard_report safeguards;
        struct breakpoints breakpoints;
        struct debug_message debug;
        struct step_result step_result;
        struct relayed_signal signal;
        struct job_request job_request;
        struct job_answer job_answer;
        struct task_failure task_failure;
    };
};

char *message_encode(const struct message *message);

/* Fails on bad JSON, a missing required string, or a number out of range. */
bool message_decode(struct message *message, const char *bytes, size_t length);

bool message_equal(const struct message *a, const struct message *b);

/*
 * A copy or a decoded message owns its strings and lists until it is cleared.
 */
void message_copy(struct message *copy, const struct message *message);
void message_clear(struct message *message);

/* Frees the kept copy for a copy of the message, which may borrow from it. */
void message_replace(struct message *kept, const struct message *message);

#endif
