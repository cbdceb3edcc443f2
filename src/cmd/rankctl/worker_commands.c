#include "src/cmd/rankctl/worker_commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/client/rankrun.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/str.h"

static int fail(const char *command)
{
    log_error("%s: %s", command, rankrun_error());
    return EXIT_FAILURE;
}

static int print_lines(const struct rankrun_value *values, int count)
{
    for (int i = 0; i < count; i++) {
        fwrite(values[i].data, 1, values[i].size, stdout);
        putchar('\n');
    }
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    log_error("cannot write the result: %m");
    return EXIT_FAILURE;
}

static int run_barrier(const char *value)
{
    return rankrun_barrier() < 0 ? fail("barrier") : EXIT_SUCCESS;
}

static int refuse_line_break(int rank, int status)
{
    log_error("allgather: rank %d's value has a line break, but the result is "
              "one value a line; encode it, as with base64 -w0",
              rank);
    return status;
}

static int run_allgather(const char *value)
{
    int count = rankrun_world_size(), rank = 0;

    if (count < 0)
        return fail("allgather");
    if (strchr(value, '\n'))
        return refuse_line_break(rankrun_rank(), EXIT_USAGE);

    struct rankrun_value *values = rankrun_all_gather(value, strlen(value));
    if (!values)
        return fail("allgather");
    /* Ranks that call the library directly may have sent a line break. */
    while (rank < count && !memchr(values[rank].data, '\n', values[rank].size))
        rank++;

    int status = rank < count ? refuse_line_break(rank, EXIT_FAILURE)
                              : print_lines(values, count);
    free(values);
    return status;
}

static int run_broadcast(const char *value)
{
    if (!value && rankrun_rank() == 0) {
        log_error("broadcast: rank 0 must give a value");
        return EXIT_USAGE;
    }

    struct rankrun_value *result =
        rankrun_broadcast(value, value ? strlen(value) : 0, 0);
    int status = result ? print_lines(result, 1) : fail("broadcast");
    free(result);
    return status;
}

static int run_progress(const char *value)
{
    rankrun_progress();
    return EXIT_SUCCESS;
}

static const struct worker_command {
    const char *name;
    const char *usage;
    int fewest_values, most_values;
    int (*run)(const char *value);
} commands[] = {
    {"barrier", "", 0, 0, run_barrier},
    {"allgather", " VALUE", 1, 1, run_allgather},
    {"broadcast", " [VALUE]", 0, 1, run_broadcast},
    {"progress", "", 0, 0, run_progress},
};

static const struct worker_command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (streq(name, commands[i].name))
            return &commands[i];
    return NULL;
}

bool worker_command_exists(const char *name)
{
    return find_command(name) != NULL;
}

/* These commands take no flags, so that any text can be a value. */
int worker_command_run(char **args)
{
    const struct worker_command *command = find_command(*args++);
    int count = 0;

    if (streq(args[0], "--") && args[1])
        args++;
    while (args[count])
        count++;
    if (count >= command->fewest_values && count <= command->most_values)
        return command->run(args[0]);
    log_error("usage: rankctl %s%s%s", command->name, command->usage,
              count > 1 && command->most_values ? "; quote a value with spaces"
                                                : "");
    return EXIT_USAGE;
}
