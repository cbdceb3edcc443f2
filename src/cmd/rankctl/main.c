/*
 * rankctl asks runs what they are doing, stops or restarts one, and reads their
 * logs. This file chooses whom to ask and how to print the answer.
 */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/cmd/rankctl/arguments.h"
#include "src/cmd/rankctl/debug.h"
#include "src/cmd/rankctl/job_endpoints.h"
#include "src/cmd/rankctl/logs.h"
#include "src/cmd/rankctl/render.h"
#include "src/cmd/rankctl/summary.h"
#include "src/cmd/rankctl/timeline.h"
#include "src/cmd/rankctl/worker_commands.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/random.h"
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

struct rankctl_request {
    struct arguments arguments;
    struct job_endpoints endpoints;
};

static struct query_result ask(const struct rankctl_request *request,
                               struct query question)
{
    struct status_query *query =
        query_create(question, request->arguments.token);

    if (request->arguments.given[FLAG_JOB])
        job_endpoints_add_to(&request->endpoints, query);
    else if (request->arguments.given[FLAG_ENDPOINT])
        query_add_ports(query, request->arguments.endpoint.host,
                        &request->arguments.endpoint.port, 1, "");
    else
        query_add_local_launchers(query);
    return query_finish(query);
}

static struct query_result query_once(const struct rankctl_request *request,
                                      int64_t waited_ms)
{
    return ask(request,
               (struct query){
                   .run = request->arguments.given[FLAG_RUN],
                   .members = request->arguments.command == COMMAND_STATUS ||
                              request->arguments.command == COMMAND_DEBUG,
                   .stacks = request->arguments.command == COMMAND_STACKS,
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
    bool json = request->arguments.given[FLAG_JSON];

    if (request->arguments.command == COMMAND_STATUS)
        (json ? json_print_status : table_print_status)(run);
    else
        (json ? json_print_stacks : table_print_stacks)(run);
}

static int explain_no_runs(const struct rankctl_request *request,
                           const struct query_result *found)
{
    const char *run = request->arguments.given[FLAG_RUN];

    if (found->refused) {
        log_error("refused by %s", found->problem.text);
        return EXIT_NO_RUN;
    }
    if (found->answers > 0)
        log_error("no run of yours%s%s is there", run ? " with the id " : "",
                  run ? run : "");
    else if (request->arguments.given[FLAG_JOB])
        log_error("no rankrun answers in job %s; it has ended, has not started "
                  "one yet, or uses --rankrun=env (%s)",
                  request->arguments.given[FLAG_JOB], found->problem.text);
    else if (*found->problem.text)
        log_error("cannot ask %s", found->problem.text);
    else
        log_error("you have no run on this host; see --job and --endpoint");
    return EXIT_FAILURE;
}

/* The identity keeps us from acting on a later run that has the same id. */
static int stop_or_restart(const struct rankctl_request *request,
                           const struct run_status *run)
{
    const char *verb = request->arguments.command_name;
    bool stops = request->arguments.command == COMMAND_STOP;
    char host[HOST_NAME_MAX + 1] = "";
    int status = EXIT_FAILURE;

    if (streq(run->state, STATE_CONNECTING)) {
        log_error("cannot %s the run: %s%s", verb, run->note,
                  stops ? "; signal its launchers instead" : "");
        return status;
    }
    gethostname(host, sizeof(host) - 1);

    struct query_result result =
        ask(request,
            (struct query){.run = run->run_id,
                           .request = stops ? REQUEST_STOP : REQUEST_RESTART,
                           .identity = run->identity,
                           .request_id = random_u32() + 1LL,
                           .node = host});
    const struct found_run *found = result.runs;
    while (found && !streq(found->status.run_status.identity, run->identity))
        found = found->next;
    if (!found) {
        log_error("run %s has ended, or no longer answers", run->run_id);
    } else if (!found->status.run_status.got_request) {
        log_error("nothing proves that run %s is yours; run rankctl %s on "
                  "one of its nodes, without --job or --endpoint",
                  run->run_id, verb);
        status = EXIT_NO_RUN;
    } else if (found->status.run_status.objection) {
        log_error("cannot %s run %s: %s", verb, run->run_id,
                  found->status.run_status.objection);
    } else {
        log_info("run %s is %s", run->run_id,
                 stops ? "stopping" : "restarting");
        status = EXIT_SUCCESS;
    }
    query_result_clear(&result);
    return status;
}

static int show(const struct rankctl_request *request,
                const struct query_result *found)
{
    const struct found_run *runs = found->runs;
    bool json = request->arguments.given[FLAG_JSON];
    bool acts = request->arguments.command == COMMAND_STOP ||
                request->arguments.command == COMMAND_RESTART;
    bool is_local = !request->arguments.given[FLAG_JOB] &&
                    !request->arguments.given[FLAG_ENDPOINT];

    if (!runs && (request->arguments.command != COMMAND_LIST ||
                  (found->answers == 0 && !is_local)))
        return explain_no_runs(request, found);
    if (request->arguments.command == COMMAND_LIST) {
        (json ? json_print_list : table_print_list)(runs);
    } else if (request->arguments.command == COMMAND_DEBUG) {
        return debug_attach(&request->arguments, runs);
    } else if ((json || acts) && runs->next) {
        log_error("there are several runs; see rankctl list, and choose with "
                  "--run or --job ID.STEP");
        return EXIT_FAILURE;
    } else if (acts) {
        return stop_or_restart(request, &runs->status.run_status);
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
    if (!request->arguments.given[FLAG_JOB])
        return 0;
    job_endpoints_clear(&request->endpoints);
    return job_endpoints_find(&request->endpoints,
                              request->arguments.given[FLAG_JOB], error);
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
        bool nothing = !found.runs && !found.refused &&
                       request->arguments.command != COMMAND_LIST;
        int status = EXIT_SUCCESS;

        if (nothing && seen) {
            log_info("the run has ended, or no longer answers");
            return EXIT_SUCCESS;
        }
        if (nothing && round == 0)
            log_info("waiting for a run to appear");
        if (!nothing && !request->arguments.given[FLAG_JSON])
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
    else if (arguments_parse(&request.arguments, argc, argv, &error) < 0)
        status = EXIT_USAGE;
    else if (request.arguments.given[FLAG_HELP] ||
             request.arguments.given[FLAG_VERSION])
        fputs(request.arguments.given[FLAG_HELP] ? rankctl_help
                                                 : "rankctl " PACKAGE_VERSION
                                                   "\n",
              stdout);
    else if (request.arguments.command == COMMAND_TIMELINE)
        status = timeline_print(request.arguments.paths);
    else if (request.arguments.command == COMMAND_LOGS)
        status = logs_print(&request.arguments);
    else if (request.arguments.command == COMMAND_SUMMARY)
        status = summary_print(&request.arguments);
    else
        status = request.arguments.given[FLAG_WATCH] ? watch(&request)
                                                     : show_once(&request);
    if (*error.text)
        log_error("%s", error.text);
    job_endpoints_clear(&request.endpoints);
    free(request.arguments.token);
    log_flush(LOG_EXIT_TIMEOUT_MS);
    return status;
}
