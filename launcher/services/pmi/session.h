/* Answers one rank's PMI-1 requests. */
#ifndef RANKRUN_LAUNCHER_PMI_SESSION_H
#define RANKRUN_LAUNCHER_PMI_SESSION_H

#include "launcher/services/pmi/keys.h"
#include "src/collective/chunks.h"

struct event_base;
struct pmi_session;

/* What a launcher's sessions share. */
struct pmi_job {
    char name[64];
    int world_size;
    struct pmi_key *keys;
    bool has_request; /* a rank has sent a request */
};

/* The event loop calls these. They may not destroy the session. */
struct pmi_handlers {
    /*
     * Takes over the keys that were put since the last barrier, in the form of
     * pmi_keys_pack.
     */
    void (*barrier)(struct bytes puts, void *arg);
    void (*abort)(int code, void *arg);
    void (*closed)(void *arg);
    void *arg;
};

/* Takes over the socket. */
struct pmi_session *pmi_session_create(struct event_base *base, int fd,
                                       int rank, struct pmi_job *job,
                                       struct pmi_handlers handlers);

/* Accepts NULL. */
void pmi_session_destroy(struct pmi_session *session);

void pmi_session_end_barrier(struct pmi_session *session);

enum pmi_stage {
    PMI_UNUSED,
    PMI_INITIALIZED,
    PMI_FINALIZED,
};

/* Accepts NULL. */
enum pmi_stage pmi_session_stage(const struct pmi_session *session);

#endif
