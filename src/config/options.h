/*
 * The option table, from which the flags, the PET_* variables, the YAML keys,
 * the help and the completions are all made.
 */
#ifndef RANKRUN_CONFIG_OPTIONS_H
#define RANKRUN_CONFIG_OPTIONS_H

#include <stdbool.h>

#include "src/util/limits.h"

enum option_id {
    OPT_NNODES,
    OPT_NPROC_PER_NODE,
    OPT_NODE_RANK,
    OPT_ROLE,
    OPT_MAX_RESTARTS,
    OPT_RESTART_BACKOFF,
    OPT_HOLD,
    OPT_SPARES,

    OPT_STANDALONE,
    OPT_RDZV_BACKEND,
    OPT_RDZV_ENDPOINT,
    OPT_RDZV_ID,
    OPT_RDZV_CONF,
    OPT_MASTER_ADDR,
    OPT_MASTER_PORT,
    OPT_LOCAL_ADDR,
    OPT_INTERFACE,
    OPT_TOKEN_FILE,
    OPT_NO_AUTH,
    OPT_NO_STORE,
    OPT_JOIN_TIMEOUT,
    OPT_NODE_TIMEOUT,

    OPT_MODULE,
    OPT_NO_PYTHON,
    OPT_RUN_PATH,
    OPT_LEGACY_LAUNCH,
    OPT_USE_ENV,
    OPT_VIRTUAL_LOCAL_RANK,
    OPT_NUMA_BINDING,
    OPT_NO_PROBE,
    OPT_PRELOAD,
    OPT_SIGNALS_TO_HANDLE,
    OPT_SHUTDOWN_TIMEOUT,
    OPT_MONITOR_INTERVAL,
    OPT_START_METHOD,

    OPT_HANG_WARN,
    OPT_HANG_TIMEOUT,
    OPT_STRAGGLERS,
    OPT_COLLECTIVES,

    OPT_HEALTH,
    OPT_HEALTH_CHECK,
    OPT_HEALTH_TIMEOUT,
    OPT_CHECK,

    OPT_PMI,
    OPT_XGBOOST,
    OPT_SHARDS,
    OPT_SHARD_DIR,
    OPT_ALLOW_NEW_COMMAND,
    OPT_SPECULATE,
    OPT_NO_SPECULATE,

    OPT_CHECKPOINT_SIGNAL,
    OPT_REQUEUE,
    OPT_SUBMIT,

    OPT_LABEL,
    OPT_LOG_DIR,
    OPT_REDIRECTS,
    OPT_TEE,
    OPT_LOG_LINE_PREFIX_TEMPLATE,
    OPT_LOCAL_RANKS_FILTER,
    OPT_DUPLICATE_STDOUT_FILTERS,
    OPT_DUPLICATE_STDERR_FILTERS,
    OPT_LOGS_SPECS,
    OPT_EVENT_LOG_HANDLER,
    OPT_REPORT,
    OPT_SYSLOG,
    OPT_QUIET,
    OPT_VERBOSE,

    OPT_CONFIG,
    OPT_DRY_RUN,
    OPT_PRINT_COMPLETION,
    OPT_VERSION,
    OPT_HELP,
    OPT_COUNT,
};

enum value_type {
    VALUE_SWITCH,
    VALUE_TEXT,
    VALUE_FILE,
    VALUE_FOLDER,
    VALUE_CHOICE,
    VALUE_COUNT,
    VALUE_PORT,
    VALUE_DURATION,
    VALUE_POSITIVE_DURATION,
    VALUE_DURATION_OR_OFF, /* off is 0 */
    VALUE_NODES,
    VALUE_WORKERS,
    VALUE_HOST,
    VALUE_ENDPOINT,
    VALUE_INTERFACE,
    VALUE_RDZV_CONF,
    VALUE_SIGNALS,
    VALUE_CHECKPOINT_SIGNAL,
    VALUE_STREAMS,
    VALUE_RANKS,
    VALUE_FILTERS,
    VALUE_MODULES,
};

/* The values of choices. The option table gives each its word. */
enum device {
    DEVICE_NONE,
    DEVICE_CPU,
    DEVICE_GPU,
    DEVICE_XPU,
    DEVICE_AUTO
};
enum shell {
    SHELL_BASH,
    SHELL_ZSH,
    SHELL_TCSH
};
enum {
    BACKEND_STATIC,
    BACKEND_C10D
};
enum {
    EVENTS_NULL,
    EVENTS_CONSOLE
};

enum {
    STRAGGLERS_OFF,
    STRAGGLERS_REPORT,
    STRAGGLERS_REPLACE
};
enum {
    COLLECTIVES_OFF,
    COLLECTIVES_AUTO,
    COLLECTIVES_LIVE
};
enum {
    HEALTH_OFF,
    HEALTH_REPORT,
    HEALTH_ENFORCE
};
enum {
    XGBOOST_OFF,
    XGBOOST_SERVE,
    XGBOOST_ENV
};

struct option_choice {
    const char *word; /* NULL ends a list */
    int value;
};

struct option_spec {
    const char *name; /* with dashes */
    enum value_type type;
    const char *placeholder;
    const char *help;
    const char *default_value; /* the default, as a user would type it */
    const struct option_choice *choices;
    /*
     * The value of the bare flag. Any other value must then follow an equals
     * sign.
     */
    const char *implied;
    const char *advice;   /* follows the error about a bad value */
    const char *variable; /* read after PET_* */
    const char *heading;  /* starts a section of the help */
    char letter;
    bool rankrun_only; /* not torchrun's, so never abbreviated */
    bool no_pet; /* it has no PET_* variable, which is torchrun's prefix */
    bool independent_workers; /* with this option, no worker needs another */
    bool site_default;        /* the site config may set it for all users */
};

extern const struct option_spec options[OPT_COUNT];

struct option_name {
    char text[40];
};

/* These return names such as nproc_per_node and PET_NPROC_PER_NODE. */
struct option_name option_key(enum option_id id);
struct option_name option_pet_variable(enum option_id id);

struct option_words {
    char text[128];
};

/* Returns the words of an option's choices, with blanks between them. */
struct option_words option_choice_words(const struct option_spec *option);

/* Ignores case. Returns NULL if the option has no such choice. */
const struct option_choice *option_find_choice(const struct option_spec *option,
                                               const char *word);

/* Finds an option by either spelling. Returns OPT_COUNT if there is none. */
enum option_id option_find(const char *name);

/*
 * Returns "; did you mean PREFIXCANDIDATE?" for the candidate that is the
 * fewest typing slips away from the word, or "" if none is near.
 */
struct option_words suggest_word(const char *word, const char *prefix,
                                 char *const *candidates);

#endif
