/* Why a round fails, in the same words from a launcher and the coordinator. */
#ifndef RANKRUN_COLLECTIVE_ERRORS_H
#define RANKRUN_COLLECTIVE_ERRORS_H

#include <stdint.h>

char *collective_mismatch_error(int64_t round, int rank, const char *name,
                                int other_rank, const char *other_name);
char *collective_size_error(void);

#endif
