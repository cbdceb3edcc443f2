/* The probe's record of failures, and its start-up, under real Pythons. */
#include "tests/support/unit.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "launcher/common/python_files.h"
#include "src/util/exit_codes.h"
#include "src/util/file.h"
#include "src/util/xalloc.h"
#include "tests/support/scratch.h"
#include "tests/unit/probe_worker.h"

#define RUN "exec $PY script.py"
#define SEGFAULT "import ctypes; ctypes.string_at(0)\n"
#define EXIT_SEGFAULT (EXIT_SIGNAL_BASE + SIGSEGV)

static struct strv pythons;

static const struct postmortem *run(const char *command, const char *script,
                                    int code)
{
    scratch_write("script.py", script);
    worker_wait(worker_start("worker", command), "worker", code);
    return worker_postmortem("worker");
}

static const struct postmortem *
run_as_without_probe(const char *command, const char *script, int code)
{
    const struct postmortem *found = run(command, script, code);
    char *probed = xstrdup(scratch_read("worker.out"));

    worker_wait(worker_start("plain", command), "plain", code);
    ck_assert_str_eq(probed, scratch_read("plain.out"));
    free(probed);
    return found;
}

static void assert_blames(const struct postmortem *found, const char *file,
                          int line)
{
    ck_assert_ptr_nonnull(found->file);
    assert_contains(found->file, file);
    ck_assert_int_eq(found->line, line);
}

START_TEST(an_exception_is_blamed_on_the_innermost_user_frame)
{
    worker_prepare(pythons.items[_i]);
    scratch_write("model.py", "import json\n"
                              "def load(): json.loads('')\n");

    const struct postmortem *found =
        run_as_without_probe(RUN, "import model\nmodel.load()\n", 1);
    assert_blames(found, "model.py", 2);
    assert_contains(found->message, "JSONDecodeError: Expecting value");
    assert_contains(found->traceback, "line 2, in <module>");
    ck_assert(!found->peer_error);
}

START_TEST(the_age_counts_from_the_exception_not_the_exit)
{
    worker_prepare(pythons.items[_i]);

    const struct postmortem *found = run(RUN,
                                         "import atexit, time\n"
                                         "atexit.register(time.sleep, 0.3)\n"
                                         "raise ValueError\n",
                                         1);
    ck_assert_str_eq(found->message, "ValueError");
    ck_assert(found->age_ms >= 300 && found->age_ms < 60000);
}

START_TEST(awkward_failures_are_recorded)
{
    static const struct {
        const char *script;
        const char *message;
    } cases[] = {
        {"\ndef (\n", "SyntaxError: "},
        {"\nraise OSError('\\udcff \\0 \\xe9')",
         "OSError: \\udcff \\x00 \xc3\xa9"},
        {"class E(Exception): __str__ = None\nraise E", "E: <unprintable>"},
        {"\ndef f(): f()\nf()", "RecursionError: "},
        {"import sys; sys.excepthook = lambda *_: print('mine')\n1 / 0",
         "ZeroDivisionError: "},
        {"import os, resource as r; r.setrlimit(r.RLIMIT_NOFILE, (30, 30))\n"
         "while True: os.dup(1)",
         "Too many open files"},
        {"import os; os.chdir('/'); os.environ.clear()\n{}[1]", "KeyError: 1"},
    };

    worker_prepare(pythons.items[_i]);
    /* This would hide the standard module from the probe. */
    scratch_write("json.py", "print('wrong json')");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct postmortem *found = run(RUN, cases[i].script, 1);

        ck_assert_msg(found->message, "missed %s", cases[i].script);
        assert_contains(found->message, cases[i].message);
        assert_blames(found, "script.py", 2);
    }
}

START_TEST(a_wrapped_connection_error_is_a_peer_error)
{
    worker_prepare(pythons.items[_i]);
    ck_assert(run(RUN,
                  "try: raise RuntimeError('gloo: Connection closed by peer')\n"
                  "except Exception: raise ValueError('step failed')\n",
                  1)
                  ->peer_error);
}

START_TEST(a_segfault_leaves_the_stack)
{
    worker_prepare(pythons.items[_i]);

    const struct postmortem *found =
        run(RUN, "def crash():\n    " SEGFAULT "crash()\n", EXIT_SEGFAULT);
    assert_blames(found, "script.py", 2);
    assert_contains(found->traceback, "line 3 in <module>");
}

START_TEST(the_users_faulthandler_keeps_its_destination)
{
    worker_prepare(pythons.items[_i]);
    run("exec $PY -X faulthandler script.py", SEGFAULT, EXIT_SEGFAULT);
    assert_contains(scratch_read("worker.out"), "Segmentation fault");
}

START_TEST(failures_of_children_are_not_the_workers)
{
    worker_prepare(pythons.items[_i]);

    const struct postmortem *found =
        run(RUN,
            "import os, subprocess, sys\n"
            "subprocess.run([sys.executable, '-c', '1 / 0'])\n"
            "if os.fork() == 0: 1 / 0\n"
            "if os.fork() == 0: " SEGFAULT "os.wait(); os.wait()\n"
            "sys.exit(5)\n",
            5);
    ck_assert(!found->message && !found->traceback);
}

