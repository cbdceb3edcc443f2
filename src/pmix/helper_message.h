/*
 * The messages between rankrun-pmix and the launchers of its host. The helper
 * sends each of its messages to all of them, and they pick out their own ranks.
 *
 * The launcher with the host's lowest rank starts the helper. It gives its own
 * version as the one argument, and a listening Unix socket as stdin. The helper
 * exits when every launcher has closed its connection to that socket.
 */
#ifndef RANKRUN_PMIX_HELPER_MESSAGE_H
#define RANKRUN_PMIX_HELPER_MESSAGE_H

#include "src/collective/chunks.h"

#define PMIX_HELPER "rankrun-pmix"

/* How long the helper waits for libpmix to clean up, before it exits anyway. */
#define HELPER_CLEANUP_TIMEOUT_SECS 2

struct evbuffer;

enum helper_message_kind {
    /* These come from the launcher that has started the helper. */
    HELPER_JOB,          /* the body has the strings of enum helper_job_field */
    HELPER_FENCE_RESULT, /* the bodies of all hosts' HELPER_FENCE, joined */

    /* These come from the helper. */
    HELPER_VARIABLES, /* the body has NAME=value strings, for every worker */
    HELPER_CONNECTED, /* the rank has called PMIx_Init */
    HELPER_FINALIZED, /* the rank has called PMIx_Finalize */
    HELPER_ABORT,     /* the rank has called PMIx_Abort with the code */
    HELPER_FENCE,     /* all ranks of the host wait, and bring the body */
};

/* Each string in a body ends with a NUL. */
enum helper_job_field {
    JOB_NAMESPACE,
    JOB_WORLD_SIZE,
    JOB_OWN_HOST,  /* as in node2 */
    JOB_OWN_RANKS, /* as in 2,3 */
    JOB_ALL_HOSTS, /* as in node1,node2 */
    JOB_ALL_RANKS, /* as in 0,1;2,3 */
    JOB_FIELD_COUNT,
};

struct helper_message {
    enum helper_message_kind kind;
    int rank;
    int code;
    struct bytes body;
};

void helper_message_add(struct evbuffer *output,
                        const struct helper_message *message);

/*
 * Returns false unless a whole message has arrived. The caller clears the body.
 */
bool helper_message_take(struct evbuffer *input,
                         struct helper_message *message);

#endif
