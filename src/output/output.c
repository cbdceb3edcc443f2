/*
 * Even a plain redirect goes through a pipe, because a worker that wrote to the
 * file itself would die when the disk is full. The pipes are in groups: one for
 * each console, and one for those that go only to files. Each group has a pump
 * thread of its own, so a stalled console holds up only the workers that write
 * to it.
 *
 * The launcher opens the pipes and files, and then forks the process in which
 * the pumps run. The launcher keeps only the workers' ends of the pipes.
 */
#include "src/output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "src/output/output_process.h"
#include "src/output/pump.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

enum {
    /* A console's group has its stream's number. */
    GROUP_FILES_ONLY = STREAM_COUNT,
    GROUP_COUNT,
};

static const struct {
    int fd;
    const char *name;
    const char *file;
    const char *filtered_file;
} streams[STREAM_COUNT] = {
    {STDOUT_FILENO, "stdout", "stdout.log", "filtered_stdout.log"},
    {STDERR_FILENO, "stderr", "stderr.log", "filtered_stderr.log"},
};

struct capture_group {
    struct capture *captures;
    struct pump *pump;
    struct console console;
    atomic_bool console_warned;
};

struct output {
    int *worker_fds; /* STREAM_COUNT for each worker */
    int worker_fd_count;
    struct capture_group groups[GROUP_COUNT];
    bool one_console; /* stdout and stderr are the same file */
    struct filter filters[STREAM_COUNT];
    atomic_bool disk_warned;
    struct output_process *process; /* NULL if no stream needs a pipe */
};

