/*
 * The worker of the chaos test. It appends what it sees to the file "events",
 * and waits for a signal. SIGUSR1 makes it finish its work.
 *
 * Each rank of each attempt locks its own byte of the file "ranks", until the
 * worker and its child are both dead. So the kernel can tell a new worker
 * whether another attempt still has a process on any node.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BYTES_PER_ATTEMPT 1000
#define SAVE_STEP_USECS 60000

static int events;

static int number_in(const char *variable)
{
    return atoi(getenv(variable));
}

/* A length of 0 reaches to the end of the file. */
static void report_holder(int ranks, off_t start, off_t length)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};

    if (fcntl(ranks, F_OFD_GETLK, &lock) < 0)
        err(1, "cannot test a lock");
    if (lock.l_type != F_UNLCK)
        dprintf(events, "overlap %s %d %d\n", getenv("CHAOS_LAUNCHER"),
                number_in("TORCHELASTIC_RESTART_COUNT"),
                (int)(lock.l_start / BYTES_PER_ATTEMPT - 1));
}

/* We lock before we look, so one of two workers always sees the other. */
static void lock_rank(int attempt, int rank)
{
    int ranks = open("ranks", O_RDWR | O_CREAT, 0644);
    off_t first = (off_t)(attempt + 1) * BYTES_PER_ATTEMPT;
    struct flock own = {.l_type = F_RDLCK, .l_start = first + rank, .l_len = 1};

    if (fcntl(ranks, F_OFD_SETLK, &own) < 0)
        err(1, "cannot lock rank %d", rank);
    report_holder(ranks, 0, first);
    report_holder(ranks, first + BYTES_PER_ATTEMPT, 0);
}

int main(void)
{
    int attempt = number_in("TORCHELASTIC_RESTART_COUNT");
    int rank = number_in("RANK");
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    events = open("events", O_WRONLY | O_APPEND);
    lock_rank(attempt, rank);
    /* As under a wrapper script, killing the worker alone is not enough. */
    pid_t child = fork();
    if (child < 0)
        err(1, "cannot start a child");
    while (child == 0)
        pause();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    dprintf(events, "start %s %d %d %d %d %d %d %s:%s\n",
            getenv("CHAOS_LAUNCHER"), getpid(), attempt, rank,
            number_in("GROUP_RANK"), number_in("LOCAL_RANK"),
            number_in("WORLD_SIZE"), getenv("MASTER_ADDR"),
            getenv("MASTER_PORT"));
    if (sigwaitinfo(&signals, NULL) == SIGUSR1)
        return kill(child, SIGKILL);
    /* Ranks take different times to save, which an early restart runs into. */
    usleep((attempt + rank) % 5 * SAVE_STEP_USECS);
    return 128 + SIGTERM;
}
