#include "tests/fuzz/script.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/util/macros.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/fuzz/fake_system.h"

#define PAUSE_MAX_MS (24 * 3600000L)
#define HEAD_BYTES 3

int script_socket_pair(int *other)
{
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    *other = ends[1];
    return ends[0];
}

void script_frame_message(FILE *out, int peer, const char *rest, size_t size)
{
    uint32_t length = htonl(size);

    fwrite(&length, sizeof(length), 1, out);
    fwrite(rest, 1, size, out);
}

static size_t unescape(char *to, const char *from, const char *end)
{
    size_t size = 0;

    while (from < end) {
        if (end - from >= 4 && from[0] == '\\' && from[1] == 'x' &&
            isxdigit((unsigned char)from[2]) &&
            isxdigit((unsigned char)from[3])) {
            to[size++] = (char)strtol((char[]){from[2], from[3], 0}, NULL, 16);
            from += 4;
        } else {
            to[size++] = *from++;
        }
    }
    to[size] = '\0';
    return size;
}

static void hang_up(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void say(int fd, const struct script_handlers *handlers, int peer,
                bool framed, const char *rest, size_t size)
{
    char answers[1 << 14];
    struct strbuf bytes;

    while (recv(fd, answers, sizeof(answers), MSG_DONTWAIT) > 0)
        continue;
    strbuf_open(&bytes);
    if (framed)
        handlers->frame(bytes.stream, peer, rest, size);
    else
        fwrite(rest, 1, size, bytes.stream);
    strbuf_close(&bytes);
    send(fd, bytes.bytes, bytes.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    free(bytes.bytes);
}

static void play_line(int *fds, const struct script_handlers *handlers,
                      const char *line, const char *end)
{
    int peer = (unsigned char)line[0] % SCRIPT_PEERS;
    char verb = line[1], *rest = xcalloc(end - line, 1);
    size_t size = unescape(rest, line + MIN(HEAD_BYTES, end - line), end);
    long pause_ms = 0;

    if (verb == '>' || verb == '=') {
        if (fds[peer] < 0)
            fds[peer] = handlers->connect(peer);
        if (fds[peer] >= 0)
            say(fds[peer], handlers, peer, verb == '>', rest, size);
    } else if (verb == '.') {
        hang_up(&fds[peer]);
    } else if (verb == '+') {
        pause_ms = strtol(rest, NULL, 10);
    } else if (handlers->act) {
        handlers->act(peer, verb, rest, size);
    }
    free(rest);
    fake_system_pass_time(MAX(0, MIN(pause_ms, PAUSE_MAX_MS)));
}

void script_play(const char *input, size_t size,
                 const struct script_handlers *handlers)
{
    int fds[SCRIPT_PEERS];

    memset(fds, -1, sizeof(fds));
    for (const char *line = input, *end; line < input + size; line = end + 1) {
        end = memchr(line, '\n', input + size - line);
        if (!end)
            end = input + size;
        if (end - line >= 2 && isdigit((unsigned char)*line))
            play_line(fds, handlers, line, end);
    }
    for (int peer = 0; peer < SCRIPT_PEERS; peer++)
        hang_up(&fds[peer]);
    fake_system_pass_time(0);
}
