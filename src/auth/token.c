#include "src/auth/token.h"

#include <errno.h>
#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define TOKEN_MAX_BYTES 4096

/*
 * Strips white space and a byte-order mark, since editors and echo add them,
 * and they may differ from node to node.
 */
static char *trimmed_token(char *text)
{
    char *token = xstrdup(str_trim((char *)str_skip_bom(text)));

    free(text);
    return token;
}

int token_read_file(const char *path, const char *kind, char **token,
                    struct error *error)
{
    struct stat status;
    size_t length;

    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (status.st_mode & (S_IRWXG | S_IRWXO)))
        return error_set(error,
                         "others have access to the %s file %s; run chmod "
                         "600 on it",
                         kind, path);

    char *text = file_read(path, TOKEN_MAX_BYTES, &length);
    if (!text && errno == EFBIG)
        return error_set(error,
                         "the %s file %s is larger than %d bytes, the "
                         "limit for a token",
                         kind, path, TOKEN_MAX_BYTES);
    if (!text)
        return error_set(error, "cannot read the %s file %s: %m", kind, path);

    bool is_text = strlen(text) == length;
    *token = trimmed_token(text);
    if (is_text && **token)
        return 0;
    free(*token);
    *token = NULL;
    return error_set(error,
                     "the %s file %s is %s; write a line of plain text into "
                     "it, such as the output of openssl rand -hex 32",
                     kind, path, is_text ? "empty" : "binary or UTF-16");
}

int token_load(const char *path, char **token, struct error *error)
{
    const char *value = getenv(TOKEN_VARIABLE);

    *token = NULL;
    if (path && token_read_file(path, "token", token, error) < 0)
        return error_set(error, "--token-file: %s", error->text);
    if (path)
        return 0;
    if (value && value[strspn(value, " \t\r\n")])
        *token = trimmed_token(xstrdup(value));
    return 0;
}

struct token_proof token_prove(const char *token, const char *statement)
{
    struct hmac_sha256_ctx context;
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct token_proof proof = {""};

    hmac_sha256_set_key(&context, strlen(token), (const uint8_t *)token);
    hmac_sha256_update(&context, strlen(statement), (const uint8_t *)statement);
    hmac_sha256_digest(&context, sizeof(digest), digest);
    base16_encode_update(proof.text, sizeof(digest), digest);
    return proof;
}

bool token_verify(const char *token, const char *statement, const char *proof)
{
    struct token_proof expected = token_prove(token, statement);

    return proof && strlen(proof) == strlen(expected.text) &&
           memeql_sec(proof, expected.text, strlen(expected.text));
}
