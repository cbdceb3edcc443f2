#include "src/cmd/rankctl/arguments.h"

#include <getopt.h>
#include <limits.h>

#include "src/auth/token.h"
#include "src/cmd/rankctl/job_endpoints.h"
#include "src/util/parse.h"
#include "src/util/str.h"

const char rankctl_help[] =
    "usage: rankctl list | status | stacks | stop | restart [FLAGS]\n"
    "       rankctl debug --rank N [FLAGS]\n"
    "       rankctl logs --rank N [--attempt A] [--follow] LOG_DIR...\n"
    "       rankctl summary [--html] LOG_DIR...\n"
    "       rankctl timeline LOG_DIR... >trace.json\n"
    "       rankctl barrier | allgather VALUE | broadcast [VALUE] | progress\n"
    "\n"
    "list shows your runs, status the nodes and steps of one, and stacks\n"
    "where its ranks are. stop ends a run, as SIGTERM to all its launchers\n"
    "would. restart starts its workers again, and debug gives a pdb prompt\n"
    "in a rank that waits at a breakpoint(). Without --job or --endpoint,\n"
    "they look on this host. logs prints what a rank wrote, and summary\n"
    "where a run's time went. The commands of the last line are for workers.\n"
    "See rankctl(1).\n"
    "\n"
    "  --job ID[.STEP]       the runs of a Slurm job, such as 55, 55_0 or "
    "55+1\n"
    "  --endpoint ADDR:PORT  the runs of that coordinator or rendezvousd\n"
    "  --run ID              only the run with this id\n"
    "  --token-file FILE     the run's secret (or set " TOKEN_VARIABLE ")\n"
    "  --json                print JSON\n"
    "  --watch               print again every 2 seconds\n"
    "  --rank N              the global rank, for debug and logs\n"
    "  --attempt A           only the logs of this attempt; the first is 0\n"
    "  --follow              keep printing the logs until the run ends\n"
    "  --html                print the summary as a web page\n"
    "  --version             print the version\n"
    "  -h, --help            print this help\n";

static const struct option flags[FLAG_COUNT + 1] = {
    {"job", required_argument, NULL, FLAG_JOB},
    {"endpoint", required_argument, NULL, FLAG_ENDPOINT},
    {"run", required_argument, NULL, FLAG_RUN},
    {"token-file", required_argument, NULL, FLAG_TOKEN_FILE},
    {"json", no_argument, NULL, FLAG_JSON},
    {"watch", no_argument, NULL, FLAG_WATCH},
    {"rank", required_argument, NULL, FLAG_RANK},
    {"attempt", required_argument, NULL, FLAG_ATTEMPT},
    {"follow", no_argument, NULL, FLAG_FOLLOW},
    {"html", no_argument, NULL, FLAG_HTML},
    {"version", no_argument, NULL, FLAG_VERSION},
    {"help", no_argument, NULL, FLAG_HELP},
};

#define TAKES(flag) (1U << FLAG_##flag)
#define FINDS_RUN \
    (TAKES(JOB) | TAKES(ENDPOINT) | TAKES(RUN) | TAKES(TOKEN_FILE))
#define SHOWS_RUN (FINDS_RUN | TAKES(JSON) | TAKES(WATCH))

static const struct {
    const char *name;
    unsigned flags;
} commands[COMMAND_COUNT] = {
    [COMMAND_LIST] = {"list", SHOWS_RUN},
    [COMMAND_STATUS] = {"status", SHOWS_RUN},
    [COMMAND_STACKS] = {"stacks", SHOWS_RUN},
    [COMMAND_STOP] = {"stop", FINDS_RUN},
    [COMMAND_RESTART] = {"restart", FINDS_RUN},
    [COMMAND_DEBUG] = {"debug", FINDS_RUN | TAKES(RANK)},
    [COMMAND_LOGS] = {"logs", TAKES(JOB) | TAKES(RUN) | TAKES(RANK) |
                                  TAKES(ATTEMPT) | TAKES(FOLLOW)},
    [COMMAND_SUMMARY] = {"summary", TAKES(JOB) | TAKES(RUN) | TAKES(HTML)},
    [COMMAND_TIMELINE] = {"timeline", TAKES(JSON)},
};

static int find_command(struct arguments *arguments, const char *name,
                        struct error *error)
{
    if (!name)
        return error_set(error, "give a command, such as list or status; see "
                                "rankctl --help");
    while (arguments->command < COMMAND_COUNT &&
           !streq(name, commands[arguments->command].name))
        arguments->command++;
    if (arguments->command == COMMAND_COUNT)
        return error_set(error, "unknown command '%.200s'; see rankctl --help",
                         name);
    arguments->command_name = name;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (arguments->given[flag] &&
            !(commands[arguments->command].flags >> flag & 1))
            return error_set(error, "%s does not take --%s; see rankctl --help",
                             name, flags[flag].name);
    return 0;
}

static int read_number(const struct arguments *arguments, enum flag flag,
                       int *number, struct error *error)
{
    const char *text = arguments->given[flag];

    if (!text || parse_int(text, 0, INT_MAX / 2, number))
        return 0;
    return error_set(error,
                     "bad value '%.200s' for --%s: expected a whole number, "
                     "from 0 up",
                     text, flags[flag].name);
}

static int check_values(struct arguments *arguments, struct error *error)
{
    const char *job = arguments->given[FLAG_JOB],
               *endpoint = arguments->given[FLAG_ENDPOINT];

    if (commands[arguments->command].flags & TAKES(RANK) &&
        !arguments->given[FLAG_RANK])
        return error_set(error, "%s needs --rank", arguments->command_name);
    arguments->attempt = EVERY_ATTEMPT;
    if (read_number(arguments, FLAG_RANK, &arguments->rank, error) < 0 ||
        read_number(arguments, FLAG_ATTEMPT, &arguments->attempt, error) < 0)
        return -1;
    if (job && endpoint)
        return error_set(error, "give --job or --endpoint, not both");
    if (job && !job_is_valid(job))
        return error_set(error,
                         "bad value '%.200s' for --job: expected one job's id, "
                         "such as 55, 55_0 or 55+1, perhaps with .STEP",
                         job);
    if (endpoint &&
        (!endpoint_parse(endpoint, &arguments->endpoint) ||
         !*arguments->endpoint.host || arguments->endpoint.port == NO_PORT))
        return error_set(
            error, "bad value '%.200s' for --endpoint: expected ADDR:PORT",
            endpoint);
    return 0;
}

int arguments_parse(struct arguments *arguments, int argc, char **argv,
                    struct error *error)
{
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        if (flag == '?' || flag == ':')
            return error_set(error, "%s %s; see rankctl --help",
                             flag == '?' ? "unknown flag" : "no value for",
                             argv[optind - 1]);
        arguments->given[flag == 'h' ? FLAG_HELP : flag] = optarg ? optarg : "";
    }
    if (arguments->given[FLAG_HELP] || arguments->given[FLAG_VERSION])
        return 0;
    if (find_command(arguments, argv[optind], error) < 0 ||
        check_values(arguments, error) < 0)
        return -1;

    const char *path = argv[optind + 1];
    arguments->paths = argv + optind + 1;
    if (arguments->command >= COMMAND_LOGS)
        return path && *path ? 0
                             : error_set(error, "%s needs the run's --log-dir",
                                         arguments->command_name);
    if (path)
        return error_set(
            error, "unexpected argument '%.200s'; a job's id goes after --job",
            path);
    return token_load(arguments->given[FLAG_TOKEN_FILE], &arguments->token,
                      error);
}
