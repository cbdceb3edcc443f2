#include "launcher/services/stalls/probe_connection.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#include "src/util/clock.h"
#include "src/util/fd_event.h"
#include "src/util/xalloc.h"

#define DUMP_MAX_BYTES (128 << 10)
#define MIN_CPU_PERCENT 5

/*
 * activity_monitor.py has the same requests and marks. All other bytes are the
 * text of a stack.
 */
#define ASK_IF_BUSY "B"
#define ASK_FOR_STACK "BS"
enum {
    STACK_ENDS = 1,
    BUSY,
    MONITOR_STARTED,
    EXITING,
    ONLY_WAITED,
    MOVED,
    FAILED
};

static void probe_connection_destroy(struct probe_connection *probe)
{
    DL_DELETE(probe->all->list, probe);
    fd_event_close(&probe->readable);
    free(probe->dump);
    free(probe);
}

/* Acts on the marks, and leaves only the text of a stack. */
static void handle_marks(struct probe_connection *probe, char *bytes,
                         size_t length)
{
    char *kept = bytes;

    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == BUSY)
            probe->all->busy(probe->all->arg);
        else if (bytes[i] == MONITOR_STARTED)
            probe->has_monitor = true;
        else if (bytes[i] == EXITING)
            probe->exiting = true;
        else if (bytes[i] == ONLY_WAITED)
            probe->has_only_waited = true;
        else if (bytes[i] == MOVED)
            probe->has_moved = true;
        else if (bytes[i] == FAILED)
            probe->has_failed = true;
        else if (probe->asked && bytes[i] == STACK_ENDS)
            probe->complete = true;
        else if (probe->asked && !probe->complete)
            *kept++ = bytes[i];
    }
    *kept = '\0';
}

static void append_to_dump(struct probe_connection *probe, const char *text)
{
    const char *old = probe_connection_dump(probe);

    if (!*text || strlen(old) >= DUMP_MAX_BYTES)
        return;

    char *longer = xasprintf("%s%s", old, text);
    free(probe->dump);
    probe->dump = longer;
    probe->received_ms = clock_now_ms();
}

static void readable_cb(evutil_socket_t fd, short events, void *probe)
{
    char bytes[16 << 10];
    ssize_t got = read(fd, bytes, sizeof(bytes) - 1);

    if (got > 0) {
        handle_marks(probe, bytes, got);
        append_to_dump(probe, bytes);
    }
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        probe_connection_destroy(probe);
}

void probe_connections_add(struct probe_connections *all,
                           const struct api_call *offer)
{
    struct probe_connection *probe = xcalloc(1, sizeof(*probe));
    char *marks;
    size_t length;
    int fd = api_client_detach_socket(offer, &marks, &length);

    probe->all = all;
    probe->worker = offer->worker;
    probe->pid = api_client_pid(offer->caller);
    probe->forked = offer->number != 0;
    probe->readable = fd_event_readable(all->base, fd, readable_cb, probe);
    DL_PREPEND(all->list, probe);
    /* If we were slow to read the offer, the first marks have come with it. */
    handle_marks(probe, marks, length);
    free(marks);
}

void probe_connections_clear(struct probe_connections *all)
{
    struct probe_connection *probe, *next;

    DL_FOREACH_SAFE (all->list, probe, next)
        probe_connection_destroy(probe);
}

static void send_request(struct probe_connection *probe, const char *question,
                         size_t length)
{
    probe->has_only_waited = false;
    send(event_get_fd(probe->readable), question, length, MSG_NOSIGNAL);
}

/*
 * Whether the process has used a CPU since the last call. The first call
 * returns true, since to begin to exit is progress too.
 */
static bool has_computed(struct probe_connection *probe)
{
    int64_t cpu_before_ms = probe->cpu_ms;
    int64_t elapsed_ms = clock_now_ms() - probe->cpu_read_ms;
    bool is_first = probe->cpu_read_ms == 0;
    struct timespec used;
    clockid_t clock;

    if (probe->pid <= 0 || clock_getcpuclockid(probe->pid, &clock) != 0 ||
        clock_gettime(clock, &used) < 0)
        return false;
    probe->cpu_ms = used.tv_sec * 1000 + used.tv_nsec / 1000000;
    probe->cpu_read_ms += elapsed_ms;
    return is_first ||
           100 * (probe->cpu_ms - cpu_before_ms) > MIN_CPU_PERCENT * elapsed_ms;
}

bool probe_connections_ask_if_busy(const struct probe_connections *all)
{
    struct probe_connection *probe;
    bool busy = false;

    DL_FOREACH (all->list, probe) {
        if (probe->has_monitor)
            send_request(probe, ASK_IF_BUSY, sizeof(ASK_IF_BUSY) - 1);
        if (probe->exiting)
            busy |= has_computed(probe);
    }
    return busy;
}

bool probe_connections_take_only_waited(const struct probe_connections *all,
                                        int worker)
{
    struct probe_connection *probe = probe_connections_find(all, worker);
    bool only_waited = probe && probe->has_only_waited && !probe->has_moved;

    if (probe)
        probe->has_moved = false;
    return only_waited;
}

struct probe_connection *
probe_connections_find(const struct probe_connections *all, int worker)
{
    struct probe_connection *probe, *newest = NULL;

    DL_FOREACH (all->list, probe) {
        if (probe->worker == worker && probe->has_monitor)
            return probe;
        if (probe->worker == worker && !probe->forked && !newest)
            newest = probe;
    }
    return newest;
}

void probe_connection_ask(struct probe_connection *probe)
{
    probe->asked = true;
    if (probe->has_monitor)
        send_request(probe, ASK_FOR_STACK, sizeof(ASK_FOR_STACK) - 1);
}

/*
 * The signal goes to the main thread, since the handler dumps the thread that
 * it runs in.
 */
void probe_connection_signal(struct probe_connection *probe)
{
    probe->signalled = true;
    if (probe->pid > 0)
        syscall(SYS_tgkill, probe->pid, probe->pid, SIGURG);
}

void probe_connection_reset(struct probe_connection *probe)
{
    free(probe->dump);
    probe->dump = NULL;
    probe->asked = probe->signalled = probe->complete = false;
    probe->received_ms = 0;
}

const char *probe_connection_dump(const struct probe_connection *probe)
{
    return probe->dump ? probe->dump : "";
}
