/*
 * rankctl asks runs what they are doing, or stops one. This file parses the
 * arguments, and chooses whom to ask and how to print the answer. The commands
 * for workers are in worker_commands.c.
 */
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/auth/token.h"
#include "src/cmd/rankctl/job_endpoints.h"
#include "src/cmd/rankctl/render.h"
#include "src/cmd/rankctl/timeline.h"
#include "src/cmd/rankctl/worker_commands.h"
#include "src/net/endpoint.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/str.h"

#define WATCH_SECONDS 2
#define STACKS_ASK_INTERVAL_MS 100
/*
 * We accept stacks that are a little older than our first query seems to be,
 * since a later query may reach the coordinator faster than the first did.
 */
#define STACKS_SLACK_MS 1000
#define WAIT_MAX_SECONDS 30
#define CLEAR_SCREEN "\033[H\033[2J"

static const char help[] =
    "usage: rankctl list | status | stacks | stop [FLAGS]\n"
    "       rankctl timeline LOG_DIR... >trace.json\n"
    "       rankctl barrier | allgather VALUE | broadcast [VALUE] | progress\n"
    "\n"
    "list shows your runs, status the nodes and steps of one, and stacks\n"
    "where its ranks are. stop ends a run, as SIGTERM to all its launchers\n"
    "would. Without --job or --endpoint, they look on this host. The\n"
    "commands of the last line are for workers. See rankctl(1).\n"
    "\n"
    "  --job ID[.STEP]       the runs of a Slurm job, from any host\n"
    "  --endpoint ADDR:PORT  the runs of that coordinator or rendezvousd\n"
    "  --run ID              only the run with this id\n"
    "  --token-file FILE     the run's secret (or set " TOKEN_VARIABLE ")\n"
    "  --json                print JSON\n"
    "  --watch               print again every 2 seconds\n"
    "  --version             print the version\n"
    "  -h, --help            print this help\n";

enum flag {
    FLAG_JOB,
    FLAG_ENDPOINT,
    FLAG_RUN,
    FLAG_TOKEN_FILE,
    FLAG_JSON,
    FLAG_WATCH,
    FLAG_VERSION,
    FLAG_HELP = 'h'
};

enum command {
    COMMAND_LIST,
    COMMAND_STATUS,
    COMMAND_STACKS,
    COMMAND_STOP,
    COMMAND_TIMELINE,
    COMMAND_COUNT
};

struct rankctl_request {
    const char *given[FLAG_HELP + 1];
    enum command command;
    char *const *paths; /* for timeline */

    struct endpoint endpoint;
    struct job_endpoints endpoints;
    char *token;
};

static int check_arguments(struct rankctl_request *request, char *const *args,
                           struct error *error)
{
    static const char *const names[COMMAND_COUNT] = {"list", "status", "stacks",
                                                     "stop", "timeline"};
    const char *job = request->given[FLAG_JOB],
               *endpoint = request->given[FLAG_ENDPOINT];

    while (request->command < COMMAND_COUNT &&
           !streq(args[0], names[request->command]))
        request->command++;
    if (!args[0])
        return error_set(
            error, "say list, status, stacks or stop; see rankctl --help");
    if (request->command == COMMAND_COUNT)
        return error_set(error, "unknown command '%.200s'; see rankctl --help",
                         args[0]);
    request->paths = args + 1;
    if (request->command == COMMAND_TIMELINE)
        return args[1] && *args[1]
                   ? 0
                   : error_set(error, "timeline needs the run's --log-dir");
    if (args[1])
        return error_set(
            error, "unexpected argument '%.200s'; a job's id goes after --job",
            args[1]);
    if (request->command == COMMAND_STOP &&
        (request->given[FLAG_WATCH] || request->given[FLAG_JSON]))
        return error_set(error, "stop takes neither --watch nor --json");
    if (job && endpoint)
        return error_set(error, "give --job or --endpoint, not both");
    if (job && !job_is_valid(job))
        return error_set(
            error,
            "bad value '%.200s' for --job: expected ID or ID.STEP, with the id "
            "that squeue -o %%A gives",
            job);
    if (endpoint &&
        (!endpoint_parse(endpoint, &request->endpoint) ||
         !*request->endpoint.host || request->endpoint.port == NO_PORT))
        return error_set(
            error, "bad value '%.200s' for --endpoint: expected ADDR:PORT",
            endpoint);
    return token_load(request->given[FLAG_TOKEN_FILE], &request->token, error);
}

