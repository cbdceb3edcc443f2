/* rankctl's command line. */
#ifndef RANKRUN_CMD_RANKCTL_ARGUMENTS_H
#define RANKRUN_CMD_RANKCTL_ARGUMENTS_H

#include "src/net/endpoint.h"
#include "src/util/error.h"

enum flag {
    FLAG_JOB,
    FLAG_ENDPOINT,
    FLAG_RUN,
    FLAG_TOKEN_FILE,
    FLAG_JSON,
    FLAG_WATCH,
    FLAG_RANK,
    FLAG_ATTEMPT,
    FLAG_FOLLOW,
    FLAG_HTML,
    FLAG_VERSION,
    FLAG_HELP,
    FLAG_COUNT
};

enum command {
    COMMAND_LIST,
    COMMAND_STATUS,
    COMMAND_STACKS,
    COMMAND_STOP,
    COMMAND_RESTART,
    COMMAND_DEBUG,
    /* These read a --log-dir. */
    COMMAND_LOGS,
    COMMAND_SUMMARY,
    COMMAND_TIMELINE,
    COMMAND_COUNT
};

#define EVERY_ATTEMPT (-1)

struct arguments {
    enum command command;
    const char *command_name;
    const char *given[FLAG_COUNT]; /* "" for a switch; NULL if not given */
    char *const *paths;
    int rank, attempt;
    struct endpoint endpoint;
    char *token; /* the caller frees it; may be NULL */
};

extern const char rankctl_help[];

int arguments_parse(struct arguments *arguments, int argc, char **argv,
                    struct error *error);

#endif
