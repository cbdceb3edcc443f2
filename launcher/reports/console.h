/*
 * The lines that say how the run begins, restarts and ends. Every launcher
 * follows the run, but only those with PRINTS_ALL print. A cause is printed
 * once, as early as it matters, and again only if a better one is found.
 */
#ifndef RANKRUN_LAUNCHER_REPORTS_CONSOLE_H
#define RANKRUN_LAUNCHER_REPORTS_CONSOLE_H

#include "launcher/common/node_context.h"
#include "src/timeline/time_split.h"

/* At first, set node and leave the other fields zero. */
struct console_state {
    const struct node_context *node;
    char *printed_cause;     /* of this attempt, or NULL */
    bool has_printed_health; /* together with that cause */
    int world_size;          /* in the last line about a start */
};

/* Prints the plan's warnings and forgets them. Later ones are not collected. */
void console_print_warnings(struct plan *plan);

/*
 * Ends the collection of warnings. Those that are too many to go into the join
 * are printed.
 */
void console_limit_warnings(struct plan *plan);

void console_print_notice(struct notice notice);

/* before is the run's previous state, which is zero at first. */
void console_follow_run(struct console_state *console,
                        const struct run_state *before,
                        const struct run_state *run, enum auth_method method);

void console_print_stall(const struct run_state *run,
                         const struct stall_event *event);

void console_print_verdict(struct console_state *console,
                           const struct run_state *verdict,
                           const struct time_split *split);

#endif
