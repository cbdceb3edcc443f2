#include "src/util/proc.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/util/file.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define PROC_FILE_MAX_BYTES 65536

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STATE = 3,
    PARENT,
    GROUP,
    SESSION,
    FIRST_CPU_TIME = 14,
    LAST_CPU_TIME = 17,
    THREADS = 20,
    BLOCKED = 32,
    IGNORED,
    CAUGHT
};

/*
 * The process's name is in parentheses, and may itself hold parentheses and
 * blanks.
 */
static bool parse_stat(char *line, struct proc *process)
{
    char *open = strchr(line, '('), *close = strrchr(line, ')');
    unsigned long fields[CAUGHT + 1] = {0};

    if (!open || !close || strlen(close) < sizeof(") S"))
        return false;

    char state = close[2], *rest = close + 3;
    for (int i = PARENT; i <= CAUGHT; i++)
        fields[i] = strtoul(rest, &rest, 10);
    snprintf(process->name, sizeof(process->name), "%.*s",
             (int)(close - open - 1), open + 1);
    process->parent = (pid_t)fields[PARENT];
    process->group = (pid_t)fields[GROUP];
    process->session = (pid_t)fields[SESSION];
    process->caught = fields[CAUGHT];
    process->ignored = fields[IGNORED] | fields[BLOCKED];
    process->state = state;
    process->cpu_ticks = 0;
    for (int i = FIRST_CPU_TIME; i <= LAST_CPU_TIME; i++)
        process->cpu_ticks += fields[i];
    /* A process whose main thread alone has ended shows as a zombie too. */
    return state != 'Z' || fields[THREADS] > 1;
}

char *proc_read_file(pid_t pid, const char *name)
{
    char *path = xasprintf("/proc/%d/%s", pid, name);
    char *text = file_read(path, PROC_FILE_MAX_BYTES, NULL);

    free(path);
    return text;
}

static bool read_stat(struct proc *process)
{
    char *line = proc_read_file(process->pid, "stat");
    bool alive = line && parse_stat(line, process);

    free(line);
    return alive;
}

static bool proc_is_ours(void)
{
    char own[32] = "";
    int pid;

    return readlink("/proc/self", own, sizeof(own) - 1) > 0 &&
           parse_int(own, 1, INT_MAX, &pid) && pid == getpid();
}

bool proc_read(pid_t pid, struct proc *process)
{
    process->pid = pid;
    return proc_is_ours() && read_stat(process);
}

/* Moves the children of each process found so far to the front. */
static void keep_descendants(struct proc_list *all)
{
    size_t kept = 0;

    for (size_t next = 0; next <= kept; next++) {
        pid_t parent = next == 0 ? getpid() : all->items[next - 1].pid;

        for (size_t i = kept; i < all->count; i++) {
            struct proc process = all->items[i];

            if (process.parent != parent)
                continue;
            all->items[i] = all->items[kept];
            all->items[kept++] = process;
        }
    }
    all->count = kept;
}

bool proc_list_descendants(struct proc_list *found)
{
    DIR *proc = proc_is_ours() ? opendir("/proc") : NULL;
    size_t room = 0;

    *found = (struct proc_list){0};
    if (!proc)
        return false;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        if (found->count == room) {
            room = 2 * room + 64;
            found->items =
                xreallocarray(found->items, room, sizeof(struct proc));
        }

        struct proc *process = &found->items[found->count];
        found->count += parse_int(entry->d_name, 1, INT_MAX, &process->pid) &&
                        read_stat(process);
    }
    closedir(proc);
    keep_descendants(found);
    return true;
}

bool proc_has_handler(const struct proc *process, int signal)
{
    return process->caught >> (signal - 1) & 1;
}

bool proc_takes_default_action(const struct proc *process, int signal)
{
    return !((process->caught | process->ignored) >> (signal - 1) & 1);
}
