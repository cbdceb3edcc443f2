/*
 * libpmix calls the *_cb functions on one thread of its own, and gives them no
 * argument of ours. That is why the state of this file is global.
 */
#include "src/cmd/rankrun-pmix/server.h"

#include <event2/buffer.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <utlist.h>

#include "src/cmd/rankrun-pmix/library.h"
#include "src/cmd/rankrun-pmix/namespace.h"
#include "src/pmix/helper_message.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct pending_fence {
    pmix_modex_cbfunc_t done;
    void *arg;
    struct pending_fence *next;
};

static int relay_fd;
static pthread_mutex_t fences_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pending_fence *fences; /* oldest first */

/*
 * Two threads never send at once, since no rank starts before the variables
 * have been sent.
 */
static void send_message(struct helper_message message)
{
    struct evbuffer *output = xcheck(evbuffer_new());

    helper_message_add(output, &message);
    while (evbuffer_get_length(output) > 0 &&
           evbuffer_write(output, relay_fd) > 0)
        continue;
    evbuffer_free(output);
}

static bool receive_message(struct evbuffer *input,
                            struct helper_message *message)
{
    while (!helper_message_take(input, message))
        if (evbuffer_read(input, relay_fd, -1) <= 0)
            return false;
    return true;
}

static pmix_status_t connected_cb(const pmix_proc_t *proc, void *object,
                                  pmix_op_cbfunc_t done, void *arg)
{
    send_message(
        (struct helper_message){HELPER_CONNECTED, .rank = (int)proc->rank});
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t finalized_cb(const pmix_proc_t *proc, void *object,
                                  pmix_op_cbfunc_t done, void *arg)
{
    send_message(
        (struct helper_message){HELPER_FINALIZED, .rank = (int)proc->rank});
    return PMIX_OPERATION_SUCCEEDED;
}

/*
 * The rank gets no answer, and waits until its launcher stops it. If it exited
 * now, its peers could fail before the launcher knows the cause.
 */
static pmix_status_t abort_cb(const pmix_proc_t *proc, void *object, int code,
                              const char *text, pmix_proc_t *targets,
                              size_t target_count, pmix_op_cbfunc_t done,
                              void *arg)
{
    send_message((struct helper_message){HELPER_ABORT, .rank = (int)proc->rank,
                                         .code = code});
    return PMIX_SUCCESS;
}

/* libpmix goes on with a fence when it has lost a rank, and only notes that. */
static bool has_lost_a_rank(const pmix_info_t *info, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (streq(info[i].key, PMIX_LOCAL_COLLECTIVE_STATUS))
            return info[i].value.data.status != PMIX_SUCCESS;
    return false;
}

/* NOLINTBEGIN(readability-non-const-parameter): libpmix gives the type. */
static pmix_status_t fence_cb(const pmix_proc_t *procs, size_t proc_count,
                              const pmix_info_t *info, size_t info_count,
                              char *data, size_t size, pmix_modex_cbfunc_t done,
                              void *arg)
/* NOLINTEND(readability-non-const-parameter) */
{
    /* The launchers can only gather from all ranks. */
    if (proc_count != 1 || procs[0].rank != PMIX_RANK_WILDCARD)
        return PMIX_ERR_NOT_SUPPORTED;
    /*
     * The others wait, until the launcher ends the attempt and names the rank.
     */
    if (has_lost_a_rank(info, info_count))
        return PMIX_SUCCESS;

    struct pending_fence *fence = xcalloc(1, sizeof(*fence));
    *fence = (struct pending_fence){.done = done, .arg = arg};
    pthread_mutex_lock(&fences_lock);
    LL_APPEND(fences, fence);
    pthread_mutex_unlock(&fences_lock);
    send_message((struct helper_message){HELPER_FENCE, .body = {data, size}});
    return PMIX_SUCCESS;
}

/* Takes over the result. */
static void finish_fence(struct bytes result)
{
    pthread_mutex_lock(&fences_lock);
    struct pending_fence *fence = fences;
    if (fence)
        fences = fence->next;
    pthread_mutex_unlock(&fences_lock);

    if (fence)
        fence->done(PMIX_SUCCESS, result.data, result.size, fence->arg, free,
                    result.data);
    else
        bytes_clear(&result);
    free(fence);
}

/*
 * Open MPI uses this call to name its files in /dev/shm. libpmix removes them
 * itself, even after a rank was killed, but only if this callback exists.
 */
static pmix_status_t job_control_cb(const pmix_proc_t *proc,
                                    const pmix_proc_t *targets,
                                    size_t target_count,
                                    const pmix_info_t *info, size_t info_count,
                                    pmix_info_cbfunc_t done, void *arg)
{
    return PMIX_ERR_NOT_SUPPORTED;
}

static pmix_status_t start_server(const char *host, const char *folder)
{
    /* A libpmix that is newer than our headers reads a longer table. */
    static struct {
        pmix_server_module_t callbacks;
        void *later_callbacks[64];
    } table = {.callbacks = {.client_connected = connected_cb,
                             .client_finalized = finalized_cb,
                             .abort = abort_cb,
                             .fence_nb = fence_cb,
                             .job_control = job_control_cb}};
    pmix_info_t info[4] = {0};

    libpmix.Info_load(&info[0], PMIX_HOSTNAME, host, PMIX_STRING);
    libpmix.Info_load(&info[1], PMIX_SERVER_TMPDIR, folder, PMIX_STRING);
    libpmix.Info_load(&info[2], PMIX_SYSTEM_TMPDIR, folder, PMIX_STRING);
    libpmix.Info_load(&info[3], PMIX_SERVER_REMOTE_CONNECTIONS, &(bool){false},
                      PMIX_BOOL);
    return libpmix.server_init(&table.callbacks, info, COUNT_OF(info));
}

static bool succeeded(pmix_status_t status, const char *step)
{
    if (status != PMIX_SUCCESS)
        fprintf(stderr, PMIX_HELPER ": libpmix cannot %s: %s\n", step,
                libpmix.Error_string(status));
    return status == PMIX_SUCCESS;
}

static void serve_job(struct evbuffer *input, const struct bytes *description,
                      const char *folder)
{
    const char *job[JOB_FIELD_COUNT];
    struct helper_message message = {.kind = HELPER_VARIABLES};
    struct error error;
    size_t offset = 0;

    for (int i = 0; i < JOB_FIELD_COUNT; i++)
        if (!(job[i] = bytes_next_text(description, &offset)))
            return;
    if (library_load(&error) < 0) {
        fprintf(stderr, PMIX_HELPER ": %s\n", error.text);
        return;
    }
    if (!succeeded(start_server(job[JOB_OWN_HOST], folder), "start its server"))
        return;
    if (succeeded(namespace_register(job, folder, &message.body),
                  "register the ranks")) {
        send_message(message);
        bytes_clear(&message.body);
        while (receive_message(input, &message))
            finish_fence(message.body);
    }
    libpmix.server_finalize();
}

void *server_run(void *config)
{
    const struct server_config *given = config;
    struct evbuffer *input = xcheck(evbuffer_new());
    struct helper_message job;

    relay_fd = given->fd;
    if (receive_message(input, &job)) {
        serve_job(input, &job.body, given->folder);
        bytes_clear(&job.body);
    }
    evbuffer_free(input);
    shutdown(relay_fd, SHUT_RDWR);
    return NULL;
}
