/*
 * The keeper is the workers' parent during one attempt: a forked process that
 * adopts their orphans and outlives the launcher just long enough to kill them
 * all. It also sees each signal that is sent to the whole tree, as Slurm's are,
 * and so knows which ones the workers already have.
 */
#ifndef RANKRUN_LAUNCHER_KEEPER_KEEPER_H
#define RANKRUN_LAUNCHER_KEEPER_KEEPER_H

#include <stdint.h>

#include "launcher/common/spawn.h"

/* Without "rankrun" in it, so that pkill spares the one who cleans up. */
#define KEEPER_NAME "rr-keeper"

enum keeper_command_kind {
    KEEPER_FORWARD, /* a signal, to each worker alone */
    KEEPER_PAUSE,
    KEEPER_RESUME,
    KEEPER_STOP, /* a signal to each worker's group; KILL after the grace */
    KEEPER_KILL,
    KEEPER_LEASE,   /* KILL unless another comes within the window */
    KEEPER_RELEASE, /* leave what still runs alone, and exit */
};

struct keeper_command {
    enum keeper_command_kind kind;
    int signal;
    int window_ms; /* how long to watch for the same signal from outside */
};

enum keeper_event_kind {
    KEEPER_READY, /* for keeper_accept */
    KEEPER_STARTED,
    KEEPER_CANNOT_START, /* value is the errno; KEEPER_EXITED follows */
    KEEPER_EXITED,       /* value is the wait status */
    KEEPER_STUCK,        /* it survived KILL; worker may be -1 */
    KEEPER_DONE,         /* after a stop; the keeper's last word */
};

struct keeper_event {
    enum keeper_event_kind kind;
    int worker;
    pid_t pid;
    int value;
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
    bool term_before_kill; /* if the launcher dies, TERM comes before KILL */
};

/* Returns a socket that carries the two structs above, or -1 and errno. */
int keeper_start(const struct keeper_job *job, pid_t *pid);

/* Never waits. */
void keeper_send(int socket, struct keeper_command command);

enum keeper_read_result {
    KEEPER_READ_EVENT,
    KEEPER_READ_NOTHING, /* try again when the socket is readable */
    KEEPER_READ_CLOSED,  /* the keeper has exited, and no event is left */
};

/* Reads the keeper's next event, and never waits. */
enum keeper_read_result keeper_read(int socket, struct keeper_event *event);

/*
 * The main function of "KEEPER_NAME SOCKET GATE PID...", as which a preloader's
 * child runs this program once it has forked the workers. They wait at the
 * gate, a pipe, until keeper_accept is called at the socket's other end.
 */
int keeper_adopt(int argc, char **argv);

/* Call when the socket is readable. If it fails, no worker has started. */
bool keeper_accept(int socket, const struct keeper_job *job);

/* The keeper's work. For a worker that never began, the pid is minus errno. */
__attribute__((noreturn)) void keeper_supervise(const struct keeper_job *job,
                                                int socket, const pid_t *pids);

#endif
