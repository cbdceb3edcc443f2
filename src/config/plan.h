/*
 * The plan: what this launcher will do, worked out from the flags, the
 * variables and the config. Each setting keeps its source, for errors and
 * --dry-run.
 */
#ifndef RANKRUN_CONFIG_PLAN_H
#define RANKRUN_CONFIG_PLAN_H

#include <stdio.h>

#include "src/config/config_file.h"
#include "src/config/settings.h"
#include "src/config/values.h"
#include "src/slurm/job.h"
#include "src/slurm/ports.h"

/* Workers get this, so that a rankrun which one of them starts can tell. */
#define WORKER_VARIABLE "RANKRUN_WORKER"

/* A step's launchers get these. srun passes on SLURM_* under every --export. */
#define STEP_ADDRESS_VARIABLE "SLURM_RANKRUN_ADDRESS"
#define STEP_TOKEN_VARIABLE "SLURM_RANKRUN_TOKEN"
#define STEP_TOKEN_SIZE 65
/* The SPANK plugin sets this to the job's end, in seconds since the epoch. */
#define STEP_END_TIME_VARIABLE "SLURM_RANKRUN_END_TIME"

/* The plan's inputs, apart from the config file. They outlive the plan. */
struct process_info {
    char *const *argv;
    char *const *env;
    const char *hostname;
    const char *fresh_id; /* a new UUID */
    bool typed_at_prompt; /* started by an interactive shell */
    int (*count_devices)(enum device kind, char *const *env);
    /*
     * The variables of the step that a batch script's launcher has moved into,
     * or NULL.
     */
    char *const *step_env;
    const char *site_config_path; /* unless a variable names another; or NULL */
};

enum action {
    ACTION_LAUNCH,
    ACTION_SRUN,       /* run ourselves on the allocation's nodes */
    ACTION_SUBMIT,     /* write a batch script, and give it to sbatch */
    ACTION_IN_PLACE,   /* we are a worker already */
    ACTION_PRINT_INFO, /* --help and the like */
};

enum rdzv_mode {
    RDZV_MODE_ALONE,
    RDZV_MODE_STATIC,
    RDZV_MODE_C10D,
    RDZV_MODE_SLURM, /* at the step's first node */
};

/* Whether this launcher serves as the coordinator. */
enum hosting {
    HOST_NEVER,
    HOST_IF_OWNER, /* if this host has the address, and the port is free */
    HOST_IF_FREE,  /* if the port is free */
    HOST_ALWAYS,   /* on the first free port */
};

/* The GPUs that this launcher's workers can open. */
struct plan_gpus {
    int count;            /* 0 if there are none, or nothing tells */
    const char *source;   /* of the count */
    const char *variable; /* CUDA_VISIBLE_DEVICES or its like; NULL if unset */
    struct strv entries;  /* of that variable */
    bool are_mig_instances;
    bool decide_workers; /* there is to be one worker for each */
    /*
     * The host's other tasks count as other nodes or runs, and need GPUs too.
     */
    bool are_divided;
    /* This task's part of the GPUs, until the coordinator divides them. */
    int first_own, own;
};

struct plan {
    const struct process_info *process;
    struct setting settings[OPT_COUNT];
    struct config_file config;
    /* NAME=FILE:LINE for each entry that the site has added to config.env. */
    struct strv site_env_sources;
    struct rdzv_conf rdzv;
    struct checkpoint_signal checkpoint;
    sigset_t stop_signals;  /* from --signals-to-handle */
    struct slurm_job slurm; /* empty where Slurm has no say */
    /*
     * The job around us, even where Slurm has no say. Authentication needs it.
     */
    struct slurm_job enclosing_job;
    struct plan_gpus gpus;
    struct strv warnings;

    enum action action;
    bool as_torchrun;
    bool nested;
    bool wrapped;        /* put in front of a command by the SPANK plugin */
    char *worker_mark;   /* the value of WORKER_VARIABLE */
    struct strv command; /* the script and its arguments */
    const char *command_source;
    bool names_free_port;    /* the command has ${rankrun.free_port} */
    bool report_has_pattern; /* such as %j, which has been replaced */

