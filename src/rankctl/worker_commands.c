#include "rankctl/worker_commands.h"

bool worker_command_exists(const char *name)
{
    return false;
}

int worker_command_run(char **words)
{
    return 2;
}
