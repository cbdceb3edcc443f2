/* Check ends a test that waits too long, so the reads and waits here block. */
#include "tests/support/unit.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/output/output.h"
#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "tests/support/scratch.h"

#define WORKERS 4
#define LINES 500
#define MORE_THAN_A_PIPE "head -c 1000000 /dev/zero | tr '\\0' '\\n'"

static struct output_route routes[WORKERS];
static struct strv filters[STREAM_COUNT];

static void move_fd(int from, int to)
{
    ck_assert_int_eq(dup2(from, to), to);
    close(from);
}

static void point_at_file(int fd, const char *path)
{
    move_fd(open(path, O_WRONLY | O_CREAT, 0600), fd);
}

/* Returns the reading end. */
static int point_at_pipe(int fd)
{
    int ends[2];

    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    move_fd(ends[1], fd);
    return ends[0];
}

static void set_up(void)
{
    static const char *const folders[WORKERS] = {"0", "1", "2", "3"};
    static const char *const prefixes[WORKERS] = {"[0]", "[1]", "[2]", "[3]"};

    for (int i = 0; i < WORKERS; i++) {
        routes[i].folder = folders[i];
        routes[i].prefix = prefixes[i];
        ck_assert_int_eq(dir_make(folders[i]), 0);
    }
    point_at_file(STDOUT_FILENO, "out");
    point_at_file(STDERR_FILENO, "err");
}

static struct output *create(void)
{
    struct output_config config = {routes, WORKERS, ".", filters, NULL};
    struct error error;
    struct output *output = output_create(&config, &error);

    ck_assert_msg(output, "%s", error.text);
    return output;
}

static pid_t spawn(const struct output *output, int worker, const char *script)
{
    pid_t pid = fork();

    if (pid == 0) {
        for (int stream = 0; stream < STREAM_COUNT; stream++) {
            int fd = output_worker_fd(output, worker, stream);

            if (fd >= 0)
                dup2(fd, STDOUT_FILENO + stream);
        }
        execlp("sh", "sh", "-c", script, routes[worker].folder, NULL);
        _exit(EXIT_FAILURE);
    }
    ck_assert_int_gt(pid, 0);
    return pid;
}

static void assert_succeeds(pid_t pid)
{
    int status;

    ck_assert_int_gt(waitpid(pid, &status, 0), 0);
    ck_assert_int_eq(status, 0);
}

/* In the script, $0 is the worker's number. */
static void run_workers(int count, const char *script)
{
    struct output *output = create();
    pid_t pids[WORKERS];

    for (int i = 0; i < count; i++)
        pids[i] = spawn(output, i, script);
    output_start(output);
    for (int i = 0; i < count; i++)
        assert_succeeds(pids[i]);
    output_destroy(output);
    log_flush(LOG_EXIT_TIMEOUT_MS);
}

static int count_of(const char *text, const char *part)
{
    size_t length = strlen(part);
    int count = 0;

    for (; *text; text++)
        count += strncmp(text, part, length) == 0;
    return count;
}

static void assert_reads(int fd, const char *expected)
{
    char byte;

    for (; *expected; expected++) {
        ck_assert_int_eq(read(fd, &byte, 1), 1);
        ck_assert_int_eq(byte, *expected);
    }
}

START_TEST(by_default_workers_inherit_and_no_file_is_made)
{
    struct output *output = create();

    ck_assert_int_eq(output_worker_fd(output, 0, STREAM_STDOUT), -1);
    ck_assert_int_eq(output_worker_fd(output, 3, STREAM_STDERR), -1);
    output_destroy(output);
    ck_assert_int_eq(rmdir("0"), 0);
    ck_assert_int_eq(access("filtered_stdout.log", F_OK), -1);
}

START_TEST(each_stream_goes_where_its_route_says)
{
    routes[0].to_file[STREAM_STDOUT] = routes[0].to_console[STREAM_STDOUT] =
        routes[0].to_file[STREAM_STDERR] = true;
    routes[1].to_file[STREAM_STDERR] = routes[1].to_console[STREAM_STDERR] =
        routes[1].to_file[STREAM_STDOUT] = true;
    routes[2].to_file[STREAM_STDOUT] = routes[2].to_console[STREAM_STDOUT] =
        routes[2].muted = true;
    run_workers(3, "echo out$0; echo err$0 >&2");
    ck_assert_str_eq(scratch_read("out"), "[0]out0\n");
    ck_assert_str_eq(scratch_read("err"), "[1]err1\n");
    ck_assert_str_eq(scratch_read("0/stdout.log"), "out0\n");
    ck_assert_str_eq(scratch_read("0/stderr.log"), "err0\n");
    ck_assert_str_eq(scratch_read("1/stdout.log"), "out1\n");
    ck_assert_str_eq(scratch_read("1/stderr.log"), "err1\n");
    ck_assert_str_eq(scratch_read("2/stdout.log"), "out2\n");
    ck_assert_int_eq(access("2/stderr.log", F_OK), -1);
}

