/* Command lines, variables and files, of the launcher and of the daemon. */
#include <getopt.h>
#include <string.h>

#include "rendezvousd/settings.h"
#include "src/auth/token.h"
#include "src/config/plan.h"
#include "src/shards/list.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/fuzz/fake_system.h"
#include "tests/fuzz/fuzz.h"

static int count_devices(enum device kind, char *const *env)
{
    return kind == DEVICE_XPU ? 0 : 4;
}

static void make_plan(char *const *argv, char *const *env)
{
    struct process_info process = {.argv = argv,
                                   .env = env,
                                   .hostname = "n0",
                                   .fresh_id = "0123abcd",
                                   .count_devices = count_devices};
    struct error error = {""};
    struct plan plan;

    if (plan_resolve(&plan, &process, &error) < 0) {
        REQUIRE(*error.text);
    } else if (plan.action == ACTION_LAUNCH) {
        REQUIRE(plan.command.count > 0);
        REQUIRE(plan.min_nodes >= 1 && plan.min_nodes <= plan.max_nodes);
        REQUIRE(plan.node_rank < plan.all_nodes);
        REQUIRE(plan.workers >= 0 && plan.workers <= MAX_WORKERS_PER_NODE);
        REQUIRE(plan.hosts.count > 0 && plan.port_count > 0);
        free(plan_describe_coordinator(&plan));
    }
    plan_clear(&plan);
}

static void configure_daemon(int argc, char **argv)
{
    struct daemon_settings settings;
    struct error error = {""};

    optind = 0;
    if (daemon_settings_read(&settings, argc, argv, &error) < 0)
        REQUIRE(*error.text);
    else
        REQUIRE(settings.listen.port >= 0 && settings.limits.runs > 0);
    free(settings.token_file);
}

/* As for env(1), with a line for each word: NAME=value, then the command. */
void fuzz_command_line(const char *input, size_t size)
{
    struct strv env = {0}, argv = {0};
    char *copy = xstrdup(input);

    for (char *rest = copy; rest;) {
        const char *word = strsep(&rest, "\n");

        strv_push(argv.count == 0 && strchr(word, '=') ? &env : &argv, word);
    }
    if (argv.count > 0 && streq(argv.items[0], "rendezvousd"))
        configure_daemon((int)argv.count, argv.items);
    else if (argv.count > 0)
        make_plan(argv.items, env.items);
    strv_clear(&env);
    strv_clear(&argv);
    free(copy);
}

/* The input is each kind of file that a user writes. */
void fuzz_config(const char *input, size_t size)
{
    struct shard_list shards;
    struct error error;
    char *token;

    fake_system_set_file(input, size);
    make_plan((char *[]){"rankrun", "--config", "~/job.yaml", NULL},
              (char *[]){"HOME=/home", NULL});
    make_plan((char *[]){"rankrun", "train.py", NULL},
              (char *[]){"RANKRUN_SITE_CONFIG=site.yaml", NULL});
    configure_daemon(3, (char *[]){"rendezvousd", "--config", "d.yaml", NULL});
    if (token_load("token", &token, &error) == 0)
        REQUIRE(*token);
    free(token);
    if (shard_list_read(&shards, "shards.txt", &error) == 0) {
        char *last = shard_list_item(&shards, shards.count - 1);

        REQUIRE(*last && !strpbrk(last, "\r\n"));
        free(last);
    }
    shard_list_clear(&shards);
    fake_system_set_file(NULL, 0);
}