static bool same_file(int fd, int other_fd)
{
    struct stat one, other;

    return fstat(fd, &one) == 0 && fstat(other_fd, &other) == 0 &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static struct capture_group *console_group(struct output *output,
                                           enum stream stream)
{
    enum stream shown_on = output->one_console ? STREAM_STDOUT : stream;
    struct capture_group *group = &output->groups[shown_on];

    if (!group->console.sink)
        group->console.sink =
            sink_borrow(streams[shown_on].fd, streams[shown_on].name,
                        &group->console_warned);
    return group;
}

static void open_filter(struct output *output,
                        const struct output_config *config, enum stream stream)
{
    struct filter *filter = &output->filters[stream];

    if (!config->folder || !config->filters || !config->filters[stream].count)
        return;
    strv_extend(&filter->strings, config->filters[stream].items);
    filter->sink = sink_open(config->folder, streams[stream].filtered_file,
                             &output->disk_warned);
}

/* Returns the worker's end of the pipe. */
static int open_capture(struct output *output, const struct output_route *route,
                        enum stream stream, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(error, "cannot make a pipe for a worker's %s: %s",
                         streams[stream].name, strerror(errno));
    fcntl(ends[0], F_SETFL, O_NONBLOCK);

    struct capture *capture = xcalloc(1, sizeof(*capture));
    struct capture_group *group = &output->groups[GROUP_FILES_ONLY];
    capture->pipe_fd = ends[0];
    capture->file = sink_open(route->to_file[stream] ? route->folder : NULL,
                              streams[stream].file, &output->disk_warned);
    if (route->to_console[stream] && !route->muted) {
        group = console_group(output, stream);
        capture->tee = tee_create(route->prefix, &group->console,
                                  &output->filters[stream]);
    }
    LL_APPEND(group->captures, capture);
    return ends[1];
}

static int open_route(struct output *output, const struct output_route *route,
                      enum stream stream, int *worker_fd, struct error *error)
{
    if (route->to_file[stream] || route->to_console[stream]) {
        *worker_fd = open_capture(output, route, stream, error);
        return *worker_fd < 0 ? -1 : 0;
    }
    if (!route->muted)
        return 0;
    *worker_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (*worker_fd < 0)
        return error_set(error, "cannot open /dev/null: %s", strerror(errno));
    return 0;
}

static int start_pumps_cb(void *arg)
{
    struct output *output = arg;

    for (int i = 0; i < GROUP_COUNT; i++) {
        struct capture_group *group = &output->groups[i];

        if (group->captures && !(group->pump = pump_start(group->captures)))
            return -1;
    }
    return 0;
}

static bool catch_up_cb(void *arg)
{
    struct output *output = arg;
    bool has_writers[GROUP_COUNT], any = false;

    /* The files-only group comes first, since a console may keep us waiting. */
    for (int i = GROUP_FILES_ONLY; i >= 0; i--) {
        struct pump *pump = output->groups[i].pump;

        has_writers[i] = pump && pump_catch_up(pump);
        any |= has_writers[i];
    }
    log_flush(LOG_EXIT_TIMEOUT_MS);
    /* Close a console that will get no more lines, so its reader sees EOF. */
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (!has_writers[stream])
            close(streams[stream].fd);
    return any;
}

static void finish_cb(void *arg)
{
    struct output *output = arg;

    for (int i = 0; i < GROUP_COUNT; i++)
        if (output->groups[i].pump)
            pump_finish(output->groups[i].pump);
    log_flush(LOG_EXIT_TIMEOUT_MS);
}

static int start_process(struct output *output,
                         const struct output_config *config,
                         struct error *error)
{
    /* Each worker's stream has a pipe and a file, and each filter a file. */
    int *fds = xcalloc(2 * config->count + 1, STREAM_COUNT * sizeof(*fds));
    const struct capture *capture;
    size_t count = 0;
    int result = 0;

    for (int i = 0; i < GROUP_COUNT; i++) {
        LL_FOREACH (output->groups[i].captures, capture) {
            fds[count++] = capture->pipe_fd;
            fds[count++] = sink_fd(capture->file);
        }
    }

    bool has_pipes = count > 0;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (output->filters[stream].sink)
            fds[count++] = sink_fd(output->filters[stream].sink);

    struct output_process_job job = {.start = start_pumps_cb,
                                     .catch_up = catch_up_cb,
                                     .finish = finish_cb,
                                     .arg = output,
                                     .descriptors = fds,
                                     .descriptor_count = count,
                                     .argv = config->argv};
    if (has_pipes && !(output->process = output_process_start(&job)))
        result = error_set(error,
                           "cannot start a process for the workers' output: %s",
                           strerror(errno));
    free(fds);
    return result;
}

/* Closes the launcher's copies of what the pumps use. */
static void close_groups(struct output *output)
{
    struct capture *capture, *next;

    for (int i = 0; i < GROUP_COUNT; i++) {
        LL_FOREACH_SAFE (output->groups[i].captures, capture, next) {
            capture_close(capture);
            free(capture);
        }
        sink_close(output->groups[i].console.sink);
    }
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        sink_close(output->filters[stream].sink);
        strv_clear(&output->filters[stream].strings);
    }
}

struct output *output_create(const struct output_config *config,
                             struct error *error)
{
    struct output *output = xcalloc(1, sizeof(*output));

    output->one_console = same_file(STDOUT_FILENO, STDERR_FILENO);
    output->worker_fds = xcalloc(config->count, STREAM_COUNT * sizeof(int));
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        open_filter(output, config, stream);
    for (int worker = 0; worker < config->count; worker++) {
        for (int stream = 0; stream < STREAM_COUNT; stream++) {
            int *fd = &output->worker_fds[output->worker_fd_count++];

            *fd = -1;
            if (open_route(output, &config->routes[worker], stream, fd, error))
                goto fail;
        }
    }
    if (start_process(output, config, error) < 0)
        goto fail;
    close_groups(output);
    return output;
fail:
    close_groups(output);
    output_destroy(output);
    return NULL;
}

int output_worker_fd(const struct output *output, int worker,
                     enum stream stream)
{
    return output->worker_fds[worker * STREAM_COUNT + stream];
}

static void close_worker_fds(struct output *output)
{
    for (int i = 0; i < output->worker_fd_count; i++) {
        if (output->worker_fds[i] >= 0)
            close(output->worker_fds[i]);
        output->worker_fds[i] = -1;
    }
}

void output_start(struct output *output)
{
    close_worker_fds(output);
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    close_worker_fds(output);
    output_process_release(output->process);
    free(output->worker_fds);
    free(output);
}
