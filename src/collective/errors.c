#include "src/collective/errors.h"

#include "src/util/xalloc.h"
#include "src/wire/collective_message.h"

char *collective_mismatch_error(int64_t round, int rank, const char *name,
                                int other_rank, const char *other_name)
{
    return xasprintf("the ranks disagree on call %lld: rank %d called %.64s, "
                     "but rank %d called %.64s",
                     (long long)round + 1, rank, name, other_rank, other_name);
}

char *collective_size_error(void)
{
    return xasprintf("the ranks' values together are past the limit of %d MiB",
                     COLLECTIVE_MAX_BYTES >> 20);
}
