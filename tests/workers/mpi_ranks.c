/* Gathers the ranks' squares. With a code as argument, the last rank aborts. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_RANKS 64

int main(int argc, char **argv)
{
    int rank, size, neighbours, squares[MOST_RANKS];
    char line[8 * MOST_RANKS], *end = line;
    MPI_Comm node;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1 && rank == size - 1)
        MPI_Abort(MPI_COMM_WORLD, (int)strtol(argv[1], NULL, 10));
    MPI_Allgather(&(int){rank * rank}, 1, MPI_INT, squares, 1, MPI_INT,
                  MPI_COMM_WORLD);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                        &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    end += sprintf(end, "RANK %s is %d, one of %d here:", getenv("RANK"), rank,
                   neighbours);
    for (int i = 0; i < size; i++)
        end += sprintf(end, " %d", squares[i]);
    sprintf(end, "\n");
    fputs(line, stdout);
    fflush(stdout);
    return MPI_Finalize();
}
