#include "src/config/argument_values.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

#define PREFIX "rankrun."

static const struct {
    const char *name, *variable;
} arguments[] = {
    {PREFIX "rank", "RANK"},
    {PREFIX "world_size", "WORLD_SIZE"},
    {PREFIX "node_rank", "GROUP_RANK"},
    {PREFIX "nnodes", "GROUP_WORLD_SIZE"},
    {PREFIX "master_addr", "MASTER_ADDR"},
    {PREFIX "master_port", "MASTER_PORT"},
    {FREE_PORT_ARGUMENT, NULL},
};

static bool is_known(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (streq(name, arguments[i].name))
            return true;
    return false;
}

static int refuse_unknown(const char *reference, size_t length,
                          struct error *error)
{
    struct strv names = {0};

    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        strv_push(&names, arguments[i].name + strlen(PREFIX));

    char *list = strv_join(&names, ", ");
    error_set(error,
              "cannot expand %.*s in the command; write ${local_rank}, "
              "${" PREFIX "NAME} with one of %s, or $$ for a dollar",
              (int)MIN(length, 100), reference, list);
    free(list);
    strv_clear(&names);
    return -1;
}

static int check_word(const char *word, bool *names_free_port,
                      struct error *error)
{
    for (const char *at = word; (at = strchr(at, '$'));
         at += 1 + (at[1] == '$')) {
        if (!str_skip_prefix(at, "${" PREFIX))
            continue;

        size_t end = strcspn(at, "}");
        char *name = xstrndup(at + strlen("${"), end - strlen("${"));
        bool valid = at[end] && is_known(name);

        *names_free_port |= streq(name, FREE_PORT_ARGUMENT);
        free(name);
        if (!valid)
            return refuse_unknown(at, end + 1, error);
    }
    return 0;
}

int argument_values_check(const struct strv *command, bool *names_free_port,
                          struct error *error)
{
    for (size_t i = 0; i < command->count; i++)
        if (check_word(command->items[i], names_free_port, error) < 0)
            return -1;
    return 0;
}

void argument_values_add(struct strv *values, char *const *worker_env)
{
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        const char *variable = arguments[i].variable;
        const char *value = variable ? env_get(worker_env, variable) : NULL;

        if (value)
            env_set(values, arguments[i].name, "%s", value);
    }
}