static int parse_arguments(struct rankctl_request *request, int argc,
                           char **argv, struct error *error)
{
    static const struct option flags[] = {
        {"job", required_argument, NULL, FLAG_JOB},
        {"endpoint", required_argument, NULL, FLAG_ENDPOINT},
        {"run", required_argument, NULL, FLAG_RUN},
        {"token-file", required_argument, NULL, FLAG_TOKEN_FILE},
        {"json", no_argument, NULL, FLAG_JSON},
        {"watch", no_argument, NULL, FLAG_WATCH},
        {"version", no_argument, NULL, FLAG_VERSION},
        {"help", no_argument, NULL, FLAG_HELP},
        {0},
    };

    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        if (flag == '?' || flag == ':')
            return error_set(error, "%s %s; see rankctl --help",
                             flag == '?' ? "unknown flag" : "no value for",
                             argv[optind - 1]);
        request->given[flag] = optarg ? optarg : "";
    }
    if (request->given[FLAG_HELP] || request->given[FLAG_VERSION])
        return 0;
    return check_arguments(request, argv + optind, error);
}

static struct query_result ask(const struct rankctl_request *request,
                               struct query question)
{
    struct status_query *query = query_create(question, request->token);

    if (request->given[FLAG_JOB])
        job_endpoints_add_to(&request->endpoints, query);
    else if (request->given[FLAG_ENDPOINT])
        query_add_ports(query, request->endpoint.host, &request->endpoint.port,
                        1, "");
    else
        query_add_local_launchers(query);
    return query_finish(query);
}

static struct query_result query_once(const struct rankctl_request *request,
                                      int64_t waited_ms)
{
    return ask(request,
               (struct query){.run = request->given[FLAG_RUN],
                              .members = request->command == COMMAND_STATUS,
                              .stacks = request->command == COMMAND_STACKS,
                              .stacks_max_age_ms = waited_ms});
}

static bool is_pending(const struct found_run *runs)
{
    while (runs && !runs->status.run_status.stacks_pending)
        runs = runs->next;
    return runs != NULL;
}

static struct query_result
query_until_complete(const struct rankctl_request *request)
{
    int64_t began_ms = clock_now_ms();
    struct query_result found = query_once(request, 0);

    while (is_pending(found.runs)) {
        query_result_clear(&found);
        usleep(STACKS_ASK_INTERVAL_MS * 1000);
        found =
            query_once(request, clock_now_ms() - began_ms + STACKS_SLACK_MS);
    }
    return found;
}

static void print_run(const struct rankctl_request *request,
                      const struct found_run *run)
{
    bool json = request->given[FLAG_JSON];

    if (request->command == COMMAND_STATUS)
        (json ? json_print_status : table_print_status)(run);
    else
        (json ? json_print_stacks : table_print_stacks)(run);
}

static int explain_no_runs(const struct rankctl_request *request,
                           const struct query_result *found)
{
    const char *run = request->given[FLAG_RUN];

    if (found->refused) {
        log_error("refused by %s", found->problem.text);
        return EXIT_NO_RUN;
    }
    if (found->answers > 0)
        log_error("no run of yours%s%s is there", run ? " with the id " : "",
                  run ? run : "");
    else if (request->given[FLAG_JOB])
        log_error("no rankrun answers in job %s; it has not started one yet, "
                  "or uses --rankrun=env (%s)",
                  request->given[FLAG_JOB], found->problem.text);
    else if (*found->problem.text)
        log_error("cannot ask %s", found->problem.text);
    else
        log_error("you have no run on this host; see --job and --endpoint");
    return EXIT_FAILURE;
}

/* The identity keeps us from stopping a later run that has the same id. */
static int stop(const struct rankctl_request *request,
                const struct run_status *run)
{
    char host[HOST_NAME_MAX + 1] = "";
    int status = EXIT_FAILURE;

    if (streq(run->state, STATE_CONNECTING)) {
        log_error("cannot stop the run: %s; signal its launchers instead",
                  run->note);
        return status;
    }
    gethostname(host, sizeof(host) - 1);

    struct query_result result =
        ask(request, (struct query){.run = run->run_id,
                                    .stop_identity = run->identity,
                                    .node = host});
    const struct found_run *found = result.runs;
    while (found && !streq(found->status.run_status.identity, run->identity))
        found = found->next;
    if (!found) {
        log_error("run %s has ended, or no longer answers", run->run_id);
    } else if (found->status.run_status.told_to_stop) {
        log_info("run %s is stopping", run->run_id);
        status = EXIT_SUCCESS;
    } else {
        log_error("nothing proves that run %s is yours; run rankctl stop on "
                  "one of its nodes, without --job or --endpoint",
                  run->run_id);
        status = EXIT_NO_RUN;
    }
    query_result_clear(&result);
    return status;
}

