#include "launcher/preload/preload_command.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/common/command.h"
#include "launcher/common/python_files.h"
#include "launcher/common/worker_env.h"
#include "launcher/common/worker_gpus.h"
#include "src/client/call.h"
#include "src/util/str.h"

/* plugins/python/_rankrun_preload/__init__.py says what this is for. */
#define MARK "#preload"

static struct strv list_modules(const struct plan *plan)
{
    struct strv modules = {0};

    if (plan_text(plan, OPT_PRELOAD))
        strv_split(&modules, plan_text(plan, OPT_PRELOAD), ", \t\n");
    return modules;
}

static bool is_module_name(const char *name)
{
    size_t length = strlen(name);

    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (isascii(*c) && !isalnum(*c) && !strchr("_.", *c))
            return false;
    return name[0] != '.' && name[length - 1] != '.' &&
           !(length > 3 && streq(name + length - 3, ".py"));
}

int preload_check_modules(const struct plan *plan, struct error *error)
{
    struct strv modules = list_modules(plan);
    int result = 0;

    for (size_t i = 0; i < modules.count && result == 0; i++)
        if (!is_module_name(modules.items[i]))
            result =
                error_set(error,
                          "preload (from %s) needs names of modules, as "
                          "in torch,torch._dynamo, but got '%.200s'",
                          plan->settings[OPT_PRELOAD].source, modules.items[i]);
    strv_clear(&modules);
    return result;
}

/* Other options, such as -I, could keep Python from loading the preloader. */
static bool has_plain_options(char *const *arguments)
{
    while (streq(*arguments, "-u"))
        arguments++;
    return *arguments && (**arguments != '-' || streq(*arguments, "-m") ||
                          streq(*arguments, "-c"));
}

const char *preload_unsupported_reason(const struct node_context *node)
{
    const struct plan *plan = node->plan;

    if (!command_uses_python(plan) &&
        !str_skip_prefix(basename(node->program), "python"))
        return "the command is not Python";

    struct strv argv = command_build(plan, node->program, 0, NULL);
    bool plain = has_plain_options(argv.items + 1);
    strv_clear(&argv);
    return plain ? NULL
                 : "Python needs a script, and no option but -u, -m or -c";
}

struct spawn preload_model_worker(const struct node_context *node)
{
    const struct plan *plan = node->plan;
    struct spawn model = {
        .argv =
            command_build(plan, node->program,
                          worker_gpu_planned(plan, plan->first_worker), NULL),
        .env =
            worker_env_shared(plan, (int)plan_number(plan, OPT_NPROC_PER_NODE)),
        .streams = {-1, -1},
        .file_limit = &node->file_limit,
    };

    /* An inherited value would lead to the launcher that started this one. */
    env_unset(&model.env, CALL_VARIABLE);
    return model;
}

struct spawn preload_interpreter(const struct node_context *node,
                                 const char *folder, int socket)
{
    struct spawn spawn = preload_model_worker(node);
    struct strv argv = {0}, modules = list_modules(node->plan);
    char *names = strv_join(&modules, " ");

    strv_push(&argv, node->program);
    strv_push(&argv, "-c");
    strv_push(&argv, MARK);
    strv_extend(&argv, spawn.argv.items + 1);
    strv_clear(&spawn.argv);
    spawn.argv = argv;
    spawn.descriptor = socket;
    probe_prepend_python_path(&spawn.env, folder);
    env_set(&spawn.env, "RANKRUN_PRELOAD", "%s", names);
    env_set(&spawn.env, "RANKRUN_PRELOAD_FD", "%d", socket);
    /* The code that --run-path runs takes the working folder off sys.path. */
    if (command_uses_python(node->plan) && plan_on(node->plan, OPT_RUN_PATH))
        env_set(&spawn.env, "RANKRUN_PRELOAD_RUN_PATH", "1");
    free(names);
    strv_clear(&modules);
    return spawn;
}
