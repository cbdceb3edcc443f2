/*
 * Has the kernel kill a process group when this process dies. If the launcher
 * and the keeper are both killed, nobody is left to end the workers' children:
 * PR_SET_PDEATHSIG reaches only the workers themselves.
 *
 * The guard is a pipe, of which we hold both ends. Each end is set to send
 * SIGKILL to the group in place of SIGIO. As we die the kernel closes one end,
 * and that is an event on the other. It needs no privilege, and nothing from
 * the group. The kernel refers to the group itself and not to its number, so a
 * later group with the same number is safe.
 */
#ifndef RANKRUN_LAUNCHER_KEEPER_GROUP_GUARD_H
#define RANKRUN_LAUNCHER_KEEPER_GROUP_GUARD_H

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed struct guards nothing. */
struct group_guard {
    bool armed;
    int ends[2];
};

/*
 * The leader need not have made its group yet. Where descriptors are short,
 * the group goes unguarded.
 */
void group_guard_arm(struct group_guard *guard, pid_t leader);

/* Lets the group outlive us. */
void group_guard_disarm(struct group_guard *guard);

#endif
