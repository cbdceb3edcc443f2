/*
 * The keeper is the workers' parent during one attempt. It is a forked process
 * that adopts their orphans, and outlives the launcher just long enough to kill
 * them all. It also receives each signal that is sent to the whole process
 * tree, as Slurm's are, and so knows which signals the workers already have.
 *
 * The preloader and srun each run under a keeper too, as its only worker.
 */
#ifndef RANKRUN_LAUNCHER_KEEPER_KEEPER_H
#define RANKRUN_LAUNCHER_KEEPER_KEEPER_H

#include <stdint.h>

#include "launcher/common/spawn.h"

/* The name lacks "rankrun", so that pkill rankrun spares the keeper. */
#define KEEPER_NAME "rr-keeper"

enum keeper_command_kind {
    KEEPER_FORWARD, /* signal each worker, but not its children */
    KEEPER_PAUSE,
    KEEPER_RESUME,
    KEEPER_STOP, /* signal each worker's group; KILL after grace_ms */
    KEEPER_KILL,
    KEEPER_LEASE,   /* KILL unless it is renewed within lease_ms */
    KEEPER_RELEASE, /* leave what still runs alone, and exit */
};

struct keeper_command {
    enum keeper_command_kind kind;
    int signal;
    /*
     * How long to wait for the same signal from outside. If it comes, the
     * workers have it already, and the keeper does not send it again.
     */
    int window_ms;
    int lease_ms;
};

enum keeper_event_kind {
    KEEPER_READY, /* only keeper_accept reads this one */
    KEEPER_STARTED,
    KEEPER_CANNOT_START, /* with start_error; KEEPER_EXITED follows */
    KEEPER_EXITED,       /* with wait_status */
    KEEPER_STUCK,        /* it survived KILL; worker may be -1 */
    KEEPER_DONE,         /* the last event, unless the keeper is killed */
};

struct keeper_event {
    enum keeper_event_kind kind;
    int worker;
    pid_t pid;
    int wait_status;
    int start_error; /* an errno */
    bool after_stop;
    bool killed; /* by the keeper */
    int64_t at_ms;
    char name[16];
};

struct keeper_job {
    struct spawn *workers;
    int count;
    int64_t grace_ms;
    const char *temporary_folder; /* to remove if the launcher dies; or NULL */
    char *const *argv;            /* the launcher's own, to overwrite */
    bool term_before_kill;        /* if the launcher dies */
};

/*
 * Forks a keeper, which starts the job's workers. Returns a socket that carries
 * commands and events, or -1 and errno.
 */
int keeper_start(const struct keeper_job *job, pid_t *pid);

/* Sends a command, and never waits. */
void keeper_send(int socket, struct keeper_command command);

enum keeper_read_result {
    KEEPER_READ_EVENT,
    KEEPER_READ_NOTHING, /* try again when the socket is readable */
    KEEPER_READ_CLOSED,  /* the keeper has exited, and no event is left */
};

/* Reads the keeper's next event, and never waits. */
enum keeper_read_result keeper_read(int socket, struct keeper_event *event);

/*
 * The main function of "KEEPER_NAME SOCKET GATE PID...". A preloader's child
 * executes that command once it has forked the workers. GATE is a pipe, on
 * which the workers wait until the launcher has called keeper_accept.
 */
int keeper_adopt(int argc, char **argv);

/*
 * Lets the workers of keeper_adopt start. Call it when the socket is readable.
 * If it fails, no worker has started.
 */
bool keeper_accept(int socket, const struct keeper_job *job);

/*
 * Runs the keeper's loop. The pid of a worker that could not be forked is minus
 * the errno.
 */
__attribute__((noreturn)) void keeper_supervise(const struct keeper_job *job,
                                                int socket, const pid_t *pids);

#endif
