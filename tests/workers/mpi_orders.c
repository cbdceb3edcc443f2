/*
 * Sums a large buffer over all ranks and prints what it has found. The last
 * rank then does as its argument says, while the others wait for it.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NUMBERS (1 << 20)

static int numbers[NUMBERS];

static int count_cpus(void)
{
    cpu_set_t cpus;

    sched_getaffinity(0, sizeof(cpus), &cpus);
    return CPU_COUNT(&cpus);
}

static void check_sum(int rank, int size)
{
    for (int i = 0; i < NUMBERS; i++)
        numbers[i] = i + rank;
    MPI_Allreduce(MPI_IN_PLACE, numbers, NUMBERS, MPI_INT, MPI_SUM,
                  MPI_COMM_WORLD);
    for (int i = 0; i < NUMBERS; i++)
        if (numbers[i] != i * size + size * (size - 1) / 2)
            abort();
}

/* Returns how many ranks have added 1 to a number in shared memory. */
static int count_neighbours(void)
{
    MPI_Comm host;
    MPI_Win window;
    MPI_Aint size;
    int unit, *shared;

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                        &host);
    MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, host, &shared,
                            &window);
    *shared = 0;
    MPI_Barrier(host);
    MPI_Win_shared_query(window, 0, &size, &unit, &shared);
    __atomic_add_fetch(shared, 1, __ATOMIC_SEQ_CST);
    MPI_Barrier(host);

    int count = *shared;
    MPI_Win_free(&window);
    MPI_Comm_free(&host);
    return count;
}

static void obey(const char *order)
{
    int code;

    if (sscanf(order, "abort:%d", &code) == 1)
        MPI_Abort(MPI_COMM_WORLD, code);
    if (sscanf(order, "exit:%d", &code) == 1)
        exit(code);
}

int main(int argc, char **argv)
{
    int rank, size, cpus = count_cpus();

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    check_sum(rank, size);
    printf("RANK %s is %d of %d, one of %d here%s\n", getenv("RANK"), rank,
           size, count_neighbours(), count_cpus() == cpus ? "" : ", and bound");
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1 && rank == size - 1)
        obey(argv[1]);
    /* Unlike a wait inside MPI, this one takes no CPU time. */
    while (argc > 1)
        pause();
    return MPI_Finalize();
}
