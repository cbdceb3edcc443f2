/* Whether what a shard has made would be a whole result. It blocks. */
#ifndef RANKRUN_SHARDS_RESULT_CHECK_H
#define RANKRUN_SHARDS_RESULT_CHECK_H

#include "src/util/error.h"

/* The name of the command's scratch folder, which lies beside its draft. */
#define SCRATCH_FOLDER "scratch"

/* The draft is about to move into the folder. */
int result_check(const char *staging_path, const char *folder,
                 struct error *error);

#endif
