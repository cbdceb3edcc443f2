/* Reading a failed worker's error file, crash dump and cgroup. */
#include "tests/support/unit.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "src/postmortem/peer_errors.h"
#include "src/postmortem/postmortem.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/support/scratch.h"

static struct postmortem found;

static void read_back(void)
{
    postmortem_clear(&found);
    postmortem_read(&found, "probe", "error.json");
}

static void write_taken(const char *path, char *text)
{
    scratch_write(path, text);
    free(text);
}

START_TEST(torchelastics_record_gives_message_location_and_age)
{
    write_taken(
        "error.json",
        xasprintf("{\"message\": {\"message\": \"ValueError: boom\","
                  "\"extraInfo\": {\"timestamp\": \"%ld\", \"py_callstack\":"
                  "\"Traceback (most recent call last):\\n"
                  "  File \\\"train.py\\\", line 9, in <module>\\n"
                  "  File \\\"/a b/model.py\\\", line 88, in step\\n"
                  "  File \\\"/v/site-packages/t.py\\\", line 3, in f\\n\"}}}",
                  (long)time(NULL) - 100));
    read_back();
    ck_assert_str_eq(found.message, "ValueError: boom");
    ck_assert_str_eq(found.file, "/a b/model.py");
    ck_assert_int_eq(found.line, 88);
    assert_contains(found.traceback, "Traceback");
    ck_assert(found.age_ms >= 100000 && found.age_ms < 170000);
    ck_assert(!found.peer_error);
}

START_TEST(the_flat_record_is_read_too)
{
    scratch_write("error.json", "{\"message\": \"text\", \"timestamp\": 5}");
    read_back();
    ck_assert_str_eq(found.message, "text");
    ck_assert_ptr_null(found.file);
    ck_assert_int_gt(found.age_ms, 0);
}

START_TEST(broken_files_are_ignored)
{
    static const char *const broken[] = {
        "",    "{\"message\": {\"mess", "[1]",
        "{}",  "{\"message\": 5}",      "{\"message\": {\"message\": []}}",
        "\xff"};

    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        scratch_write("error.json", broken[i]);
        scratch_write("probe.exception", broken[i]);
        read_back();
        ck_assert(!found.message && !found.traceback && !found.file);
    }
    unlink("error.json");
    ck_assert_int_eq(mkfifo("error.json", 0600), 0);
    read_back();
    ck_assert_ptr_null(found.message);
    postmortem_read(&found, NULL, NULL);
    ck_assert_ptr_null(found.message);
}

START_TEST(fields_of_the_wrong_kind_cost_only_themselves)
{
    scratch_write("error.json", "{\"message\": \"a\", \"timestamp\": 1e300}");
    read_back();
    ck_assert_str_eq(found.message, "a");
    ck_assert_int_eq(found.age_ms, 0);
    scratch_write("probe.exception",
                  "{\"message\": \"b\", \"frames\": [7, [1]], \"causes\": [2],"
                  "\"traceback\": 3, \"monotonic_ms\": \"x\"}");
    read_back();
    ck_assert_str_eq(found.message, "b");
    ck_assert(!found.file && !found.traceback && !found.age_ms);
}

static void assert_fits(const char *text, size_t size)
{
    char *valid = str_utf8(text);

    ck_assert(strcmp(valid, text) == 0);
    ck_assert(strlen(text) < size && strlen(text) > size - 8);
    free(valid);
}

START_TEST(long_texts_are_cut_between_characters)
{
    struct strbuf text;

    strbuf_open(&text);
    fprintf(text.stream, "first%*s", _i, "");
    for (int i = 0; i < POSTMORTEM_TRACEBACK_MAX_BYTES; i++)
        fputs("\xe2\x82\xac", text.stream);
    fprintf(text.stream, "%*slast", _i, "");
    char *euros = strbuf_close(&text);
    write_taken("probe.exception",
                xasprintf("{\"message\": \"%s\", \"traceback\": \"%s\"}", euros,
                          euros));
    free(euros);
    read_back();
    assert_fits(found.message, POSTMORTEM_MESSAGE_MAX_BYTES);
    assert_fits(found.traceback, POSTMORTEM_TRACEBACK_MAX_BYTES);
    ck_assert(strstr(found.message, "first"));
    ck_assert(strstr(found.traceback, "last"));
}

START_TEST(a_crash_shows_the_thread_that_took_the_signal)
{
    scratch_write("probe.crash",
                  "Fatal Python error: Segmentation fault\n\n"
                  "Thread 0x1 (most recent call first):\n"
                  "  File \"idle.py\", line 1 in wait\n\n"
                  "Current thread 0x2 (most recent call first):\n"
                  "  File \"/usr/lib/python3.9/c.py\", line 2 in read\n"
                  "  File \"inner.py\", line 3 in step\n"
                  "  File \"outer.py\", line 4 in <module>\n\n"
                  "Extension modules: numpy\n");
    read_back();
    ck_assert_ptr_null(found.message);
    ck_assert_str_eq(found.file, "inner.py");
    ck_assert_int_eq(found.line, 3);
    assert_contains(found.traceback, "outer.py");
    ck_assert(!strstr(found.traceback, "idle.py"));
    ck_assert(!strstr(found.traceback, "numpy"));
}