START_TEST(filters_copy_matching_teed_lines_once)
{
    routes[0].to_file[STREAM_STDOUT] = routes[0].to_console[STREAM_STDOUT] =
        routes[1].to_file[STREAM_STDOUT] = true;
    strv_split(&filters[STREAM_STDOUT], "loss,acc,[0]", ",");
    strv_push(&filters[STREAM_STDERR], "loss");
    run_workers(2, "echo loss acc; echo other; printf ac; printf c");
    ck_assert_str_eq(scratch_read("filtered_stdout.log"),
                     "[0]loss acc\n[0]acc\n");
    ck_assert_str_eq(scratch_read("filtered_stderr.log"), "");
}

START_TEST(no_line_is_lost_or_cut_when_both_streams_share_a_pipe)
{
    int width = _i ? 2 * PIPE_BUF : 200;
    FILE *console = fdopen(point_at_pipe(STDOUT_FILENO), "r");
    int next[WORKERS][STREAM_COUNT] = {0};
    char *script =
        xasprintf("for n in $(seq 0 %d); do for fd in 1 2; do printf \"$fd \" "
                  ">&$fd; printf '%%0%dd\\n' $n >&$fd; done; done",
                  LINES - 1, width);
    char line[3 * PIPE_BUF], expected[3 * PIPE_BUF];

    dup2(STDOUT_FILENO, STDERR_FILENO);
    for (int i = 0; i < WORKERS; i++)
        routes[i].to_file[STREAM_STDOUT] = routes[i].to_console[STREAM_STDOUT] =
            routes[i].to_file[STREAM_STDERR] =
                routes[i].to_console[STREAM_STDERR] = true;

    pid_t launcher = check_fork();
    if (launcher == 0) {
        run_workers(WORKERS, script);
        _exit(EXIT_SUCCESS);
    }
    point_at_file(STDOUT_FILENO, "out");
    point_at_file(STDERR_FILENO, "err");
    while (fgets(line, sizeof(line), console)) {
        unsigned worker = line[1] - '0', stream = line[3] - '1';

        ck_assert(worker < WORKERS && stream < STREAM_COUNT);
        snprintf(expected, sizeof(expected), "[%u]%u %0*d\n", worker,
                 stream + 1, width, next[worker][stream]++);
        ck_assert(strcmp(line, expected) == 0);
    }
    for (int i = 0; i < WORKERS; i++)
        ck_assert(next[i][0] == LINES && next[i][1] == LINES);
    assert_succeeds(launcher);
    fclose(console);
    free(script);
}

START_TEST(a_stalled_console_holds_up_only_its_own_writers)
{
    int stalled = point_at_pipe(STDOUT_FILENO);
    int live = point_at_pipe(STDERR_FILENO);

    routes[0].to_file[STREAM_STDOUT] = routes[0].to_console[STREAM_STDOUT] =
        true;
    routes[1].to_file[STREAM_STDOUT] = routes[1].to_file[STREAM_STDERR] =
        routes[1].to_console[STREAM_STDERR] = true;

    struct output *output = create();
    pid_t stuck = spawn(output, 0, MORE_THAN_A_PIPE);
    assert_reads(stalled, "[0]\n");
    pid_t other = spawn(output, 1, MORE_THAN_A_PIPE "; echo done >&2");
    output_start(output);
    assert_reads(live, "[1]done\n");
    assert_succeeds(other);
    ck_assert_int_eq(waitpid(stuck, NULL, WNOHANG), 0);
    close(stalled);
    assert_succeeds(stuck);
    output_destroy(output);
}

START_TEST(a_child_that_outlives_the_launcher_reaches_console_and_files)
{
    int console = point_at_pipe(STDOUT_FILENO);
    int unused_console = point_at_pipe(STDERR_FILENO);
    char byte;

    routes[0].to_file[STREAM_STDOUT] = routes[0].to_console[STREAM_STDOUT] =
        routes[0].to_file[STREAM_STDERR] = routes[0].to_console[STREAM_STDERR] =
            true;
    strv_push(&filters[STREAM_STDOUT], "late");

    struct output *output = create();
    int childs_fd = dup(output_worker_fd(output, 0, STREAM_STDOUT));
    output_start(output);
    ck_assert_int_eq(write(childs_fd, "early", 5), 5);
    output_destroy(output);

    point_at_file(STDOUT_FILENO, "out");
    point_at_file(STDERR_FILENO, "err");
    assert_reads(console, "[0]early\n");
    ck_assert_int_eq(read(unused_console, &byte, 1), 0);

    ck_assert_int_eq(write(childs_fd, " late", 5), 5);
    close(childs_fd);
    assert_reads(console, "[0] late\n");
    ck_assert_int_eq(read(console, &byte, 1), 0);
    assert_succeeds(-1);
    ck_assert_str_eq(scratch_read("0/stdout.log"), "early late");
    ck_assert_str_eq(scratch_read("filtered_stdout.log"), "[0] late\n");
}

