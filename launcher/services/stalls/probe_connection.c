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

/* As in lookout.py. All other bytes are the text of a stack. */
#define ASK_IF_BUSY "B"
#define ASK_FOR_STACK "BS"
enum {
    STACK_ENDS = 1,
    BUSY,
    ON_DUTY,
    EXITING
};

static void informant_destroy(struct informant *informant)
{
    DL_DELETE(informant->all->list, informant);
    fd_event_close(&informant->readable);
    free(informant->dump);
    free(informant);
}

/* Acts on the marks, and leaves only the text of a stack. */
static void sift(struct informant *informant, char *bytes, size_t length)
{
    char *kept = bytes;

    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == BUSY)
            informant->all->busy(informant->all->arg);
        else if (bytes[i] == ON_DUTY)
            informant->has_lookout = true;
        else if (bytes[i] == EXITING)
            informant->exiting = true;
        else if (informant->asked && bytes[i] == STACK_ENDS)
            informant->whole = true;
        else if (informant->asked && !informant->whole)
            *kept++ = bytes[i];
    }
    *kept = '\0';
}

static void take_text(struct informant *informant, const char *text)
{
    const char *old = informant_dump(informant);

    if (!*text || strlen(old) >= DUMP_MAX_BYTES)
        return;

    char *longer = xasprintf("%s%s", old, text);
    free(informant->dump);
    informant->dump = longer;
    informant->heard_ms = clock_now_ms();
}

static void readable_cb(evutil_socket_t fd, short events, void *informant)
{
    char bytes[16 << 10];
    ssize_t got = read(fd, bytes, sizeof(bytes) - 1);

    if (got > 0) {
        sift(informant, bytes, got);
        take_text(informant, bytes);
    }
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        informant_destroy(informant);
}

void informants_add(struct informants *all, const struct call *offer)
{
    struct informant *informant = xcalloc(1, sizeof(*informant));

    informant->all = all;
    informant->worker = offer->worker;
    informant->pid = caller_pid(offer->caller);
    informant->forked = offer->number != 0;

    informant->readable = fd_event_readable(
        all->base, caller_take_socket(offer->caller), readable_cb, informant);
    DL_PREPEND(all->list, informant);
}

void informants_clear(struct informants *all)
{
    struct informant *informant, *next;

    DL_FOREACH_SAFE (all->list, informant, next)
        informant_destroy(informant);
}

static void tell(const struct informant *informant, const char *question,
                 size_t length)
{
    send(event_get_fd(informant->readable), question, length, MSG_NOSIGNAL);
}

/* Since the last call. To begin to exit counts too. */
static bool has_computed(struct informant *informant)
{
    int64_t cpu_before_ms = informant->cpu_ms;
    int64_t elapsed_ms = clock_now_ms() - informant->gauged_ms;
    bool is_first = informant->gauged_ms == 0;
    struct timespec used;
    clockid_t clock;

    if (informant->pid <= 0 ||
        clock_getcpuclockid(informant->pid, &clock) != 0 ||
        clock_gettime(clock, &used) < 0)
        return false;
    informant->cpu_ms = used.tv_sec * 1000 + used.tv_nsec / 1000000;
    informant->gauged_ms += elapsed_ms;
    return is_first || 100 * (informant->cpu_ms - cpu_before_ms) >
                           MIN_CPU_PERCENT * elapsed_ms;
}

bool informants_ask_if_busy(const struct informants *all)
{
    struct informant *informant;
    bool busy = false;

    DL_FOREACH (all->list, informant) {
        if (informant->has_lookout)
            tell(informant, ASK_IF_BUSY, sizeof(ASK_IF_BUSY) - 1);
        if (informant->exiting)
            busy |= has_computed(informant);
    }
    return busy;
}

struct informant *informants_find(const struct informants *all, int worker)
{
    struct informant *informant, *newest = NULL;

    DL_FOREACH (all->list, informant) {
        if (informant->worker == worker && informant->has_lookout)
            return informant;
        if (informant->worker == worker && !informant->forked && !newest)
            newest = informant;
    }
    return newest;
}

void informant_ask(struct informant *informant)
{
    informant->asked = true;
    if (informant->has_lookout)
        tell(informant, ASK_FOR_STACK, sizeof(ASK_FOR_STACK) - 1);
}

/* To the main thread, since the handler shows the thread that it runs in. */
void informant_signal(struct informant *informant)
{
    informant->signalled = true;
    if (informant->pid > 0)
        syscall(SYS_tgkill, informant->pid, informant->pid, SIGURG);
}

void informant_forget(struct informant *informant)
{
    free(informant->dump);
    informant->dump = NULL;
    informant->asked = informant->signalled = informant->whole = false;
    informant->heard_ms = 0;
}

const char *informant_dump(const struct informant *informant)
{
    return informant->dump ? informant->dump : "";
}
