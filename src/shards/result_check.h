/* Checks that a shard has written a file or folder that can be its result. */
#ifndef RANKRUN_SHARDS_RESULT_CHECK_H
#define RANKRUN_SHARDS_RESULT_CHECK_H

#include "src/util/error.h"

/*
 * The name of the command's scratch folder, which lies beside the staging path.
 */
#define SCRATCH_FOLDER "scratch"

/*
 * Call this before the staging path is moved into the folder. This call blocks.
 */
int result_check(const char *staging, const char *folder, struct error *error);

#endif