START_TEST(a_child_that_never_stops_writing_does_not_hold_up_the_end)
{
    ck_assert_int_eq(symlink("/dev/null", "0/stdout.log"), 0);
    routes[0].to_file[STREAM_STDOUT] = true;

    struct output *output = create();
    int started = point_at_pipe(STDERR_FILENO);
    pid_t child = spawn(output, 0, MORE_THAN_A_PIPE "; echo >&2; exec yes");
    int status;

    output_start(output);
    assert_reads(started, "\n");
    output_destroy(output);
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    ck_assert_int_eq(WTERMSIG(status), SIGKILL);
    assert_succeeds(-1);
}

START_TEST(no_process_is_left_when_the_streams_have_ended)
{
    routes[0].to_file[STREAM_STDOUT] = routes[0].to_console[STREAM_STDOUT] =
        true;
    run_workers(1, MORE_THAN_A_PIPE);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
    ck_assert_int_eq(count_of(scratch_read("out"), "[0]\n"), 1000000);
}

START_TEST(a_full_disk_warns_once_and_spares_workers_and_console)
{
    ck_assert_int_eq(symlink("/dev/full", "0/stdout.log"), 0);
    ck_assert_int_eq(symlink("/dev/full", "1/stdout.log"), 0);
    routes[0].to_file[STREAM_STDOUT] = routes[0].to_console[STREAM_STDOUT] =
        routes[1].to_file[STREAM_STDOUT] = true;
    run_workers(2, MORE_THAN_A_PIPE);
    ck_assert_int_eq(count_of(scratch_read("out"), "[0]\n"), 1000000);
    ck_assert_int_eq(count_of(scratch_read("err"), "\n"), 1);
    assert_contains(scratch_read("err"), "stdout.log: No space left");
}

START_TEST(a_closed_console_warns_once_and_spares_the_file)
{
    close(point_at_pipe(STDOUT_FILENO));
    routes[0].to_file[STREAM_STDOUT] = routes[0].to_console[STREAM_STDOUT] =
        true;
    run_workers(1, MORE_THAN_A_PIPE);
    ck_assert_int_eq(count_of(scratch_read("0/stdout.log"), "\n"), 1000000);
    ck_assert_int_eq(count_of(scratch_read("err"), "\n"), 1);
    assert_contains(scratch_read("err"), "stdout: Broken pipe");
}

START_TEST(memory_does_not_grow_with_a_line)
{
    struct rusage before, after;

    ck_assert_int_eq(symlink("/dev/null", "0/stdout.log"), 0);
    point_at_file(STDOUT_FILENO, "/dev/null");
    routes[0].to_file[STREAM_STDOUT] = routes[0].to_console[STREAM_STDOUT] =
        true;
    getrusage(RUSAGE_SELF, &before);
    run_workers(1, "head -c 200000000 /dev/zero");
    getrusage(RUSAGE_CHILDREN, &after);
    ck_assert_int_lt(after.ru_maxrss - before.ru_maxrss, 20000 /* KiB */);
}

START_TEST(a_file_that_cannot_be_opened_is_named_and_spares_the_console)
{
    routes[0].to_file[STREAM_STDOUT] = routes[0].to_console[STREAM_STDOUT] =
        routes[1].to_file[STREAM_STDOUT] = routes[1].to_console[STREAM_STDOUT] =
            true;
    routes[1].folder = "absent";
    run_workers(2, "echo said");
    assert_contains(scratch_read("out"), "[1]said\n");
    assert_contains(scratch_read("err"), "absent/stdout.log: No such file");
}

void unit_add_tests(TCase *tests)
{
    scratch_use(tests);
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, by_default_workers_inherit_and_no_file_is_made);
    tcase_add_test(tests, each_stream_goes_where_its_route_says);
    tcase_add_test(tests, filters_copy_matching_teed_lines_once);
    tcase_add_loop_test(
        tests, no_line_is_lost_or_cut_when_both_streams_share_a_pipe, 0, 2);
    tcase_add_test(tests, a_stalled_console_holds_up_only_its_own_writers);
    tcase_add_test(
        tests, a_child_that_outlives_the_launcher_reaches_console_and_files);
    tcase_add_test(tests,
                   a_child_that_never_stops_writing_does_not_hold_up_the_end);
    tcase_add_test(tests, no_process_is_left_when_the_streams_have_ended);
    tcase_add_test(tests,
                   a_full_disk_warns_once_and_spares_workers_and_console);
    tcase_add_test(tests, a_closed_console_warns_once_and_spares_the_file);
    tcase_add_test(tests, memory_does_not_grow_with_a_line);
    tcase_add_test(
        tests, a_file_that_cannot_be_opened_is_named_and_spares_the_console);
}
