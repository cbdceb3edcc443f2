#include "src/config/options.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "src/devices/numa.h"
#include "src/util/macros.h"
#include "src/util/str.h"

#define MATCHING_PREFIX_BYTES 5
#define CHOICES(...) ((const struct option_choice[]){__VA_ARGS__, {0}})

/* clang-format off */
const struct option_spec options[OPT_COUNT] = {
    [OPT_NNODES] = {"nnodes", VALUE_NODES, "N|MIN:MAX",
        .help = "nodes in the run; under Slurm, those of the step",
        .default_value = "1", .heading = "Size"},
    [OPT_NPROC_PER_NODE] = {"nproc-per-node", VALUE_WORKERS, "N",
        .help = "workers on this node, or cpu, gpu, xpu or auto; under Slurm, its GPUs",
        .default_value = "1",
        .choices = CHOICES({"cpu", DEVICE_CPU}, {"gpu", DEVICE_GPU},
                           {"xpu", DEVICE_XPU}, {"auto", DEVICE_AUTO})},
    [OPT_NODE_RANK] = {"node-rank", VALUE_COUNT, "N",
        .help = "this node's place in a static run", .default_value = "0"},
    [OPT_ROLE] = {"role", VALUE_TEXT, "NAME",
        .help = "name for the ROLE variables and the log prefix",
        .default_value = "default"},
    [OPT_MAX_RESTARTS] = {"max-restarts", VALUE_COUNT, "N",
        .help = "times that all workers start again after a failure", .default_value = "0",
        .site_default = true},
    [OPT_RESTART_BACKOFF] = {"restart-backoff", VALUE_DURATION_OR_OFF, "DURATION",
        .help = "the longest wait between attempts that fail early",
        .default_value = "1m", .rankrun_only = true,
        .site_default = true},
    [OPT_HOLD] = {"hold", VALUE_DURATION_OR_OFF, "DURATION",
        .help = "keep the nodes this long for rankctl restart after a failure, and for rankctl debug at a breakpoint()",
        .default_value = "off", .rankrun_only = true},
    [OPT_SPARES] = {"spares", VALUE_COUNT, "N",
        .help = "idle nodes that take the place of lost ones",
        .default_value = "0", .rankrun_only = true},

    [OPT_STANDALONE] = {"standalone", VALUE_SWITCH, NULL,
        .help = "this launcher alone, on a free port", .heading = "Meeting"},
    [OPT_RDZV_BACKEND] = {"rdzv-backend", VALUE_CHOICE, "NAME",
        .help = "static orders nodes by --node-rank, c10d by name",
        .default_value = "static",
        .choices = CHOICES({"static", BACKEND_STATIC}, {"c10d", BACKEND_C10D}),
        .advice = "in place of etcd or a plugin, use c10d, with rendezvousd "
                  "if the endpoint is not one of the nodes"},
    [OPT_RDZV_ENDPOINT] = {"rdzv-endpoint", VALUE_ENDPOINT, "HOST[:PORT]",
        .help = "where the nodes meet: a rendezvousd, or nodes as A,B,C"},
    [OPT_RDZV_ID] = {"rdzv-id", VALUE_TEXT, "ID",
        .help = "the run id; under Slurm, JOB.STEP", .default_value = "none"},
    [OPT_RDZV_CONF] = {"rdzv-conf", VALUE_RDZV_CONF, "KEY=VALUE,...",
        .help = "torchrun's rendezvous settings, such as join_timeout=900"},
    [OPT_MASTER_ADDR] = {"master-addr", VALUE_HOST, "HOST",
        .help = "node 0 of a static run", .default_value = "127.0.0.1"},
    [OPT_MASTER_PORT] = {"master-port", VALUE_PORT, "PORT",
        .help = "its port", .default_value = "29500"},
    [OPT_LOCAL_ADDR] = {"local-addr", VALUE_HOST, "HOST",
        .help = "this node's name under c10d: its sort key, and MASTER_ADDR if first"},
    [OPT_INTERFACE] = {"interface", VALUE_INTERFACE, "NAME|CIDR",
        .help = "the network for MASTER_ADDR and gloo", .rankrun_only = true,
        .site_default = true},
    [OPT_TOKEN_FILE] = {"token-file", VALUE_FILE, "FILE",
        .help = "admit only nodes that hold this secret (or set RANKRUN_TOKEN)",
        .rankrun_only = true},
    [OPT_NO_AUTH] = {"no-auth", VALUE_SWITCH, NULL,
        .help = "let anyone who reaches the port join; give it on every node",
        .rankrun_only = true},
    [OPT_NO_STORE] = {"no-store", VALUE_SWITCH, NULL,
        .help = "let rank 0 serve PyTorch's store", .rankrun_only = true},
    [OPT_JOIN_TIMEOUT] = {"join-timeout", VALUE_POSITIVE_DURATION, "DURATION",
        .help = "how long to wait for the other nodes to come",
        .default_value = "10m", .rankrun_only = true,
        .site_default = true},
    [OPT_NODE_TIMEOUT] = {"node-timeout", VALUE_POSITIVE_DURATION, "DURATION",
        .help = "how long a node may be silent; 30s where the run can do without it",
        .default_value = "5m", .rankrun_only = true,
        .site_default = true},

    [OPT_MODULE] = {"module", VALUE_SWITCH, NULL,
        .help = "run the script as python -m does", .letter = 'm',
        .heading = "Workers"},
    [OPT_NO_PYTHON] = {"no-python", VALUE_SWITCH, NULL,
        .help = "run the script as a program, without Python"},
    [OPT_RUN_PATH] = {"run-path", VALUE_SWITCH, NULL,
        .help = "run the script through Python's runpy"},
    [OPT_LEGACY_LAUNCH] = {"legacy-launch", VALUE_SWITCH, NULL,
        .help = "pass --local-rank=N, as torch.distributed.launch does", .rankrun_only = true},
    [OPT_USE_ENV] = {"use-env", VALUE_SWITCH, NULL,
        .help = "with --legacy-launch, leave that argument out", .no_pet = true},
    [OPT_VIRTUAL_LOCAL_RANK] = {"virtual-local-rank", VALUE_SWITCH, NULL,
        .help = "give each worker one visible GPU and LOCAL_RANK=0"},
    [OPT_NUMA_BINDING] = {"numa-binding", VALUE_CHOICE, "MODE",
        .help = "bind each worker to CPUs near its GPU",
        .choices = CHOICES({"node", NUMA_NODE}, {"socket", NUMA_SOCKET},
                           {"exclusive", NUMA_EXCLUSIVE},
                           {"core-complex", NUMA_CORE_COMPLEX}),
        .no_pet = true,
        .site_default = true},
    [OPT_NO_PROBE] = {"no-probe", VALUE_SWITCH, NULL,
        .help = "do not load the probe that reports Python's exceptions, steps and stacks, and fits frameworks to the run", .rankrun_only = true},
    [OPT_PRELOAD] = {"preload", VALUE_MODULES, "auto|MODULE,...",
        .help = "import these, or with auto the script's packages, once on each node, and fork the workers from there",
        .rankrun_only = true},
    [OPT_SIGNALS_TO_HANDLE] = {"signals-to-handle", VALUE_SIGNALS, "SIG,...",
        .help = "signals that stop the job",
        .default_value = "SIGTERM,SIGINT,SIGHUP,SIGQUIT"},
    [OPT_SHUTDOWN_TIMEOUT] = {"shutdown-timeout", VALUE_DURATION, "DURATION",
        .help = "time from asking workers to stop until killing them",
        .default_value = "30s", .variable = "TORCH_ELASTIC_SHUTDOWN_TIMEOUT",
        .site_default = true},
    [OPT_MONITOR_INTERVAL] = {"monitor-interval", VALUE_POSITIVE_DURATION,
        "SECONDS", .help = "no effect: a worker's exit is seen at once"},
    [OPT_START_METHOD] = {"start-method", VALUE_CHOICE, "NAME",
        .help = "no effect: each worker is a new process",
        .choices = CHOICES({"spawn", 0}, {"fork", 0}, {"forkserver", 0})},

    [OPT_HANG_WARN] = {"hang-warn", VALUE_DURATION_OR_OFF, "DURATION",
        .help = "after this long without progress, say who is behind",
        .default_value = "5m", .rankrun_only = true, .heading = "Stalls",
        .site_default = true},
    [OPT_HANG_TIMEOUT] = {"hang-timeout", VALUE_DURATION_OR_OFF, "DURATION",
        .help = "after this long without progress, end the attempt",
        .default_value = "off", .rankrun_only = true,
        .site_default = true},
    [OPT_STRAGGLERS] = {"stragglers", VALUE_CHOICE, "MODE",
        .help = "off, report a slow rank, or replace its node with a spare",
        .default_value = "report",
        .choices = CHOICES({"off", STRAGGLERS_OFF},
                           {"report", STRAGGLERS_REPORT},
                           {"replace", STRAGGLERS_REPLACE}),
        .rankrun_only = true,
        .site_default = true},
    [OPT_COLLECTIVES] = {"collectives", VALUE_CHOICE, "MODE",
        .help = "compare the ranks' collectives: off, auto, or live on NCCL too",
        .default_value = "auto",
        .choices = CHOICES({"off", COLLECTIVES_OFF},
                           {"auto", COLLECTIVES_AUTO},
                           {"live", COLLECTIVES_LIVE}),
        .rankrun_only = true,
        .site_default = true},

    [OPT_HEALTH] = {"health", VALUE_CHOICE, "MODE",
        .help = "off, report a node that fails a health check, or enforce that it gets no ranks",
        .default_value = "report",
        .choices = CHOICES({"off", HEALTH_OFF}, {"report", HEALTH_REPORT},
                           {"enforce", HEALTH_ENFORCE}),
        .rankrun_only = true, .heading = "Health",
        .site_default = true},
    [OPT_HEALTH_CHECK] = {"health-check", VALUE_TEXT, "COMMAND",
        .help = "a shell command that fails on a bad node; it runs before the workers",
        .rankrun_only = true,
        .site_default = true},
    [OPT_HEALTH_TIMEOUT] = {"health-timeout", VALUE_POSITIVE_DURATION, "DURATION",
        .help = "how long that command may take",
        .default_value = "1m", .rankrun_only = true,
        .site_default = true},
    [OPT_CHECK] = {"check", VALUE_SWITCH, NULL,
        .help = "test the nodes and the network between them, and run no script",
        .rankrun_only = true, .no_pet = true},

    [OPT_PMI] = {"pmi", VALUE_SWITCH, NULL,
        .help = "serve PMI-1 and PMIx, for MPICH, Open MPI and mpi4py", .rankrun_only = true,
        .heading = "Other kinds of job"},
    [OPT_XGBOOST] = {"xgboost", VALUE_CHOICE, "MODE",
        .help = "serve XGBoost's tracker; with env, only set the DMLC variables",
        .default_value = "off",
        .choices = CHOICES({"off", XGBOOST_OFF}, {"serve", XGBOOST_SERVE},
                           {"env", XGBOOST_ENV}),
        .implied = "serve",
        .rankrun_only = true},
    [OPT_SHARDS] = {"shards", VALUE_FILE, "N|FILE",
        .help = "run the command once for each shard, on any free worker",
        .rankrun_only = true, .independent_workers = true},
    [OPT_SHARD_DIR] = {"shard-dir", VALUE_FOLDER, "DIR",
        .help = "keep each shard's result there, and skip finished ones", .rankrun_only = true},
    [OPT_ALLOW_NEW_COMMAND] = {"allow-new-command", VALUE_SWITCH, NULL,
        .help = "keep the results that another command has made in --shard-dir",
        .rankrun_only = true},
    [OPT_SPECULATE] = {"speculate", VALUE_SWITCH, NULL,
        .help = "start a second copy of a slow shard while the first still runs",
        .rankrun_only = true},
    [OPT_NO_SPECULATE] = {"no-speculate", VALUE_SWITCH, NULL,
        .help = "turn off a --speculate from a variable or the config", .rankrun_only = true},

    [OPT_CHECKPOINT_SIGNAL] = {"checkpoint-signal", VALUE_CHECKPOINT_SIGNAL,
        "SIG@DURATION", "signal the workers this long before the time limit",
        .rankrun_only = true, .heading = "Slurm",
        .site_default = true},
    [OPT_REQUEUE] = {"requeue", VALUE_SWITCH, NULL,
        .help = "requeue the job after that signal, after preemption, or away from bad nodes", .rankrun_only = true,
        .site_default = true},
    [OPT_SUBMIT] = {"submit", VALUE_SWITCH, NULL,
        .help = "submit this command as a batch job, with the config's launch.sbatch",
        .rankrun_only = true, .no_pet = true},

    [OPT_LABEL] = {"label", VALUE_SWITCH, NULL,
        .help = "start each line of the workers with its rank",
        .rankrun_only = true, .heading = "Output"},
    [OPT_LOG_DIR] = {"log-dir", VALUE_FOLDER, "DIR",
        .help = "folder for log files and error files"},
    [OPT_REDIRECTS] = {"redirects", VALUE_STREAMS, "STREAMS",
        .help = "send streams to files: 1 stdout, 2 stderr, 3 both, or as in 0:1,1:3",
        .letter = 'r'},
    [OPT_TEE] = {"tee", VALUE_STREAMS, "STREAMS",
        .help = "as --redirects, and show the lines too, with a prefix", .letter = 't'},
    [OPT_LOG_LINE_PREFIX_TEMPLATE] = {"log-line-prefix-template", VALUE_TEXT,
        "TEXT", .help = "that prefix; also knows ${rank} and ${hostname}",
        .default_value = "[${role_name}${local_rank}]:",
        .variable = "TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE",
        .site_default = true},
    [OPT_LOCAL_RANKS_FILTER] = {"local-ranks-filter", VALUE_RANKS, "N,...",
        .help = "show the output of these local ranks only"},
    [OPT_DUPLICATE_STDOUT_FILTERS] = {"duplicate-stdout-filters", VALUE_FILTERS,
        "TEXT,...",
        .help = "copy tee'd lines that hold any text to filtered_stdout.log"},
    [OPT_DUPLICATE_STDERR_FILTERS] = {"duplicate-stderr-filters", VALUE_FILTERS,
        "TEXT,...",
        .help = "copy tee'd lines that hold any text to filtered_stderr.log"},
    [OPT_LOGS_SPECS] = {"logs-specs", VALUE_CHOICE, "NAME",
        .help = "the layout of the log folder",
        .choices = CHOICES({"default", 0}),
        .no_pet = true,
        .advice = "in place of a Python plugin, use --log-dir, --redirects "
                  "and --tee"},
    [OPT_EVENT_LOG_HANDLER] = {"event-log-handler", VALUE_CHOICE, "NAME",
        .help = "console prints a JSON line for each change of state",
        .default_value = "null",
        .choices = CHOICES({"null", EVENTS_NULL}, {"console", EVENTS_CONSOLE}),
        .advice = "in place of a Python handler, use console or --report"},
    [OPT_REPORT] = {"report", VALUE_FILE, "FILE",
        .help = "write the run's result there, as JSON", .rankrun_only = true},
    [OPT_SYSLOG] = {"syslog", VALUE_SWITCH, NULL,
        .help = "write the verdict and each bad node to the system's log, as JSON",
        .rankrun_only = true,
        .site_default = true},
    [OPT_QUIET] = {"quiet", VALUE_SWITCH, NULL,
        .help = "print only warnings and errors", .rankrun_only = true,
        .site_default = true},
    [OPT_VERBOSE] = {"verbose", VALUE_SWITCH, NULL,
        .help = "print each step", .rankrun_only = true},

    [OPT_CONFIG] = {"config", VALUE_FILE, "FILE",
        .help = "read settings from a YAML file, rankrun's or Accelerate's", .rankrun_only = true, .heading = "General"},
    [OPT_DRY_RUN] = {"dry-run", VALUE_SWITCH, NULL,
        .help = "print each value and its source, and start nothing", .rankrun_only = true},
    [OPT_PRINT_COMPLETION] = {"print-completion", VALUE_CHOICE, "SHELL",
        .help = "print a completion script",
        .choices = CHOICES({"bash", SHELL_BASH}, {"zsh", SHELL_ZSH},
                           {"tcsh", SHELL_TCSH}),
        .no_pet = true},
    [OPT_VERSION] = {"version", VALUE_SWITCH, NULL,
        .help = "print the version", .rankrun_only = true, .no_pet = true},
    [OPT_HELP] = {"help", VALUE_SWITCH, NULL,
        .help = "print this help", .letter = 'h', .no_pet = true},
};
/* clang-format on */

