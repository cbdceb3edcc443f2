#include "src/cmd/rankctl/logs.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/cmd/rankctl/job_summary.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define FOLLOW_INTERVAL_MS 200
/* A large run's events are read so rarely that it takes a tenth of the time. */
#define IDLE_PER_READ 9

static const char *const file_names[] = {"stdout.log", "stderr.log"};

/* The rank's output in one attempt. */
struct rank_output {
    char *attempt_folder;
    int worker; /* among its launcher's */
    char *heading;
    char *folder; /* NULL until it has been found */
    long printed[COUNT_OF(file_names)];
};

struct log_reader {
    const struct arguments *arguments;
    char *job; /* the name of the one that has been chosen */
    struct rank_output *outputs;
    size_t count;
    size_t current; /* earlier outputs are complete, and have been printed */
    const char *heading; /* the last that was printed */
    size_t
        unfinished; /* the number of a file that has left a line open, or 0 */
    bool has_files;
    bool is_over;
};

/*
 * The workers' folders are named for their local ranks, which do not start at 0
 * where several tasks share a node.
 */
static char *find_worker_folder(const struct rank_output *output)
{
    DIR *folder = opendir(output->attempt_folder);
    int first = INT_MAX, number;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (parse_int(entry->d_name, 0, INT_MAX / 2, &number))
            first = MIN(first, number);
    if (folder)
        closedir(folder);
    return first == INT_MAX ? NULL
                            : xasprintf("%s/%d", output->attempt_folder,
                                        first + output->worker);
}

static void print_heading(struct log_reader *reader,
                          const struct rank_output *output)
{
    if (reader->heading == output->heading ||
        (reader->count == 1 && !reader->arguments->given[FLAG_FOLLOW]))
        return;
    reader->heading = output->heading;
    log_info("%s", output->heading);
    log_flush(LOG_EXIT_TIMEOUT_MS);
}

/* The file is opened anew each time, since NFS shows new bytes only then. */
static bool print_file(struct log_reader *reader, struct rank_output *output,
                       size_t stream)
{
    char *path = xasprintf("%s/%s", output->folder, file_names[stream]);
    FILE *file = fopen(path, "re");
    char bytes[BUFSIZ];
    size_t number = reader->current * COUNT_OF(file_names) + stream + 1;
    bool good = file ? fseek(file, output->printed[stream], SEEK_SET) == 0
                     : errno == ENOENT;

    for (size_t got;
         file && good && (got = fread(bytes, 1, sizeof(bytes), file));) {
        if (reader->unfinished && reader->unfinished != number)
            putchar('\n');
        fflush(stdout);
        print_heading(reader, output);
        reader->unfinished = bytes[got - 1] == '\n' ? 0 : number;
        output->printed[stream] += (long)got;
        good = fwrite(bytes, 1, got, stdout) == got;
    }
    good = good && !(file && ferror(file)) && fflush(stdout) == 0;
    if (!good && errno != EPIPE)
        log_error("cannot print %s: %m", path);
    if (file)
        fclose(file);
    reader->has_files |= file != NULL;
    free(path);
    return good;
}

static bool print_new_output(struct log_reader *reader)
{
    for (size_t i = reader->current; i < reader->count; i++) {
        struct rank_output *output = &reader->outputs[i];

        reader->current = i;
        if (!output->folder)
            output->folder = find_worker_folder(output);
        for (size_t stream = 0; output->folder && stream < COUNT_OF(file_names);
             stream++)
            if (!print_file(reader, output, stream))
                return false;
    }
    return true;
}

static void add_output(struct log_reader *reader,
                       const struct logged_launcher *launcher,
                       const struct logged_attempt *attempt)
{
    int rank = reader->arguments->rank;
    char *folder =
        xasprintf("%s/attempt_%d", launcher->folder, attempt->number);

    for (size_t i = 0; i < reader->count; i++) {
        if (streq(reader->outputs[i].attempt_folder, folder)) {
            free(folder);
            return;
        }
    }
    reader->outputs = xreallocarray(reader->outputs, reader->count + 1,
                                    sizeof(*reader->outputs));
    reader->outputs[reader->count++] = (struct rank_output){
        folder, rank - attempt->first_rank,
        .heading =
            xasprintf("rank %d on %s, in attempt %d of run %s, from %s:", rank,
                      launcher->node, attempt->number, launcher->run_id,
                      time_label("%F %T", attempt->began).text)};
}

static void add_attempt(struct log_reader *reader,
                        const struct logged_launch *launch, int number)
{
    int rank = reader->arguments->rank;

    for (size_t i = 0; i < launch->count; i++) {
        const struct launcher_log *log = &launch->launchers[i].log;

        for (size_t j = 0; j < log->attempt_count; j++) {
            const struct logged_attempt *attempt = &log->attempts[j];

            if (attempt->number == number && rank >= attempt->first_rank &&
                rank < attempt->first_rank + attempt->workers)
                add_output(reader, &launch->launchers[i], attempt);
        }
    }
}

