/* The C interface for the workers of rankrun(1). See librankrun(3). */
#ifndef RANKRUN_H
#define RANKRUN_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A NUL, which the size does not count, follows the data. */
struct rankrun_value {
    const char *data;
    size_t size;
};

/* When a function has failed, with -1 or NULL, this returns the reason. */
const char *rankrun_error(void);

int rankrun_rank(void);
int rankrun_world_size(void);

/*
 * Every rank must call the next three functions in the same order. Each waits
 * for all ranks. One free() releases a result.
 */
int rankrun_barrier(void);

/* Returns a value for each rank. */
struct rankrun_value *rankrun_all_gather(const void *data, size_t size);

/* Returns the root's value. The other ranks' data is ignored. */
struct rankrun_value *rankrun_broadcast(const void *data, size_t size,
                                        int root);

/* Says that this rank has done a step. Outside rankrun it does nothing. */
void rankrun_progress(void);

#ifdef __cplusplus
}
#endif

#endif
