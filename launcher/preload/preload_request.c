/*
 * A request is a series of one-byte messages that carry descriptors: a file of
 * text, this program, the keeper's socket, and then the workers' own. The text
 * is a series of lists, each a count and its items, all ended by NULs.
 * plugins/python/_rankrun_preload/request.py reads it.
 */
#include "launcher/preload/preload_request.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/preload/preload_command.h"
#include "src/net/unix_socket.h"
#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define DESCRIPTORS_PER_MESSAGE 253 /* the kernel's limit */

enum {
    TEXT,
    PROGRAM,
    KEEPER_SOCKET,
    FIXED_DESCRIPTORS
};

struct preload_request {
    struct strbuf text;
    int *descriptors;
    size_t count;
};

static void put_list(struct preload_request *request, char *const *items)
{
    size_t count = 0;

    while (items && items[count])
        count++;
    fprintf(request->text.stream, "%zu%c", count, '\0');
    for (size_t i = 0; i < count; i++)
        fprintf(request->text.stream, "%s%c", items[i], '\0');
}

static void put_and_clear(struct preload_request *request, struct strv *list)
{
    put_list(request, list->items);
    strv_clear(list);
}

static void put_worker(struct preload_request *request,
                       const struct spawn *worker)
{
    struct strv cpus = {0}, numbers = {0};

    for (int cpu = 0; worker->cpus && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, worker->cpus))
            strv_pushf(&cpus, "%d", cpu);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        if (worker->streams[stream] < 0)
            continue;
        strv_pushf(&numbers, "%d", STDOUT_FILENO + stream);
        request->descriptors[request->count++] = worker->streams[stream];
    }
    if (worker->descriptor) {
        strv_pushf(&numbers, "%d", worker->descriptor);
        request->descriptors[request->count++] = worker->descriptor;
    }
    put_list(request, worker->argv.items);
    put_list(request, worker->env.items);
    put_and_clear(request, &cpus);
    put_and_clear(request, &numbers);
}

static int write_text(struct preload_request *request,
                      const struct node_context *node,
                      const struct keeper_job *job)
{
    struct spawn model = preload_model_worker(node);
    struct strv heading = {0};

    strbuf_open(&request->text);
    strv_push(&heading, KEEPER_NAME);
    strv_pushf(&heading, "%d", job->count);
    put_and_clear(request, &heading);
    put_list(request, node->plan->process->env);
    put_and_clear(request, &model.argv);
    put_and_clear(request, &model.env);
    for (int i = 0; i < job->count; i++)
        put_worker(request, &job->workers[i]);

    char *bytes = strbuf_close(&request->text);
    int result =
        file_write_all(request->descriptors[TEXT], bytes, request->text.length);
    free(bytes);
    return result;
}

static int send_all(int socket, const struct preload_request *request)
{
    for (size_t sent = 0; sent < request->count;) {
        size_t count = MIN(request->count - sent, DESCRIPTORS_PER_MESSAGE);
        const char *mark = sent + count == request->count ? "." : ",";

        if (unix_send_descriptors(socket, mark, 1, request->descriptors + sent,
                                  count, MSG_DONTWAIT) < 0)
            return -1;
        sent += count;
    }
    return 0;
}

int preload_request_send(int preloader, const struct node_context *node,
                         const struct keeper_job *job)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;

    int *fds = xcalloc(FIXED_DESCRIPTORS + (STREAM_COUNT + 1) * job->count,
                       sizeof(int));
    struct preload_request request = {.descriptors = fds,
                                      .count = FIXED_DESCRIPTORS};
    fds[KEEPER_SOCKET] = ends[1];
    /* Not its path, where an upgrade may have put another version. */
    fds[PROGRAM] = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    fds[TEXT] = memfd_create("request", MFD_CLOEXEC);

    bool sent = fds[PROGRAM] >= 0 && fds[TEXT] >= 0 &&
                write_text(&request, node, job) == 0 &&
                send_all(preloader, &request) == 0;
    int reason = errno;
    for (int i = 0; i < FIXED_DESCRIPTORS; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    if (!sent)
        close(ends[0]);
    free(fds);
    errno = reason;
    return sent ? ends[0] : -1;
}
