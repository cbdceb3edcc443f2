#include "launcher/shard_worker/idle.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/util/clock.h"
#include "src/util/file.h"
#include "src/util/proc.h"
#include "src/util/xalloc.h"

#define SAMPLES_PER_LIMIT 8
#define INTERVAL_MIN_MS 50
#define WORKING_PERCENT 5
#define WORKING_BYTES (256 << 10)
#define IO_FILE_MAX_BYTES 4096

static int64_t number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;

    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

static int64_t bytes_moved_by(pid_t pid)
{
    char *path = xasprintf("/proc/%d/io", pid);
    char *text = file_read(path, IO_FILE_MAX_BYTES, NULL);
    int64_t bytes = number_after(text, "rchar:") + number_after(text, "wchar:");

    free(text);
    free(path);
    return bytes;
}

static bool measure(struct resource_usage *usage)
{
    struct proc_list found;
    bool listed = proc_list_descendants(&found);

    for (size_t i = 0; i < found.count; i++) {
        usage->cpu_ms +=
            (int64_t)found.items[i].cpu_ticks * 1000 / sysconf(_SC_CLK_TCK);
        usage->bytes += bytes_moved_by(found.items[i].pid);
    }
    free(found.items);
    return listed;
}

/*
 * The sums fall when a process exits. That is activity too, so a change in
 * either direction counts.
 */
static void sample_cb(evutil_socket_t fd, short events, void *arg)
{
    struct idle_monitor *idle_monitor = arg;
    struct resource_usage now = {0}, *last = &idle_monitor->usage;

    if (!measure(&now) || llabs(now.bytes - last->bytes) >= WORKING_BYTES ||
        llabs(now.cpu_ms - last->cpu_ms) * 100 >=
            idle_monitor->interval_ms * WORKING_PERCENT) {
        *last = now;
        idle_monitor_restart(idle_monitor);
        return;
    }
    last->cpu_ms = now.cpu_ms;
    idle_monitor->idle_ms += idle_monitor->interval_ms;
    timer_start(idle_monitor->timer, idle_monitor->interval_ms);
    idle_monitor->idle(idle_monitor->idle_ms, idle_monitor->arg);
}

void idle_monitor_init(struct idle_monitor *idle_monitor,
                       struct event_base *base, int64_t limit_ms,
                       void (*idle)(int64_t idle_ms, void *arg), void *arg)
{
    *idle_monitor = (struct idle_monitor){.idle = idle, .arg = arg};
    if (limit_ms > 0)
        idle_monitor->interval_ms =
            MAX((limit_ms + SAMPLES_PER_LIMIT - 1) / SAMPLES_PER_LIMIT,
                INTERVAL_MIN_MS);
    idle_monitor->timer = xcheck(evtimer_new(base, sample_cb, idle_monitor));
}

void idle_monitor_clear(struct idle_monitor *idle_monitor)
{
    event_free(idle_monitor->timer);
}

void idle_monitor_restart(struct idle_monitor *idle_monitor)
{
    idle_monitor->idle_ms = 0;
    if (idle_monitor->interval_ms > 0)
        timer_start(idle_monitor->timer, idle_monitor->interval_ms);
}
