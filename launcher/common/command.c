#include "launcher/common/command.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "src/config/expansion.h"
#include "src/util/exit_codes.h"
#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* python -m rankrun names its interpreter here, and srun passes that on. */
#define CALLING_PYTHON_VARIABLE "RANKRUN_CALLING_PYTHON"

/*
 * Under torchrun, --run-path fills the error file though there is no @record.
 */
static const char run_path_program[] =
    "import json, os, runpy, sys, time, traceback\n"
    "del sys.argv[0]\n"
    "sys.path[:] = filter(None, sys.path)\n"
    "try:\n"
    "    runpy.run_path(sys.argv[0], run_name='__main__')\n"
    "except Exception as error:\n"
    "    extra = {'py_callstack': traceback.format_exc(),\n"
    "             'timestamp': str(int(time.time()))}\n"
    "    text = f'{type(error).__name__}: {error}'\n"
    "    path = os.environ.get('TORCHELASTIC_ERROR_FILE') or os.devnull\n"
    "    with open(path, 'w') as file:\n"
    "        json.dump({'message': {'message': text, 'extraInfo': extra}}, "
    "file)\n"
    "    raise\n";

struct strv command_base_env(const struct plan *plan)
{
    struct strv env = {0};

    strv_extend(&env, plan->process->env);
    /* A rankrun that a worker starts makes its own choice. */
    env_unset(&env, CALLING_PYTHON_VARIABLE);
    for (size_t i = 0; i < plan->config.env.count; i++) {
        const char *entry = plan->config.env.items[i];
        char *name = xstrndup(entry, strcspn(entry, "="));

        env_unset(&env, name);
        strv_push(&env, entry);
        free(name);
    }
    if (plan->config.env_digest)
        env_set(&env, ENV_DIGEST_VARIABLE, "%s", plan->config.env_digest);
    return env;
}

const char *command_getenv(const struct plan *plan, const char *name)
{
    const char *value = env_get(plan->config.env.items, name);

    return value ? value : env_get(plan->process->env, name);
}

bool command_uses_python(const struct plan *plan)
{
    return !plan->wrapped &&
           (plan_on(plan, OPT_RUN_PATH) || !plan_on(plan, OPT_NO_PYTHON));
}

static char *python_in(const char *folder)
{
    char *python = program_find("python", folder);

    return python ? python : program_find("python3", folder);
}

/*
 * Looks for a Python beside the link named torchrun. AT_EXECFN still names that
 * link, which /proc/self/exe does not.
 */
static char *python_beside_link(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *link = (const char *)getauxval(AT_EXECFN);
    const char *slash = link ? strrchr(link, '/') : NULL;
    char *folder = slash ? xstrndup(link, slash - link) : NULL;
    char *python = folder ? python_in(folder) : NULL;

    free(folder);
    return python;
}

static bool folder_has(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool exists = access(path, F_OK) == 0;

    free(path);
    return exists;
}

/*
 * pipx and uv make a virtual environment for each tool. That one holds nothing
 * but rankrun, so its Python could not run the user's script.
 */
static bool is_users_environment(const char *prefix)
{
    return (folder_has(prefix, "pyvenv.cfg") ||
            folder_has(prefix, "conda-meta")) &&
           !folder_has(prefix, "pipx_metadata.json") &&
           !folder_has(prefix, "uv-receipt.toml");
}

/*
 * Looks for the Python of a virtual or conda environment that we are part of.
 */
static char *python_of_own_environment(void)
{
    char *own = realpath("/proc/self/exe", NULL);
    const char *folder = own ? dirname(own) : "/";
    char *prefix = xasprintf("%s/..", folder);
    char *python = is_users_environment(prefix) ? python_in(folder) : NULL;

    free(prefix);
    free(own);
    return python;
}

char *command_find_python(const struct plan *plan, const char **source)
{
    const char *chosen = command_getenv(plan, "PYTHON_EXEC");
    const char *caller = env_get(plan->process->env, CALLING_PYTHON_VARIABLE);
    const char *search_path = command_getenv(plan, "PATH");
    char *python = NULL;

    *source = "PYTHON_EXEC";
    if (chosen && *chosen && !plan_on(plan, OPT_RUN_PATH))
        return xstrdup(chosen);
    *source = "python -m rankrun";
    if (caller && *caller)
        return xstrdup(caller);
    *source = "the torchrun link's folder";
    if (plan->as_torchrun && (python = python_beside_link()))
        return python;
    *source = "the environment in which rankrun is installed";
    if ((python = python_of_own_environment()))
        return python;
    *source = "PATH";

    char *folders = xstrdup(search_path ? search_path : "/usr/bin:/bin");
    for (char *rest = folders; rest && !python;)
        python = python_in(strsep(&rest, ":"));
    free(folders);
    return python ? python : xstrdup("python");
}