static int show(const struct rankctl_request *request,
                const struct query_result *found)
{
    const struct found_run *runs = found->runs;
    bool json = request->given[FLAG_JSON];
    bool is_local = !request->given[FLAG_JOB] && !request->given[FLAG_ENDPOINT];

    if (!runs && (request->command != COMMAND_LIST ||
                  (found->answers == 0 && !is_local)))
        return explain_no_runs(request, found);
    if (request->command == COMMAND_LIST) {
        (json ? json_print_list : table_print_list)(runs);
    } else if ((json || request->command == COMMAND_STOP) && runs->next) {
        log_error("there are several runs; see rankctl list, and choose with "
                  "--run or --job ID.STEP");
        return EXIT_FAILURE;
    } else if (request->command == COMMAND_STOP) {
        return stop(request, &runs->status.run_status);
    } else {
        for (; runs; runs = runs->next) {
            print_run(request, runs);
            fputs(runs->next ? "\n" : "", stdout);
        }
    }
    return EXIT_SUCCESS;
}

/*
 * A job gains steps as time passes, so --watch repeats this until it has found
 * a run.
 */
static int find_job_endpoints(struct rankctl_request *request,
                              struct error *error)
{
    if (!request->given[FLAG_JOB])
        return 0;
    job_endpoints_clear(&request->endpoints);
    return job_endpoints_find(&request->endpoints, request->given[FLAG_JOB],
                              error);
}

static int show_once(struct rankctl_request *request)
{
    struct error error;

    if (find_job_endpoints(request, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }

    struct query_result found = query_until_complete(request);
    int status = show(request, &found);
    query_result_clear(&found);
    return status;
}

static int watch(struct rankctl_request *request)
{
    bool seen = false;
    struct error unused;

    for (long round = 0;; round++) {
        if (!seen)
            find_job_endpoints(request, &unused);

        struct query_result found = query_until_complete(request);
        bool nothing =
            !found.runs && !found.refused && request->command != COMMAND_LIST;
        int status = EXIT_SUCCESS;

        if (nothing && seen) {
            log_info("the run has ended, or no longer answers");
            return EXIT_SUCCESS;
        }
        if (nothing && round == 0)
            log_info("waiting for a run to appear");
        if (!nothing && !request->given[FLAG_JSON])
            fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN
                  : seen                ? "\n"
                                        : "",
                  stdout);
        if (!nothing)
            status = show(request, &found);
        seen |= found.runs != NULL;
        query_result_clear(&found);
        if (status != EXIT_SUCCESS || fflush(stdout) != 0)
            return status ? status : EXIT_FAILURE;
        /* The longer a job is pending, the less often slurmctld is asked. */
        sleep(seen ? WATCH_SECONDS
                   : (unsigned)MIN(WATCH_SECONDS + round, WAIT_MAX_SECONDS));
    }
}

int main(int argc, char **argv)
{
    struct rankctl_request request = {0};
    struct error error = {""};
    int status = EXIT_SUCCESS;

    signal(SIGPIPE, SIG_IGN);
    log_setup("rankctl", LOG_NORMAL);
    if (argc > 1 && worker_command_exists(argv[1]))
        status = worker_command_run(argv + 1);
    else if (parse_arguments(&request, argc, argv, &error) < 0)
        status = EXIT_USAGE;
    else if (request.given[FLAG_HELP] || request.given[FLAG_VERSION])
        fputs(request.given[FLAG_HELP] ? help : "rankctl " PACKAGE_VERSION "\n",
              stdout);
    else if (request.command == COMMAND_TIMELINE)
        status = timeline_print(request.paths);
    else
        status =
            request.given[FLAG_WATCH] ? watch(&request) : show_once(&request);
    if (*error.text)
        log_error("%s", error.text);
    job_endpoints_clear(&request.endpoints);
    free(request.token);
    log_flush(LOG_EXIT_TIMEOUT_MS);
    return status;
}