static void add_outputs(struct log_reader *reader, const struct logged_job *job)
{
    int wanted = reader->arguments->attempt;

    for (size_t i = 0; i < job->count; i++) {
        const struct launcher_log *log = &job->launches[i].log;

        reader->is_over = log->has_verdict;
        for (size_t j = 0; j < log->attempt_count; j++) {
            int number = log->attempts[j].number;

            if (wanted == EVERY_ATTEMPT || number == wanted)
                add_attempt(reader, &job->launches[i], number);
            reader->is_over |= wanted != EVERY_ATTEMPT && number > wanted;
        }
    }
}

static const struct logged_job *choose_job(struct log_reader *reader,
                                           const struct logged_jobs *jobs)
{
    const struct logged_job *job = &jobs->items[jobs->count - 1];

    if (!reader->job && jobs->count > 1)
        log_info("this is %s, the latest of %zu there; --job or --run chooses "
                 "another",
                 job->name, jobs->count);
    log_flush(LOG_EXIT_TIMEOUT_MS);
    if (!reader->job)
        reader->job = xstrdup(job->name);
    while (job > jobs->items && !streq(job->name, reader->job))
        job--;
    return job;
}

static void explain_no_output(const struct log_reader *reader,
                              const struct logged_job *job)
{
    const struct arguments *arguments = reader->arguments;
    int world_size = 0, last_attempt = 0;

    for (size_t i = 0; i < job->count; i++) {
        for (size_t j = 0; j < job->launches[i].log.attempt_count; j++) {
            const struct logged_attempt *attempt =
                &job->launches[i].log.attempts[j];

            last_attempt = MAX(last_attempt, attempt->number);
            if (arguments->attempt == EVERY_ATTEMPT ||
                arguments->attempt == attempt->number)
                world_size = MAX(world_size, attempt->world_size);
        }
    }
    if (reader->count > 0)
        log_error("%s has kept no output of rank %d; start it with --label or "
                  "--tee 3 as well as --log-dir",
                  job->name, arguments->rank);
    else if (arguments->attempt > last_attempt)
        log_error("%s has no attempt %d; its last is %d", job->name,
                  arguments->attempt, last_attempt);
    else if (world_size == 0)
        log_error("%s has started no workers", job->name);
    else if (arguments->rank >= world_size)
        log_error("%s has no rank %d; its last is %d", job->name,
                  arguments->rank, world_size - 1);
    else
        log_error("the folder of rank %d's node is not there; was --log-dir on "
                  "each node's own disk?",
                  arguments->rank);
}

/* Whether it is too early to say that a rank will have no output. */
static bool may_get_output(const struct log_reader *reader,
                           const struct logged_job *job)
{
    const struct launcher_log *log = &job->launches[job->count - 1].log;
    const struct logged_attempt *last =
        log->attempt_count ? &log->attempts[log->attempt_count - 1] : NULL;

    return reader->arguments->given[FLAG_FOLLOW] && !reader->is_over &&
           (!last || reader->arguments->attempt > last->number ||
            (reader->arguments->rank < last->world_size && last->steps == 0));
}

/*
 * Reads the events once, and prints what is new. Returns false after an error.
 */
static bool update(struct log_reader *reader)
{
    struct logged_jobs jobs;
    /* A launcher may be in the middle of a line. */
    bool good = logged_jobs_read(&jobs, reader->arguments,
                                 !reader->arguments->given[FLAG_FOLLOW]);

    if (good && jobs.count == 0) {
        logged_jobs_explain_none(reader->arguments);
        good = false;
    }
    if (good) {
        const struct logged_job *job = choose_job(reader, &jobs);

        add_outputs(reader, job);
        good = print_new_output(reader);
        if (good && !reader->has_files && !may_get_output(reader, job)) {
            explain_no_output(reader, job);
            good = false;
        }
    }
    logged_jobs_clear(&jobs);
    return good;
}

int logs_print(const struct arguments *arguments)
{
    struct log_reader reader = {.arguments = arguments};
    int64_t next_update_ms = 0;
    bool good;

    for (;;) {
        int64_t began_ms = clock_now_ms();

        if (began_ms < next_update_ms) {
            good = print_new_output(&reader);
        } else {
            good = update(&reader);
            next_update_ms =
                clock_now_ms() + IDLE_PER_READ * (clock_now_ms() - began_ms);
        }
        if (!good || reader.is_over || !arguments->given[FLAG_FOLLOW])
            break;
        usleep(FOLLOW_INTERVAL_MS * 1000);
    }
    if (good && arguments->given[FLAG_FOLLOW])
        log_info("the %s has ended",
                 arguments->attempt == EVERY_ATTEMPT ? "run" : "attempt");
    for (size_t i = 0; i < reader.count; i++) {
        free(reader.outputs[i].attempt_folder);
        free(reader.outputs[i].heading);
        free(reader.outputs[i].folder);
    }
    free(reader.outputs);
    free(reader.job);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
