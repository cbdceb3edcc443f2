/* Reads live processes, and above all our own descendants, from /proc. */
#ifndef RANKRUN_UTIL_PROC_H
#define RANKRUN_UTIL_PROC_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct proc {
    pid_t pid, parent, group, session;
    unsigned long caught;    /* bit n - 1 is set if signal n has a handler */
    unsigned long ignored;   /* likewise, if it is ignored or blocked */
    unsigned long cpu_ticks; /* including the children that it has reaped */
    char state;              /* as ps shows it: R, S, D, T and so on */
    char name[16];
};

struct proc_list {
    struct proc *items; /* the caller frees it */
    size_t count;
};

/* Fails where /proc is missing, or belongs to another PID namespace. */
bool proc_list_descendants(struct proc_list *found);

/* Reads any live process. This also fails where the function above does. */
bool proc_read(pid_t pid, struct proc *process);

bool proc_has_handler(const struct proc *process, int signal);

/* Tells whether the process neither handles, ignores nor blocks the signal. */
bool proc_takes_default_action(const struct proc *process, int signal);

/* Returns the text of /proc/PID/NAME, or NULL. */
char *proc_read_file(pid_t pid, const char *name);

#endif
