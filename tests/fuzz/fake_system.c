#include "tests/fuzz/fake_system.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <uthash.h>

#include "src/auth/munge.h"
#include "src/net/address.h"
#include "src/slurm/capture.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/file.h"
#include "src/util/helper_program.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/wrap.h"

#define START_MS 1000000
/* Bounds the work of one step, since an input may ask for a 1 ms heartbeat. */
#define MAX_TIMERS_AT_ONCE 200

WRAP(address_connect);
WRAP(background_run);
WRAP(clock_now_ms);
WRAP(credential_create);
WRAP(credential_verify);
WRAP(file_read);
WRAP(capture_output);
WRAP(helper_program_find);
WRAP(log_error);
WRAP(log_info);
WRAP(log_warning);
WRAP(timer_start);
WRAP(timer_start_at);

struct alarm {
    const struct event *timer;
    int64_t deadline_ms;
    UT_hash_handle hh;
};

static const char *file_bytes;
static size_t file_size;
static struct event_base *loop;
static struct alarm *alarms;
static int64_t now_ms;

void fake_system_set_file(const char *bytes, size_t size)
{
    file_bytes = bytes;
    file_size = size;
}

char *fake_file_read(const char *path, size_t limit, size_t *length)
{
    errno = file_bytes ? EFBIG : ENOENT;
    if (!file_bytes || file_size > limit)
        return NULL;
    if (length)
        *length = file_size;
    return memcpy(xcalloc(file_size + 1, 1), file_bytes, file_size);
}

/* No input may start a process. */
char *fake_helper_program_find(const char *name)
{
    return xstrdup("");
}

char *fake_capture_output(char *const *argv, char *const *env,
                          const char *input, bool with_stderr)
{
    errno = ENOENT;
    return NULL;
}

int fake_address_connect(const union address *address)
{
    errno = ENETUNREACH;
    return -1;
}

char *fake_credential_create(const char *statement)
{
    return NULL;
}

enum credential_check fake_credential_verify(const char *credential,
                                             const char *statement, uid_t *uid,
                                             struct error *error)
{
    error_set(error, "there is no MUNGE");
    return CREDENTIAL_BAD;
}

/* Formatting reads every argument, which is what the sanitizers need. */
#define DEFINE_LOGGER(name)                           \
    PRINTF_LIKE(1) void name(const char *format, ...) \
    {                                                 \
        va_list args;                                 \
        va_start(args, format);                       \
        free(xvasprintf(format, args));               \
        va_end(args);                                 \
    }

DEFINE_LOGGER(fake_log_error)
DEFINE_LOGGER(fake_log_warning)
DEFINE_LOGGER(fake_log_info)

struct finished_job {
    background_f done;
    void *arg;
};

static void job_done_cb(evutil_socket_t fd, short events, void *arg)
{
    struct finished_job *job = arg;

    job->done(job->arg);
    free(job);
}

/* Without a thread, an input takes the same course every time. */
void fake_background_run(struct event_base *base, background_f work,
                         background_f done, void *arg)
{
    struct finished_job *job = xcalloc(1, sizeof(*job));

    *job = (struct finished_job){done, arg};
    work(arg);
    event_base_once(base, -1, EV_TIMEOUT, job_done_cb, job, NULL);
}

int64_t fake_clock_now_ms(void)
{
    return now_ms;
}

/* The timer is pending, as its owner may check, but only we make it fire. */
void fake_timer_start(struct event *timer, int64_t delay_ms)
{
    struct alarm *alarm;

    HASH_FIND_PTR(alarms, &timer, alarm);
    if (!alarm) {
        alarm = xcalloc(1, sizeof(*alarm));
        alarm->timer = timer;
        HASH_ADD_PTR(alarms, timer, alarm);
    }
    alarm->deadline_ms = now_ms + delay_ms;
    evtimer_add(timer, &(struct timeval){.tv_sec = INT32_MAX / 2});
}

void fake_timer_start_at(struct event *timer, int64_t deadline_ms)
{
    if (deadline_ms == NEVER)
        evtimer_del(timer);
    else
        fake_timer_start(timer, MAX(deadline_ms - now_ms, 0));
}

static int find_earliest_cb(const struct event_base *base,
                            const struct event *event, void *arg)
{
    struct alarm *earliest = arg, *alarm;

    HASH_FIND_PTR(alarms, &event, alarm);
    if (alarm && event_get_fd(event) < 0 &&
        alarm->deadline_ms < earliest->deadline_ms)
        *earliest = *alarm;
    return 0;
}

void fake_system_pass_time(int64_t ms)
{
    int64_t end_ms = now_ms + ms;

    event_base_loop(loop, EVLOOP_NONBLOCK);
    for (int fired = 0; fired < MAX_TIMERS_AT_ONCE; fired++) {
        struct alarm earliest = {.deadline_ms = end_ms + 1};

        event_base_foreach_event(loop, find_earliest_cb, &earliest);
        if (!earliest.timer)
            break;
        now_ms = MAX(now_ms, earliest.deadline_ms);
        event_active((struct event *)earliest.timer, EV_TIMEOUT, 0);
        event_base_loop(loop, EVLOOP_NONBLOCK);
    }
    now_ms = end_ms;
}

struct event_base *fake_system_open_loop(void)
{
    /* As the programs do. */
    signal(SIGPIPE, SIG_IGN);
    now_ms = START_MS;
    loop = xcheck(event_base_new());
    return loop;
}

void fake_system_close_loop(void)
{
    struct alarm *alarm = alarms, *next;

    HASH_CLEAR(hh, alarms);
    for (; alarm; alarm = next) {
        next = alarm->hh.next;
        free(alarm);
    }
    event_base_loop(loop, EVLOOP_NONBLOCK);
    event_base_free(loop);
}
