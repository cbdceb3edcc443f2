#include "src/auth/handshake_internal.h"

#include <stdlib.h>
#include <string.h>

#include "src/auth/token.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

const char *const rule_names[RULE_COUNT] = {
    [RULE_NONE] = "none",   [RULE_UID] = "uid", [RULE_MUNGE] = "munge",
    [RULE_TOKEN] = "token", [RULE_KEY] = "key", [RULE_STEP] = "step",
};

void exchange_reply(struct exchange *exchange, enum message_type type,
                    struct handshake body)
{
    message_copy(&exchange->reply,
                 &(struct message){.type = type, .handshake = body});
}

void exchange_end(struct exchange *exchange, enum handshake_step step,
                  const char *reason)
{
    exchange->outcome.step = step;
    error_set(&exchange->outcome.reason, "%s", reason);
}

void exchange_break_off(struct exchange *exchange)
{
    exchange_end(exchange, HANDSHAKE_BROKEN,
                 "what listens there is not rankrun");
}

bool nonce_copy(char nonce[NONCE_SIZE], const char *text)
{
    if (strlen(text) != NONCE_SIZE - 1)
        return false;
    memcpy(nonce, text, NONCE_SIZE);
    return true;
}

/* Only the last part varies in length, so no two statements read the same. */
char *exchange_statement(const struct exchange *exchange, enum signer signer)
{
    return xasprintf("rankrun %s %s %s %s",
                     signer == SIGNED_BY_COORDINATOR ? "coordinator"
                     : exchange->outcome.observer    ? "observer"
                                                     : "member",
                     exchange->caller_nonce, exchange->gate_nonce,
                     exchange->outcome.run);
}

bool exchange_verify_mac(const struct exchange *exchange, enum signer signer,
                         const char *token, const char *mac)
{
    char *statement = exchange_statement(exchange, signer);
    bool is_right = token && token_verify(token, statement, mac);

    free(statement);
    return is_right;
}

enum credential_verdict exchange_verify_credential(struct exchange *exchange,
                                                   enum signer signer,
                                                   const char *credential,
                                                   uid_t *theirs, uid_t *ours)
{
    struct error *reason = &exchange->outcome.reason;
    char *statement = exchange_statement(exchange, signer);
    enum credential_verdict verdict =
        credential_verify(credential, statement, theirs, reason);

    free(statement);
    if (verdict != CREDENTIAL_GOOD || credential_own_uid(ours))
        return verdict;
    error_set(reason, "MUNGE has stopped answering");
    return CREDENTIAL_UNCHECKED;
}

bool exchange_reply_signed(struct exchange *exchange, enum signer signer,
                           struct handshake body, const char *token,
                           bool with_credential)
{
    char *statement = exchange_statement(exchange, signer);
    char *credential = with_credential ? credential_create(statement) : NULL;
    bool is_complete = credential || !with_credential;
    struct token_proof proof;

    if (token) {
        proof = token_prove(token, statement);
        body.mac = proof.text;
    }
    body.credential = credential;
    exchange_reply(exchange,
                   signer == SIGNED_BY_CALLER ? MESSAGE_PROOF : MESSAGE_WELCOME,
                   body);
    free(credential);
    free(statement);
    return is_complete;
}

bool handshake_may_block(const struct exchange *exchange,
                         const struct message *message)
{
    const struct handshake *body = &message->handshake;

    if (message->type == MESSAGE_CHALLENGE)
        return body->munge || text_equal(body->rule, rule_names[RULE_STEP]);
    return (message->type == MESSAGE_PROOF ||
            message->type == MESSAGE_WELCOME) &&
           exchange->uses_munge && body->credential;
}

void exchange_clear(struct exchange *exchange)
{
    message_clear(&exchange->reply);
    free(exchange->outcome.run);
    free(exchange->outcome.node);
}
