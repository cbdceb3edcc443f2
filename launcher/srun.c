#include "launcher/srun.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/command.h"
#include "net/endpoint.h"
#include "util/exit_codes.h"
#include "util/log.h"
#include "util/random.h"
#include "util/text.h"
#include "util/xalloc.h"

#define HELPER "rankrun-slurm"
#define TOKEN_SIZE 65

/* Beside us in a build tree, or in the same prefix if that has been moved. */
static char *find_helper(void)
{
    static const char *const places[] = {"", "/../libexec/rankrun"};
    char *own = realpath("/proc/self/exe", NULL), *path = NULL;
    const char *folder = own ? dirname(own) : NULL;

    for (size_t i = 0; folder && !path && i < COUNT_OF(places); i++) {
        path = xasprintf("%s%s/" HELPER, folder, places[i]);
        if (access(path, X_OK) != 0) {
            free(path);
            path = NULL;
        }
    }
    free(own);
    return path ? path : xstrdup(PKGLIBEXECDIR "/" HELPER);
}

static pid_t spawn_quietly(char *const *argv, int out_fd)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t pid;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
                                     O_WRONLY, 0);
    if (posix_spawn(&pid, argv[0], &actions, &attributes, argv, environ) != 0)
        pid = -1;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return pid;
}

char *slurm_node_address(const char *node)
{
    char answer[sizeof(struct endpoint)] = "";
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;

    char *argv[] = {find_helper(), "address", (char *)node, NULL};
    pid_t pid = spawn_quietly(argv, ends[1]);
    close(ends[1]);
    ssize_t got = TEMP_FAILURE_RETRY(read(ends[0], answer, sizeof(answer) - 1));
    close(ends[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    free(argv[0]);

    const char *address = text_trim(answer);
    return got > 0 && host_is_valid(address) ? xstrdup(address) : NULL;
}

/* The step takes the job's own layout of tasks, as a plain srun does. */
struct strv srun_command(const struct plan *plan)
{
    char *const *env = plan->around->env;
    const char *cpus = env_get(env, "SLURM_CPUS_PER_TASK");
    char *own = realpath("/proc/self/exe", NULL);
    struct strv argv = {0};

    strv_split(&argv, "srun --export=ALL", " ");
    if (plan->slurm.het_groups > 1)
        strv_pushf(&argv, "--het-group=0-%d", plan->slurm.het_groups - 1);
    else if (cpus && *cpus && !env_get(env, "SRUN_CPUS_PER_TASK"))
        /* Since 22.05, srun does not take this over from sbatch. */
        strv_pushf(&argv, "--cpus-per-task=%s", cpus);
    strv_push(&argv, own ? own : plan->around->argv[0]);
    strv_extend(&argv, plan->around->argv + 1);
    free(own);
    return argv;
}

static struct strv step_env(const struct plan *plan)
{
    const struct strv *nodes = &plan->slurm.node_names;
    char *address = nodes->count ? slurm_node_address(nodes->items[0]) : NULL;
    char token[TOKEN_SIZE];
    struct strv env = {0};

    strv_extend(&env, plan->around->env);
    random_hex(token, sizeof(token));
    env_set(&env, STEP_TOKEN_VARIABLE, "%s", token);
    env_set(&env, STEP_ADDRESS_VARIABLE, "%s", address ? address : "");
    env_set(&env, SRUN_CALLED_VARIABLE, "%s", plan->slurm.id);
    free(address);
    return env;
}

int srun_exec(const struct plan *plan)
{
    if (text_equal(env_get(plan->around->env, SRUN_CALLED_VARIABLE),
                   plan->slurm.id)) {
        log_error("srun started this launcher, but its SLURM_* variables show "
                  "no step; see whether a task prolog changes them");
        return EXIT_NO_RUN;
    }

    struct strv argv = srun_command(plan), env = step_env(plan);
    log_debug("running on the nodes of job %s through srun", plan->slurm.id);
    log_flush(LOG_EXIT_PATIENCE_MS);

    int reason = command_exec(&argv, &env);
    log_error("cannot run srun to reach the nodes of job %s: %s; start rankrun "
              "under srun yourself, or give --standalone for this host alone",
              plan->slurm.id, strerror(reason));
    strv_clear(&argv);
    strv_clear(&env);
    return command_failure_code(reason);
}
