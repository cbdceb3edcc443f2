#include "src/net/endpoint.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "src/util/parse.h"
#include "src/util/str.h"

bool host_is_valid(const char *host)
{
    for (const char *at = host; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-._:%", *at))
            return false;
    return *host && *host != '-' &&
           strlen(host) < sizeof((struct endpoint){0}.host);
}

bool host_is_localhost(const char *host)
{
    return strcasecmp(host, "localhost") == 0 || streq(host, "127.0.0.1") ||
           streq(host, "::1");
}

bool host_is_loopback(const char *address)
{
    return str_skip_prefix(address, "127.") || streq(address, "::1");
}

bool host_stays_local(const char *host)
{
    return host_is_localhost(host) || host_is_loopback(host) ||
           str_skip_prefix(host, "::ffff:127.") || streq(host, "0.0.0.0") ||
           streq(host, "::");
}

bool host_is_numeric(const char *host)
{
    struct in_addr unused;

    return strchr(host, ':') || inet_pton(AF_INET, host, &unused) == 1;
}

struct endpoint endpoint_of_host(const char *text)
{
    struct endpoint endpoint = {.port = NO_PORT};

    text += *text == '[';
    snprintf(endpoint.host, sizeof(endpoint.host), "%.*s",
             (int)strcspn(text, "]"), text);
    return endpoint;
}

bool endpoint_parse(const char *text, struct endpoint *endpoint)
{
    const char *close = *text == '[' ? strchr(text, ']') : NULL;
    const char *start = close ? text + 1 : text;
    const char *rest = close ? close + 1 : strrchr(text, ':');
    struct in6_addr ignored;

    if (!rest)
        rest = text + strlen(text);

    size_t length = (close ? close : rest) - start;
    if (length >= sizeof(endpoint->host))
        return false;
    *endpoint = (struct endpoint){.port = NO_PORT};
    memcpy(endpoint->host, start, length);
    if (length > 0 && !host_is_valid(endpoint->host))
        return false;
    if (!close && strchr(endpoint->host, ':') &&
        inet_pton(AF_INET6, endpoint->host, &ignored) != 1)
        return false;
    return !*rest ||
           (*rest == ':' && parse_int(rest + 1, 0, MAX_PORT, &endpoint->port));
}

bool endpoint_parse_list(const char *text, struct endpoint *first,
                         struct strv *others)
{
    struct strv parts = {0};

    if (!strchr(text, ','))
        return endpoint_parse(text, first);
    strv_split(&parts, text, ", ");

    bool valid = parts.count > 0 && endpoint_parse(parts.items[0], first) &&
                 *first->host;
    for (size_t i = 1; valid && i < parts.count; i++) {
        struct endpoint other;

        /* A host that is only digits is a port after a mistyped colon. */
        valid = endpoint_parse(parts.items[i], &other) &&
                other.host[strspn(other.host, "0123456789")] &&
                (other.port == NO_PORT || first->port == NO_PORT ||
                 other.port == first->port);
        if (valid && other.port != NO_PORT)
            first->port = other.port;
        if (valid && others)
            strv_push(others, other.host);
    }
    strv_clear(&parts);
    return valid;
}

struct endpoint_label endpoint_label(const char *host, int port)
{
    struct endpoint_label label;

    snprintf(label.text, sizeof(label.text),
             strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
    return label;
}