struct option_name option_key(enum option_id id)
{
    struct option_name key;

    snprintf(key.text, sizeof(key.text), "%s", options[id].name);
    for (char *dash = key.text; (dash = strchr(dash, '-'));)
        *dash = '_';
    return key;
}

struct option_name option_pet_variable(enum option_id id)
{
    struct option_name variable;

    snprintf(variable.text, sizeof(variable.text), "PET_%.32s",
             option_key(id).text);
    for (char *at = variable.text; *at; at++)
        *at = (char)toupper(*at);
    return variable;
}

struct option_words option_choice_words(const struct option_spec *option)
{
    struct option_words words = {""};

    for (const struct option_choice *at = option->choices; at->word; at++) {
        size_t used = strlen(words.text);

        snprintf(words.text + used, sizeof(words.text) - used, "%s%s",
                 used ? " " : "", at->word);
    }
    return words;
}

const struct option_choice *option_find_choice(const struct option_spec *option,
                                               const char *word)
{
    for (const struct option_choice *at = option->choices; at->word; at++)
        if (strcasecmp(at->word, word) == 0)
            return at;
    return NULL;
}

enum option_id option_find(const char *name)
{
    enum option_id id = 0;

    while (id < OPT_COUNT && !streq(name, options[id].name) &&
           !streq(name, option_key(id).text))
        id++;
    return id;
}

/* Returns the Levenshtein distance. The known word must be short. */
static int edit_distance(const char *word, const char *known)
{
    int row[sizeof(struct option_name) + 1];
    int length = (int)MIN(strlen(known), COUNT_OF(row) - 1);

    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (; *word; word++) {
        int diagonal = row[0]++;

        for (int j = 1; j <= length; j++) {
            int swap =
                diagonal + (tolower((unsigned char)*word) != known[j - 1]);

            diagonal = row[j];
            row[j] = MIN(swap, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

struct option_words suggest_word(const char *word, const char *prefix,
                                 char *const *candidates)
{
    struct option_words suggestion = {""};
    const char *nearest = NULL;
    int least = INT_MAX;

    for (; *candidates; candidates++) {
        int distance = edit_distance(word, *candidates);

        /* nprocs is nearer to nproc_per_node than its length suggests. */
        if (strncmp(*candidates, word, MATCHING_PREFIX_BYTES) == 0 &&
            distance > 2)
            distance = 2 + distance / 10;
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    if (nearest && least <= MAX(2, (int)strlen(word) / 3))
        snprintf(suggestion.text, sizeof(suggestion.text),
                 "; did you mean %s%s?", prefix, nearest);
    return suggestion;
}
