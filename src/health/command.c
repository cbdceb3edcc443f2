/* Runs the command of --health-check, and makes a finding of its failure. */
#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/health/checks.h"
#include "src/util/exit_codes.h"
#include "src/util/parse.h"
#include "src/util/str.h"

#define POLL_INTERVAL_MS 100
#define LINE_MAX_BYTES 300
/* A background process that goes on printing must not keep us reading. */
#define MAX_READS_AFTER_EXIT 256

/*
 * The last line with a word in it, of output that may have any length. So the
 * border of a table does not count, and colours are left out.
 */
struct last_line {
    char text[LINE_MAX_BYTES + 1];
    char partial[LINE_MAX_BYTES + 1];
    size_t length;
    bool has_word, is_in_escape;
};

static void add_byte(struct last_line *line, unsigned char byte)
{
    if (byte == '\n' || byte == '\r') {
        if (line->has_word)
            snprintf(line->text, sizeof(line->text), "%.*s", (int)line->length,
                     line->partial);
        line->length = 0;
        line->has_word = line->is_in_escape = false;
    } else if (byte == '\033' || line->is_in_escape) {
        line->is_in_escape = !isalpha(byte);
    } else if (byte && line->length < LINE_MAX_BYTES) {
        line->partial[line->length++] = (char)byte;
        line->has_word |= isalnum(byte) || !isascii(byte);
    }
}

/* Returns what read does, or -1 if nothing comes within that time. */
static ssize_t read_some(int fd, struct last_line *line, int timeout_ms)
{
    unsigned char bytes[4096];
    ssize_t got = poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms) > 0
                      ? read(fd, bytes, sizeof(bytes))
                      : -1;

    for (ssize_t i = 0; i < got; i++)
        add_byte(line, bytes[i]);
    return got;
}

/* A process that the shell has left running may keep the pipe open. */
static int wait_for_shell(pid_t pid, int output, struct last_line *line)
{
    int status = 0;

    for (pid_t ended = 0; ended == 0;)
        ended =
            waitpid(pid, &status,
                    read_some(output, line, POLL_INTERVAL_MS) ? WNOHANG : 0);
    for (int i = 0; i < MAX_READS_AFTER_EXIT; i++)
        if (read_some(output, line, 0) <= 0)
            break;
    add_byte(line, '\n');
    return status;
}

static void become_shell(const char *command, char *const *env, int output)
{
    sigset_t none;

    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execle("/bin/sh", "sh", "-c", command, NULL, env);
    dprintf(STDERR_FILENO, "cannot run /bin/sh: %m\n");
    _exit(EXIT_NOT_FOUND);
}

/* Slurm sends these to all of a job's processes, so they say nothing here. */
static bool is_signal_to_job(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
           signal == SIGUSR1 || signal == SIGUSR2;
}

void check_with_command(const char *command, char *const *env,
                        const char *timeout)
{
    struct last_line line = {0};
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

    if (pid < 0)
        return;
    if (pid == 0)
        become_shell(command, env, ends[1]);
    close(ends[1]);
    check_print(LINE_IF_STUCK,
                LINE_HEALTH_CHECK " the health check's command has not ended "
                                  "within %s (--health-timeout)",
                timeout);

    int status = wait_for_shell(pid, ends[0], &line);
    int code = WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status)
                                   : WEXITSTATUS(status);
    if (code == 0 || is_signal_to_job(code - EXIT_SIGNAL_BASE))
        return;
    if (WIFSIGNALED(status))
        check_print(LINE_HEALTH_CHECK,
                    "the health check's command was killed by %s",
                    signal_label(WTERMSIG(status)).text);
    else if (*line.text)
        check_print(LINE_HEALTH_CHECK, "%s", str_trim(line.text));
    else
        check_print(
            LINE_HEALTH_CHECK,
            "the health check's command has exited %d, and printed no reason",
            code);
}