START_TEST(under_a_wrapper_the_last_python_counts)
{
    worker_prepare(pythons.items[_i]);
    assert_blames(run("$PY -c 'raise KeyError'; $PY script.py", "\n1 / 0", 1),
                  "script.py", 2);
    ck_assert(!run("$PY -c '1 / 0'; $PY script.py", "exit(4)", 4)->message);
}

START_TEST(the_script_sees_the_users_path_and_variables)
{
    static const char *const paths[] = {NULL, "", "/a:b", ":"};
    static const char script[] =
        "import os, sys\n"
        "print(sorted(os.environ.items()), sys.path, sys.dont_write_bytecode,\n"
        "      sys.modules.get('sitecustomize'))\n"
        "1 / 0\n";

    worker_prepare(pythons.items[_i]);
    env_set(&worker_env, "MASTER_PORT", "1");
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (paths[i])
            env_set(&worker_env, "PYTHONPATH", "%s", paths[i]);
        ck_assert(run_as_without_probe(RUN, script, 1)->message);
    }
    env_set(&worker_env, "PYTHONPATH", "/a");
    ck_assert(
        run_as_without_probe("PYTHONPATH=/b:$PYTHONPATH:/c " RUN, script, 1)
            ->message);
}

START_TEST(the_users_sitecustomize_runs_as_it_would)
{
    worker_prepare(pythons.items[_i]);
    env_set(&worker_env, "PYTHONPATH", "site");
    scratch_write("site/sitecustomize.py", "print('once'); MARK = 'mine'");
    run(RUN, "import sitecustomize; print(sitecustomize.MARK)", 0);
    ck_assert_str_eq(scratch_read("worker.out"), "once\nmine\n");
    scratch_write("site/sitecustomize.py", "import absent_module");
    ck_assert(run_as_without_probe(RUN, "1 / 0", 1)->message);
    assert_contains(scratch_read("worker.out"), "absent_module");
}

START_TEST(only_built_in_modules_are_imported)
{
    worker_prepare(pythons.items[_i]);
    run_as_without_probe(RUN,
                         "import sys\n"
                         "print(sorted(m for m in sys.modules\n"
                         "    if m not in sys.builtin_module_names\n"
                         "    and not m.startswith('_rankrun_probe')))\n",
                         0);
}

START_TEST(a_probe_that_cannot_work_changes_nothing)
{
    static const char script[] = "import sys; print(sys.path); 1 / 0";

    worker_prepare(pythons.items[_i]);
    ck_assert_int_eq(dir_make("probe/worker.exception"), 0);
    run_as_without_probe(RUN, script, 1);
    scratch_write("probe/_rankrun_probe.bundle", "cut short");
    run_as_without_probe(RUN, script, 1);
}

START_TEST(no_bytecode_is_left_outside_the_folder)
{
    worker_prepare(pythons.items[_i]);
    env_set(&worker_env, "PYTHONPYCACHEPREFIX", "%s/cache", scratch_folder());
    run("$PY script.py && mkdir -p cache && find cache -path '*/probe*'", "",
        0);
    ck_assert_str_eq(scratch_read("worker.out"), "");
}

START_TEST(an_unusable_folder_is_refused)
{
    ck_assert_int_eq(dir_make("a:b"), 0);
    ck_assert_int_eq(probe_install("a:b"), -1);
    ck_assert_int_eq(errno, EINVAL);
    scratch_write("file", "");
    ck_assert_int_eq(probe_install("file"), -1);
    ck_assert_int_eq(errno, ENOTDIR);
}

void unit_add_tests(TCase *tests)
{
    pythons = pythons_with("sys");
    scratch_use(tests);
    tcase_add_test(tests, an_unusable_folder_is_refused);

    int count = (int)pythons.count;
    tcase_add_loop_test(
        tests, an_exception_is_blamed_on_the_innermost_user_frame, 0, count);
    tcase_add_loop_test(tests, the_age_counts_from_the_exception_not_the_exit,
                        0, count);
    tcase_add_loop_test(tests, awkward_failures_are_recorded, 0, count);
    tcase_add_loop_test(tests, a_wrapped_connection_error_is_a_peer_error, 0,
                        count);
    tcase_add_loop_test(tests, a_segfault_leaves_the_stack, 0, count);
    tcase_add_loop_test(tests, the_users_faulthandler_keeps_its_destination, 0,
                        count);
    tcase_add_loop_test(tests, failures_of_children_are_not_the_workers, 0,
                        count);
    tcase_add_loop_test(tests, under_a_wrapper_the_last_python_counts, 0,
                        count);
    tcase_add_loop_test(tests, the_script_sees_the_users_path_and_variables, 0,
                        count);
    tcase_add_loop_test(tests, the_users_sitecustomize_runs_as_it_would, 0,
                        count);
    tcase_add_loop_test(tests, only_built_in_modules_are_imported, 0, count);
    tcase_add_loop_test(tests, a_probe_that_cannot_work_changes_nothing, 0,
                        count);
    tcase_add_loop_test(tests, no_bytecode_is_left_outside_the_folder, 0,
                        count);
}