START_TEST(only_a_lost_peer_is_a_peer_error)
{
    static const char *const lost_peers[] = {
        ("RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by "
         "peer [127.0.0.1]:4000"),
        "DistNetworkError: Failed to recv, got 0 bytes",
        "DistBackendError: NCCL error in: NCCLUtils.cpp, ncclRemoteError",
        "RuntimeError: Connection reset by peer",
    };
    static const char *const true_causes[] = {
        "ConnectionResetError: [Errno 104] Connection reset by peer",
        "BrokenPipeError: [Errno 32] Broken pipe",
        "DistBackendError: NCCL error: ncclInvalidUsage: Duplicate GPU",
        "DistNetworkError: The server socket has failed to listen",
    };

    for (size_t i = 0; i < COUNT_OF(lost_peers); i++)
        ck_assert_msg(peer_errors_match(lost_peers[i]), "%s", lost_peers[i]);
    for (size_t i = 0; i < COUNT_OF(true_causes); i++)
        ck_assert_msg(!peer_errors_match(true_causes[i]), "%s", true_causes[i]);
}

START_TEST(the_copy_gains_the_exit_code)
{
    ck_assert_ptr_null(postmortem_load_error_file("error.json"));
    ck_assert_int_eq(postmortem_write_error_file("copy", "{\"message\": {", 3),
                     0);
    ck_assert_int_eq(access("copy", F_OK), -1);

    scratch_write("error.json", "{\"message\": {\"message\": \"boom\"}}");

    char *text = postmortem_load_error_file("error.json");
    ck_assert_int_eq(postmortem_write_error_file("copy", text, 3), 0);
    ck_assert_str_eq(
        scratch_read("copy"),
        "{\"message\": {\"message\": \"boom\", \"errorCode\": 3}}");
    ck_assert_int_eq(postmortem_write_error_file("no/copy", text, 3), -1);
    ck_assert_int_eq(errno, ENOENT);
    free(text);
}

START_TEST(oom_kills_come_from_the_nearest_version_2_counter)
{
    ck_assert_int_eq(postmortem_count_oom_kills("."), -1);
    scratch_write("proc/self/cgroup", "0::/job/step/task\n");
    scratch_write("proc/self/mountinfo",
                  "1 0 0:1 / / rw - ext4 /dev/a rw\n"
                  "2 1 0:2 / /sys/cg rw shared:4 - cgroup2 cgroup2 rw\n");
    ck_assert_int_eq(postmortem_count_oom_kills("."), -1);
    scratch_write("sys/cg/job/memory.events", "oom_kill 9\n");
    scratch_write("sys/cg/job/step/memory.events",
                  "oom 7\noom_kill 2\noom_group_kill 0\n");
    ck_assert_int_eq(postmortem_count_oom_kills("."), 2);
}

START_TEST(oom_kills_come_from_a_containers_version_1_branch)
{
    scratch_write("proc/self/cgroup",
                  "5:cpu:/other\n4:blkio,memory:/box/job\n0::/\n");
    scratch_write("proc/self/mountinfo",
                  "1 0 0:1 / /sys/cpu rw - cgroup cgroup rw,cpu\n"
                  "2 0 0:2 /bo /sys/near rw - cgroup cgroup rw,blkio,memory\n"
                  "3 0 0:2 /box /sys/mem rw - cgroup cgroup rw,blkio,memory\n");
    scratch_write("sys/near/memory.oom_control", "oom_kill 9\n");
    scratch_write("sys/mem/job/memory.oom_control",
                  "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n");
    ck_assert_int_eq(postmortem_count_oom_kills("."), 4);
}

void unit_add_tests(TCase *tests)
{
    scratch_use(tests);
    tcase_add_test(tests, torchelastics_record_gives_message_location_and_age);
    tcase_add_test(tests, the_flat_record_is_read_too);
    tcase_add_test(tests, broken_files_are_ignored);
    tcase_add_test(tests, fields_of_the_wrong_kind_cost_only_themselves);
    tcase_add_loop_test(tests, long_texts_are_cut_between_characters, 0, 3);
    tcase_add_test(tests, a_crash_shows_the_thread_that_took_the_signal);
    tcase_add_test(tests, only_a_lost_peer_is_a_peer_error);
    tcase_add_test(tests, the_copy_gains_the_exit_code);
    tcase_add_test(tests, oom_kills_come_from_the_nearest_version_2_counter);
    tcase_add_test(tests, oom_kills_come_from_a_containers_version_1_branch);
}
