/*
 * Warns if this launcher may not open as many descriptors as an attempt needs.
 */
#ifndef RANKRUN_LAUNCHER_COMMON_FILE_LIMIT_H
#define RANKRUN_LAUNCHER_COMMON_FILE_LIMIT_H

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

/* Returns how many descriptors this launcher needs for its own workers. */
int file_limit_for_attempt(const struct plan *plan);

/*
 * Warns of a limit so low that the launcher may not even reach its own
 * coordinator.
 */
void file_limit_check_at_start(const struct node_context *node);

/* This only warns, since not every job uses the store or calls its launcher. */
void file_limit_check(const struct node_context *node,
                      const struct placement *placement);

#endif