    /* A node may be made of several launchers, the tasks of a Slurm step. */
    int min_nodes, max_nodes;
    int spares;
    int all_nodes;   /* max_nodes and the spares */
    int node_rank;   /* -1 where the coordinator decides */
    int slurm_order; /* of this node in the step, or -1 */
    int tasks, task;
    int workers;      /* of this launcher */
    int first_worker; /* the local rank of its first */
    bool spans_step;  /* the run is exactly this step's nodes */

    enum rdzv_mode rdzv_mode;
    enum hosting hosting;
    struct strv hosts;      /* names for the coordinator's host */
    const char *first_node; /* whose NodeAddr is worth asking for, or NULL */
    int ports[STEP_PORTS_MAX];
    int port_count;
    char *coordinator_source;
    char *run_key; /* tells this run from others at one coordinator */
};

/* Whether it fails or not, the plan needs plan_clear. */
int plan_resolve(struct plan *plan, const struct process_info *process,
                 struct error *error);

/*
 * Call this after plan_resolve has failed. It works out the endpoint of the
 * step's other launchers from the settings that could be read, and fails if
 * that cannot be known.
 */
int plan_resolve_rendezvous_only(struct plan *plan);

/*
 * Forgets an option's value if it is the site config's, and returns whether it
 * was. This is for a value that would make the launch fail.
 */
bool plan_drop_site_default(struct plan *plan, enum option_id id);

void plan_clear(struct plan *plan);

static inline const char *plan_text(const struct plan *plan, enum option_id id)
{
    return plan->settings[id].text;
}

static inline int64_t plan_number(const struct plan *plan, enum option_id id)
{
    return plan->settings[id].number;
}

/* Whether a switch is on. */
static inline bool plan_on(const struct plan *plan, enum option_id id)
{
    return plan->settings[id].number != 0;
}

static inline bool plan_given(const struct plan *plan, enum option_id id)
{
    return setting_given(&plan->settings[id]);
}

static inline bool plan_is_site_default(const struct plan *plan,
                                        enum option_id id)
{
    return plan->settings[id].origin == ORIGIN_SITE;
}

/* Returns the command of --health-check, unless it or all checks are off. */
const char *plan_health_command(const struct plan *plan);

/* Returns this node's name, as messages show it. */
static inline const char *plan_node_name(const struct plan *plan)
{
    return plan->slurm.node_name ? plan->slurm.node_name
                                 : plan->process->hostname;
}

/*
 * Returns the name of a given option that makes the workers independent of each
 * other, or NULL.
 */
const char *plan_independent_option(const struct plan *plan);

static inline bool plan_has_independent_workers(const struct plan *plan)
{
    return plan_independent_option(plan) != NULL;
}

/* Whether the run can go on without some of its nodes. */
static inline bool plan_tolerates_node_loss(const struct plan *plan)
{
    return plan->spares > 0 || plan->min_nodes < plan->max_nodes ||
           (plan_has_independent_workers(plan) && plan->max_nodes > 1);
}

/*
 * Whether the launchers have work to do after a node is lost, if only a requeue
 * or a table. Slurm must then leave them alive.
 */
static inline bool plan_outlasts_lost_node(const struct plan *plan)
{
    return plan_tolerates_node_loss(plan) ||
           (plan->all_nodes > 1 &&
            (plan_on(plan, OPT_REQUEUE) || plan_on(plan, OPT_CHECK)));
}

/*
 * Launchers may share one output, as a step's do. This says whether this one
 * prints the lines that concern the whole run.
 */
static inline bool plan_prints_for_run(const struct plan *plan, int index)
{
    return plan->spans_step ? index == 0 : plan->task == 0;
}

/* Describes the hosts and ports at which the coordinator is sought. */
char *plan_describe_coordinator(const struct plan *plan);

#endif
