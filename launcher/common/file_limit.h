/* Whether this launcher may open as many descriptors as an attempt needs. */
#ifndef RANKRUN_LAUNCHER_COMMON_FILE_LIMIT_H
#define RANKRUN_LAUNCHER_COMMON_FILE_LIMIT_H

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

/* What its own workers can take. */
int file_limit_for_attempt(const struct plan *plan);

/* Under such a limit the launcher may not even reach its own coordinator. */
void file_limit_check_at_start(const struct node_context *node);

/* It only warns, since not every job uses the store or calls its launcher. */
void file_limit_check(const struct node_context *node,
                      const struct placement *placement);

#endif
