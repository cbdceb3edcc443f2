/* The probe under each PyTorch, in a network that holds only loopback. */
#include "tests/support/unit.h"

#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/scratch.h"
#include "tests/unit/probe_worker.h"

#define TORCH_TIMEOUT_SECS 300
#define EXIT_SKIPPED 77 /* as automake knows it */
#define PRELUDE "import os, torch, torch.distributed as dist\n"
#define RUN "exec $PY script.py"

static struct strv pythons;

static int enter_namespaces(void)
{
    /* Without root, a user namespace grants the rights for the others. */
    return unshare(CLONE_NEWNET | CLONE_NEWNS |
                   (geteuid() ? CLONE_NEWUSER : 0));
}

static bool can_isolate(void)
{
    pid_t pid = fork();
    int status = -1;

    if (pid == 0)
        _exit(enter_namespaces() == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static void isolate(void)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};

    /* PyTorch looks up each address that it meets, in its mapped form too. */
    scratch_write("hosts", "127.0.0.1 localhost\n::ffff:127.0.0.1 localhost\n");
    scratch_write("nsswitch.conf", "passwd: files\nhosts: files\n");
    ck_assert_int_eq(enter_namespaces(), 0);
    ck_assert_int_eq(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL), 0);
    ck_assert_int_eq(mount("hosts", "/etc/hosts", "none", MS_BIND, NULL), 0);
    ck_assert_int_eq(
        mount("nsswitch.conf", "/etc/nsswitch.conf", "none", MS_BIND, NULL), 0);

    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    ck_assert_int_eq(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
    close(fd);
}

static void prepare(const char *python, const char *script)
{
    worker_prepare(python);
    scratch_write("script.py", script);
    strv_split(&worker_env,
               "MASTER_ADDR=localhost MASTER_PORT=29500 GLOO_SOCKET_IFNAME=lo "
               "TORCHELASTIC_USE_AGENT_STORE=True TORCHELASTIC_RESTART_COUNT=0",
               " ");
    isolate();
}

static void run_two_ranks(const char *command, int code)
{
    env_set(&worker_env, "WORLD_SIZE", "2");
    env_set(&worker_env, "RANK", "0");
    pid_t first = worker_start("0", command);
    env_set(&worker_env, "RANK", "1");
    pid_t second = worker_start("1", command);

    worker_wait(first, "0", code);
    worker_wait(second, "1", code);
}

START_TEST(scripts_may_choose_their_port_in_each_way)
{
    prepare(pythons.items[_i], PRELUDE
            "def meet(method, **place):\n"
            "    store, rank, _ = next(dist.rendezvous(method, **place))\n"
            "    store.set(str(rank), 'here')\n"
            "    assert store.get(str(1 - rank)) == b'here'\n"
            "    return store\n"
            "from_wrapper = meet('env://')\n"
            "from_url = meet('tcp://127.0.0.1:29502', world_size=2,\n"
            "                rank=int(os.environ['RANK']))\n"
            "os.environ['MASTER_PORT'] = '29503'\n"
            "dist.init_process_group('gloo')\n"
            "total = torch.ones(1)\n"
            "dist.all_reduce(total)\n"
            "assert total.item() == 2\n"
            "assert os.environ['TORCHELASTIC_USE_AGENT_STORE'] == 'True'\n"
            "dist.barrier()\n"
            "dist.destroy_process_group()\n");
    run_two_ranks("MASTER_PORT=29501 " RUN, 0);
}

START_TEST(on_the_launchers_port_rank_0_stays_a_client)
{
    prepare(pythons.items[_i],
            PRELUDE "launchers = dist.TCPStore('localhost', 29500, 1, True)\n"
                    "for url in 'env://', 'tcp://127.0.0.1:29500':\n"
                    "    store, _, _ = next(dist.rendezvous(url, 0, 1))\n"
                    "    before = launchers.num_keys()\n"
                    "    store.add(url, 1)\n"
                    "    assert launchers.num_keys() == before + 1\n"
                    "assert os.environ['MASTER_ADDR'] == 'localhost'\n");
    worker_wait(worker_start("0", RUN), "0", 0);

    const char *printed = scratch_read("0.out");
    ck_assert_msg(!strstr(printed, "server socket"), "%s", printed);
}

START_TEST(the_rank_that_raised_is_told_from_the_one_it_broke)
{
    prepare(pythons.items[_i],
            PRELUDE "dist.init_process_group('gloo')\n"
                    "dist.barrier()\n"
                    "if dist.get_rank() == 1: raise ValueError('empty')\n"
                    "dist.all_reduce(torch.ones(1))\n");
    run_two_ranks("MASTER_PORT=29501 " RUN, 1);

    const struct postmortem *found = worker_postmortem("1");
    ck_assert_str_eq(found->message, "ValueError: empty");
    ck_assert_int_eq(found->line, 4);
    ck_assert(!found->peer_error);
    found = worker_postmortem("0");
    ck_assert_msg(found->peer_error, "%s", found->message);
    assert_contains(found->file, "script.py");
}

START_TEST(a_lost_store_is_a_peer_error)
{
    prepare(pythons.items[_i],
            PRELUDE "server = dist.TCPStore('localhost', 29501, 1, True)\n"
                    "client = dist.TCPStore('localhost', 29501, 1, False)\n"
                    "del server\n"
                    "client.get('key')\n");
    worker_wait(worker_start("0", RUN), "0", 1);

    const struct postmortem *found = worker_postmortem("0");
    ck_assert_msg(found->peer_error, "%s", found->message);
    ck_assert_int_eq(found->line, 5);
}

void unit_add_tests(TCase *tests)
{
    pythons = pythons_with("torch");
    if (pythons.count == 0)
        exit(EXIT_SKIPPED);
    if (!can_isolate()) {
        puts("this user cannot make a network namespace");
        exit(EXIT_SKIPPED);
    }
    tcase_set_timeout(tests, TORCH_TIMEOUT_SECS);
    scratch_use(tests);

    int count = (int)pythons.count;
    tcase_add_loop_test(tests, scripts_may_choose_their_port_in_each_way, 0,
                        count);
    tcase_add_loop_test(tests, on_the_launchers_port_rank_0_stays_a_client, 0,
                        count);
    tcase_add_loop_test(
        tests, the_rank_that_raised_is_told_from_the_one_it_broke, 0, count);
    tcase_add_loop_test(tests, a_lost_store_is_a_peer_error, 0, count);
}
