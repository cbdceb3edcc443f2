/* Prints what librankrun gives this rank. */
#include <rankrun.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int fail(void)
{
    fprintf(stderr, "error: %s\n", rankrun_error());
    return EXIT_FAILURE;
}

int main(void)
{
    static const char letters[] = "a\0bcdefgh";
    int rank = rankrun_rank(), world_size = rankrun_world_size();

    rankrun_progress();
    if (rank < 0 || rankrun_barrier() < 0)
        return fail();

    if (rankrun_all_gather(letters, SIZE_MAX) ||
        !strstr(rankrun_error(), "limit"))
        return fail();

    struct rankrun_value *all = rankrun_all_gather(letters, rank);
    struct rankrun_value *last =
        rankrun_broadcast(letters + rank, 2, world_size - 1);
    if (!all || !last)
        return fail();
    printf("rank %d:", rank);
    for (int i = 0; i < world_size; i++) {
        printf(" [");
        fwrite(all[i].data, 1, all[i].size, stdout);
        printf("]");
    }
    printf(" %s\n", last->data);
    free(all);
    free(last);
    return EXIT_SUCCESS;
}
