/* What the coordinator's side of the handshake shares with the caller's. */
#ifndef RANKRUN_AUTH_HANDSHAKE_INTERNAL_H
#define RANKRUN_AUTH_HANDSHAKE_INTERNAL_H

#include "src/auth/handshake.h"

extern const char *const method_names[AUTH_COUNT];

enum signer {
    SIGNED_BY_CALLER,
    SIGNED_BY_COORDINATOR
};

void handshake_reply(struct handshake_state *state, enum message_type type,
                     struct handshake body);
void handshake_end(struct handshake_state *state, enum handshake_step step,
                   const char *reason);

/* Ends the handshake, because the peer does not follow the protocol. */
void handshake_protocol_error(struct handshake_state *state);

/* Fails if the text does not have the length of a nonce. */
bool nonce_copy(char nonce[NONCE_SIZE], const char *text);

/* Returns the text that this side signs, with its token or through MUNGE. */
char *handshake_statement(const struct handshake_state *state,
                          enum signer signer);

/* Whether the mac proves that the signer has the token. Either may be NULL. */
bool handshake_verify_mac(const struct handshake_state *state,
                          enum signer signer, const char *token,
                          const char *mac);

/* Gives the signer's uid and ours, or else sets state->result.reason. */
enum credential_check handshake_verify_credential(struct handshake_state *state,
                                                  enum signer signer,
                                                  const char *credential,
                                                  uid_t *theirs, uid_t *ours);

/*
 * Replies with a proof or a welcome. token may be NULL. Returns false if a
 * credential was wanted, but munged did not answer.
 */
bool handshake_reply_signed(struct handshake_state *state, enum signer signer,
                            struct handshake body, const char *token,
                            bool with_credential);

#endif
