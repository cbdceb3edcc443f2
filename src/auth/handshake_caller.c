/* The caller's side of the handshake: which coordinators it accepts. */
#include "src/auth/handshake_internal.h"
#include "src/auth/key_file.h"
#include "src/util/random.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

void handshake_begin(struct handshake_state *state,
                     const struct auth_client *client)
{
    state->result.run = xstrdup(client->run);
    state->result.observer = client->observer;
    random_hex(state->caller_nonce, NONCE_SIZE);
    handshake_reply(state, MESSAGE_HELLO,
                    (struct handshake){.version = PROTOCOL_VERSION,
                                       .run = client->run,
                                       .nonce = state->caller_nonce,
                                       .step = client->step,
                                       .task = client->task,
                                       .observer = client->observer});
}

/*
 * Returns the secret to sign with, or NULL. A token and a key can prove each
 * other, if their texts are the same.
 */
static const char *token_for(const struct auth_client *client,
                             const struct auth_result *result)
{
    if (result->method == AUTH_STEP)
        return client->step_secret;
    if (result->method != AUTH_TOKEN && result->method != AUTH_KEY)
        return NULL;
    if (client->token)
        return client->token;
    /*
     * A launcher with --no-auth does not use its key with another launcher.
     * After a failover it could become the coordinator, and would then admit
     * anyone to a run that was closed.
     */
    return client->accepts_any_method && !result->daemon ? NULL : client->key;
}

static const char *step_method_objection(const struct auth_client *client)
{
    if (!client->step)
        return "that run is in a Slurm step that has no token and no MUNGE, "
               "so it admits only that step's tasks; " STEP_ADVICE;
    /* Another user could hold the port, and only claim to have no MUNGE. */
    if (!client->needs_step_secret && credential_is_available())
        return "MUNGE answers on this node, but not on the coordinator's; if "
               "that is a container, mount /run/munge there, or "
               "else " STEP_ADVICE;
    return NULL;
}

/* Returns why a member must not accept the coordinator's method, or NULL. */
static const char *method_objection(const struct auth_client *client,
                                    const struct auth_result *result)
{
    if (result->method == AUTH_TOKEN || result->method == AUTH_KEY)
        return NULL;
    if (client->token)
        return "it has no token, and this node has; use the same on every node";
    if (client->accepts_any_method)
        return NULL;
    switch (result->method) {
    case AUTH_MUNGE:
        return result->daemon || client->uses_munge
                   ? NULL
                   : "that run is in a Slurm step, which uses no key, and this "
                     "launcher is outside Slurm; " STEP_ADVICE;
    case AUTH_STEP:
        return step_method_objection(client);
    case AUTH_UID:
        return "that port serves a one-node run; give every node the same "
               "--nnodes, and each run a port of its own";
    default:
        return result->daemon
                   ? "that rendezvousd admits anyone; give it and every node "
                     "the same " TOKEN_VARIABLE
                     ", or give --no-auth on every node"
                   : "it has --no-auth, so it could be anyone's; give "
                     "--no-auth on every node, or on none";
    }
}

static void answer_challenge(struct handshake_state *state,
                             const struct auth_client *client,
                             const struct handshake *challenge)
{
    struct auth_result *result = &state->result;

    for (enum auth_method method = 0; method < AUTH_COUNT; method++)
        if (streq(challenge->method, method_names[method]))
            result->method = method;
    result->daemon = challenge->daemon;
    result->served = challenge->served;
    state->uses_munge =
        challenge->munge &&
        (result->method != AUTH_KEY || client->uses_munge || client->observer);

    const char *objection =
        client->observer ? NULL : method_objection(client, result);
    if (!nonce_copy(state->coordinator_nonce, challenge->nonce))
        handshake_protocol_error(state);
    else if (result->daemon && client->no_daemon)
        handshake_end(state, HANDSHAKE_OTHER_RUN,
                      "a rendezvousd holds that port");
    else if (objection)
        handshake_end(state, HANDSHAKE_REFUSED, objection);
    else if (!handshake_reply_signed(
                 state, SIGNED_BY_CALLER,
                 (struct handshake){.by_key = !client->token},
                 token_for(client, result), state->uses_munge))
        state->uses_munge = false;
}

/*
 * A coordinator in a launcher must have our own uid. A daemon may run under any
 * uid, so its credential shows only that it is on a host of this cluster.
 */
static void check_credential(struct handshake_state *state,
                             const char *credential)
{
    struct auth_result *result = &state->result;
    enum credential_check check = CREDENTIAL_BAD;
    uid_t theirs = NO_UID, ours = NO_UID;

    result->method = AUTH_MUNGE;
    if (credential && state->uses_munge)
        check = handshake_verify_credential(state, SIGNED_BY_COORDINATOR,
                                            credential, &theirs, &ours);
    if (check == CREDENTIAL_UNCHECKED)
        result->step = HANDSHAKE_BROKEN;
    else if (check == CREDENTIAL_BAD || (!result->daemon && theirs != ours))
        handshake_end(state, HANDSHAKE_OTHER_RUN,
                      result->daemon
                          ? "it could not prove that it has our MUNGE key"
                          : "it could not prove that it is of our uid");
}

static void handle_welcome(struct handshake_state *state,
                           const struct auth_client *client,
                           const struct handshake *welcome)
{
    struct auth_result *result = &state->result;
    enum auth_method method = result->method;

    result->step = HANDSHAKE_DONE;
    result->node = xstrdup(welcome->node);
    if (client->observer ||
        handshake_verify_mac(state, SIGNED_BY_COORDINATOR,
                             token_for(client, result), welcome->mac))
        return;
    if (client->token)
        handshake_end(state, HANDSHAKE_REFUSED,
                      "it could not prove that it holds the token");
    else if (method == AUTH_MUNGE || (method == AUTH_KEY && state->uses_munge))
        check_credential(state, welcome->credential);
    else if (method == AUTH_TOKEN || method == AUTH_KEY)
        handshake_end(state, HANDSHAKE_REFUSED,
                      "it could not prove that it holds this node's key");
    else if (method == AUTH_STEP && client->needs_step_secret)
        handshake_end(state, HANDSHAKE_OTHER_RUN,
                      "it could not prove that it is of this run");
}

/*
 * A coordinator refuses a hello permanently only if its protocol version
 * differs. Its reason names its own release, and the user needs ours too.
 */
static void handle_refusal(struct handshake_state *state,
                           const struct refusal *refusal, bool challenged)
{
    struct error reason;

    if (refusal->permanent && !challenged)
        error_set(&reason,
                  "%.400s (this is release " PACKAGE_VERSION
                  ", with protocol version %d)",
                  refusal->reason, PROTOCOL_VERSION);
    else
        error_set(&reason, "%s", refusal->reason);
    handshake_end(state,
                  refusal->permanent ? HANDSHAKE_REFUSED : HANDSHAKE_OTHER_RUN,
                  reason.text);
}

void handshake_answer_coordinator(struct handshake_state *state,
                                  const struct auth_client *client,
                                  const struct message *message)
{
    bool challenged = *state->coordinator_nonce;

    if (message->type == MESSAGE_REFUSE)
        handle_refusal(state, &message->refusal, challenged);
    else if (message->type == MESSAGE_NOTICE)
        handshake_end(state, HANDSHAKE_BROKEN, message->notice.text);
    else if (message->type == MESSAGE_CHALLENGE && !challenged)
        answer_challenge(state, client, &message->handshake);
    else if (message->type == MESSAGE_WELCOME && challenged)
        handle_welcome(state, client, &message->handshake);
    else
        handshake_protocol_error(state);
}
