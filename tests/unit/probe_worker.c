#include "tests/unit/probe_worker.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/common/python_files.h"
#include "src/util/exit_codes.h"
#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/support/scratch.h"

#define SHOWN_OUTPUT_BYTES 3000

struct strv worker_env;

static bool has_module(const char *python, const char *module)
{
    pid_t pid = fork();
    int status = -1;

    if (pid == 0) {
        execlp(python, python, "-c",
               "import importlib.util, sys;"
               "sys.exit(not importlib.util.find_spec(sys.argv[1]))",
               module, NULL);
        _exit(EXIT_NOT_FOUND);
    }
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

struct strv pythons_with(const char *module)
{
    const char *chosen = getenv("RANKRUN_TEST_PYTHONS");
    const char *torch_env = getenv("RANKRUN_TORCH_ENV");
    struct strv candidates = {0}, pythons = {0};

    if (chosen) {
        strv_split(&candidates, chosen, ":");
    } else {
        strv_push(&candidates, "/usr/bin/python3");
        strv_pushf(&candidates, "%s/bin/python",
                   torch_env ? torch_env : "/opt/rankrun-torch");
    }
    for (size_t i = 0; i < candidates.count; i++)
        if (has_module(candidates.items[i], module))
            strv_push(&pythons, candidates.items[i]);
    strv_clear(&candidates);
    if (pythons.count == 0)
        printf("no Python here has the module %s\n", module);
    return pythons;
}

void worker_prepare(const char *python)
{
    env_set(&worker_env, "PY", "%s", python);
    env_set(&worker_env, "PATH", "%s", getenv("PATH"));
    ck_assert_int_eq(dir_make("probe"), 0);
    ck_assert_int_eq(probe_install("probe"), 0);
}

static _Noreturn void become_worker(const char *name, const char *command)
{
    char *folder = xasprintf("%s/probe", scratch_folder());
    int out = open(xasprintf("%s.out", name),
                   O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (!streq(name, "plain"))
        probe_enable(&worker_env, folder, xasprintf("%s/%s", folder, name));
    dup2(out, STDOUT_FILENO);
    dup2(out, STDERR_FILENO);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    execle("/bin/sh", "sh", "-c", command, NULL, worker_env.items);
    _exit(EXIT_CANNOT_RUN);
}

pid_t worker_start(const char *name, const char *command)
{
    pid_t pid = fork();

    if (pid == 0)
        become_worker(name, command);
    ck_assert_int_gt(pid, 0);
    return pid;
}

void worker_wait(pid_t pid, const char *name, int code)
{
    char *path = xasprintf("%s.out", name);
    int status;

    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    int actual = WIFEXITED(status) ? WEXITSTATUS(status)
                                   : EXIT_SIGNAL_BASE + WTERMSIG(status);
    ck_assert_msg(actual == code, "exit %d: %.*s", actual, SHOWN_OUTPUT_BYTES,
                  scratch_read(path));
    free(path);
}

const struct postmortem *worker_postmortem(const char *name)
{
    static struct postmortem result;
    char *stem = xasprintf("probe/%s", name);

    postmortem_clear(&result);
    postmortem_read(&result, stem, NULL);
    free(stem);
    return &result;
}
