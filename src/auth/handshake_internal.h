/* What the coordinator's side of the handshake shares with the caller's. */
#ifndef RANKRUN_AUTH_HANDSHAKE_INTERNAL_H
#define RANKRUN_AUTH_HANDSHAKE_INTERNAL_H

#include "src/auth/handshake.h"

extern const char *const rule_names[RULE_COUNT];

enum signer {
    SIGNED_BY_CALLER,
    SIGNED_BY_COORDINATOR
};

void exchange_reply(struct exchange *exchange, enum message_type type,
                    struct handshake body);
void exchange_end(struct exchange *exchange, enum handshake_step step,
                  const char *reason);

/* Ends it, because the peer does not follow the protocol. */
void exchange_break_off(struct exchange *exchange);

/* Fails if the text is no nonce. */
bool nonce_copy(char nonce[NONCE_SIZE], const char *text);

/* What that side signs, with its token or by MUNGE. */
char *exchange_statement(const struct exchange *exchange, enum signer signer);

/* Whether the mac shows that the signer has the token. Both may be NULL. */
bool exchange_verify_mac(const struct exchange *exchange, enum signer signer,
                         const char *token, const char *mac);

/* Gives the signer's uid and ours, or else sets the outcome's reason. */
enum credential_verdict exchange_verify_credential(struct exchange *exchange,
                                                   enum signer signer,
                                                   const char *credential,
                                                   uid_t *theirs, uid_t *ours);

/*
 * Replies with a proof or a welcome. token may be NULL. Returns false if a
 * credential was wanted, and the reply has none because munged is away.
 */
bool exchange_reply_signed(struct exchange *exchange, enum signer signer,
                           struct handshake body, const char *token,
                           bool with_credential);

#endif
