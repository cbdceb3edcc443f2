#include "src/auth/handshake_internal.h"

#include <stdlib.h>
#include <string.h>

#include "src/auth/token.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

const char *const method_names[AUTH_COUNT] = {
    [AUTH_NONE] = "none",   [AUTH_UID] = "uid", [AUTH_MUNGE] = "munge",
    [AUTH_TOKEN] = "token", [AUTH_KEY] = "key", [AUTH_STEP] = "step",
};

void handshake_reply(struct handshake_state *state, enum message_type type,
                     struct handshake body)
{
    message_copy(&state->reply,
                 &(struct message){.type = type, .handshake = body});
}

void handshake_end(struct handshake_state *state, enum handshake_step step,
                   const char *reason)
{
    state->result.step = step;
    error_set(&state->result.reason, "%s", reason);
}

void handshake_protocol_error(struct handshake_state *state)
{
    handshake_end(state, HANDSHAKE_BROKEN, "what listens there is not rankrun");
}

bool nonce_copy(char nonce[NONCE_SIZE], const char *text)
{
    if (strlen(text) != NONCE_SIZE - 1)
        return false;
    memcpy(nonce, text, NONCE_SIZE);
    return true;
}

/*
 * The nonces have a fixed length and only the run's id is free text, so two
 * different handshakes never give the same statement.
 */
char *handshake_statement(const struct handshake_state *state,
                          enum signer signer)
{
    return xasprintf("rankrun %s %s %s %s",
                     signer == SIGNED_BY_COORDINATOR ? "coordinator"
                     : state->result.observer        ? "observer"
                                                     : "member",
                     state->caller_nonce, state->coordinator_nonce,
                     state->result.run);
}

bool handshake_verify_mac(const struct handshake_state *state,
                          enum signer signer, const char *token,
                          const char *mac)
{
    char *statement = handshake_statement(state, signer);
    bool is_right = token && token_verify(token, statement, mac);

    free(statement);
    return is_right;
}

enum credential_check handshake_verify_credential(struct handshake_state *state,
                                                  enum signer signer,
                                                  const char *credential,
                                                  uid_t *theirs, uid_t *ours)
{
    struct error *reason = &state->result.reason;
    char *statement = handshake_statement(state, signer);
    enum credential_check check =
        credential_verify(credential, statement, theirs, reason);

    free(statement);
    if (check != CREDENTIAL_GOOD || credential_own_uid(ours))
        return check;
    error_set(reason, "MUNGE has stopped answering");
    return CREDENTIAL_UNCHECKED;
}

bool handshake_reply_signed(struct handshake_state *state, enum signer signer,
                            struct handshake body, const char *token,
                            bool with_credential)
{
    char *statement = handshake_statement(state, signer);
    char *credential = with_credential ? credential_create(statement) : NULL;
    bool is_complete = credential || !with_credential;
    struct token_proof proof;

    if (token) {
        proof = token_prove(token, statement);
        body.mac = proof.text;
    }
    body.credential = credential;
    handshake_reply(
        state, signer == SIGNED_BY_CALLER ? MESSAGE_PROOF : MESSAGE_WELCOME,
        body);
    free(credential);
    free(statement);
    return is_complete;
}

bool handshake_may_block(const struct handshake_state *state,
                         const struct message *message)
{
    const struct handshake *body = &message->handshake;

    if (message->type == MESSAGE_CHALLENGE)
        return body->munge || streq(body->method, method_names[AUTH_STEP]);
    return (message->type == MESSAGE_PROOF ||
            message->type == MESSAGE_WELCOME) &&
           state->uses_munge && body->credential;
}

void handshake_clear(struct handshake_state *state)
{
    message_clear(&state->reply);
    free(state->result.run);
    free(state->result.node);
}