char *command_own_program(const struct plan *plan)
{
    char *own = realpath("/proc/self/exe", NULL);

    return own ? own : xstrdup(plan->process->argv[0]);
}

const char *command_own_worker(void)
{
    if (access("/proc/self/exe", X_OK) == 0)
        return "/proc/self/exe";
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const char *)getauxval(AT_EXECFN);
}

char *command_find_program(const struct plan *plan)
{
    const char *program = plan->command.items[0], *source;
    char *path = NULL;

    if (command_uses_python(plan))
        return command_find_python(plan, &source);
    /* srun also finds a program in the working folder; execvp does not. */
    if (plan->wrapped && !strchr(program, '/')) {
        path = program_find(program, command_getenv(plan, "PATH"));
        if (!path)
            path = program_find(program, ".");
    }
    return path ? path : xstrdup(program);
}

/*
 * As under torchrun, $$ in an argument becomes $. In a shard's shell script,
 * that would give every shard the same tmp.$$. So there it stays the process
 * id, unless the single $ would start something for the shell to expand.
 */
static char *protect_process_id(const char *script)
{
    struct strbuf result;

    strbuf_open(&result);
    while (*script) {
        size_t dollars = strspn(script, "$"), length = MAX(dollars, 1);
        unsigned char next = script[length];

        if (dollars == 2 && !isalnum(next) &&
            !(next && strchr("{(@*#?!", next)))
            fputs("$$", result.stream);
        fwrite(script, 1, length, result.stream);
        script += length;
    }
    return strbuf_close(&result);
}

static char *expand_argument(const struct plan *plan, size_t index,
                             char *const *macros)
{
    const char *word = plan->command.items[index];
    char *script = plan_text(plan, OPT_SHARDS) &&
                           expansion_is_left_to_shell(&plan->command, index)
                       ? protect_process_id(word)
                       : NULL;
    char *expanded = str_expand(script ? script : word, macros);

    free(script);
    return expanded;
}

struct strv command_build(const struct plan *plan, const char *program,
                          int local_rank, char *const *values)
{
    struct strv argv = {0}, macro = {0};

    strv_push(&argv, program);
    if (plan->wrapped) {
        strv_extend(&argv, plan->command.items + 1);
        return argv;
    }
    strv_pushf(&macro, "local_rank=%d", local_rank);
    strv_extend(&macro, values);
    if (command_uses_python(plan)) {
        if (plan_on(plan, OPT_RUN_PATH)) {
            strv_push(&argv, "-c");
            strv_push(&argv, run_path_program);
        } else {
            strv_split(&argv, plan_on(plan, OPT_MODULE) ? "-u -m" : "-u", " ");
        }
        strv_take(&argv, str_expand(plan->command.items[0], macro.items));
    }
    if (plan_on(plan, OPT_LEGACY_LAUNCH) && !plan_on(plan, OPT_USE_ENV))
        strv_pushf(&argv, "--local-rank=%d", local_rank);
    for (size_t i = 1; i < plan->command.count; i++)
        strv_take(&argv, expand_argument(plan, i, macro.items));
    strv_clear(&macro);
    return argv;
}

int command_exec(const struct strv *argv, const struct strv *env)
{
    char **own = environ;

    /* execvpe would search our PATH, not the worker's. */
    environ = env->items;
    execvp(argv->items[0], argv->items);
    environ = own;
    return errno;
}

int command_failure_code(int reason)
{
    return reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static const char *advice_for(const struct plan *plan, const char *program,
                              int reason)
{
    if (command_uses_python(plan))
        return "; activate your environment, set PYTHON_EXEC, or give "
               "--no-python";
    if (reason == EACCES)
        return "; it must be a file with chmod +x";
    if (reason != ENOENT || access(program, F_OK) != 0)
        return "";
    return strchr(program, '/') ? "; its #! line names a missing program, or "
                                  "has a Windows line end"
                                : "; it is not on PATH, so put ./ in front";
}

char *command_explain_failure(const struct plan *plan, const char *program,
                              int reason)
{
    return xasprintf("cannot run %.1000s: %s%s", program,
                     reason == ENOENT ? "not found" : strerror(reason),
                     advice_for(plan, program, reason));
}
