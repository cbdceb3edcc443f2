/*
 * Ties --shard-dir to the command that makes its results, so that another
 * command's results are not mistaken for finished shards. The command is the
 * script and its arguments. The launcher's flags do not count, since a run may
 * be resumed on other nodes and with other limits.
 */
#ifndef RANKRUN_SHARDS_COMMAND_RECORD_H
#define RANKRUN_SHARDS_COMMAND_RECORD_H

#include "src/config/plan.h"

/*
 * Records the plan's command in its --shard-dir, or refuses a folder that
 * belongs to another command. The folder counts as in use until we exit. This
 * call blocks.
 */
int command_record_check(const struct plan *plan, bool has_results,
                         struct error *error);

#endif
