/* The CPUs that each mode of --numa-binding chooses on a given topology. */
#include "tests/unit/devices_fixture.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/devices/cpu_binding.h"
#include "src/util/strv.h"

/* 32 CPUs: 16 to a socket, 8 to a node, 4 to a cache and 2 to a core. */
#define SERVER "package:2 numa:2 l3:2 l2:2 core:1 pu:2"

/* As Linux numbers them: CPUs 0 and 4 are one core. */
#define INTERLEAVED "numa:1 core:4 pu:2(indexes=0,4,1,5,2,6,3,7)"

/* Node 1 holds every CPU that a test could run on; node 0 holds none. */
#define TWO_NODES "numa:2(indexes=1,0) pu:1024"

#define ALL UINT32_MAX
#define NODES(...) \
    (int[]){__VA_ARGS__}, (int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int))

static struct error error;

static void use_topology(const char *machine)
{
    setenv("HWLOC_SYNTHETIC", machine, 1);
}

static uint32_t to_bits(const cpu_set_t *set)
{
    uint32_t bits = 0;

    for (int cpu = 0; cpu < 32; cpu++)
        bits |= CPU_ISSET(cpu, set) ? 1U << cpu : 0;
    return bits;
}

/* Compares each GPU's CPUs as a hexadecimal mask, or else the refusal. */
static void assert_chosen(enum numa_binding binding, uint32_t allowed,
                          const int *nodes, int count, const char *expected)
{
    struct topology topology;
    struct cpu_binding_input input = {binding, &topology, .gpu_nodes = nodes,
                                      .gpu_count = count};
    struct strv results = {0};
    cpu_set_t cpus;

    ck_assert_msg(topology_load(&topology, &error) == 0, "%s", error.text);
    for (int cpu = 0; cpu < 32; cpu++)
        if (allowed >> cpu & 1)
            CPU_SET(cpu, &input.allowed);
    for (int gpu = 0; gpu < count; gpu++) {
        if (cpu_binding_choose(&input, gpu, &cpus, &error) < 0) {
            strv_push(&results, error.text);
            break;
        }
        strv_pushf(&results, "%x", to_bits(&cpus));
    }

    char *result = strv_join(&results, " ");
    ck_assert_str_eq(result, expected);
    free(result);
    strv_clear(&results);
    topology_clear(&topology);
}

START_TEST(node_gives_the_allowed_cpus_of_the_node)
{
    use_topology(SERVER);
    assert_chosen(NUMA_NODE, ALL, NODES(3, 0, 0), "ff000000 ff ff");
    assert_chosen(NUMA_NODE, 0x3f0, NODES(0, 1), "f0 300");
    assert_chosen(
        NUMA_NODE, 0xff, NODES(1),
        "this process may use no CPU near GPU 0, which is on NUMA node 1");
    assert_chosen(NUMA_NODE, ALL, NODES(4),
                  "GPU 0 is on NUMA node 4, which is offline");
}

START_TEST(socket_gives_every_node_of_the_socket)
{
    use_topology(SERVER);
    assert_chosen(NUMA_SOCKET, ALL, NODES(1, 2), "ffff ffff0000");
    assert_chosen(NUMA_SOCKET, 0xf000f, NODES(1), "f");
}

START_TEST(exclusive_divides_whole_cores)
{
    use_topology(SERVER);
    assert_chosen(NUMA_EXCLUSIVE, ALL, NODES(0, 1, 0, 0), "f ff00 30 c0");
    assert_chosen(NUMA_EXCLUSIVE, 0x7c, NODES(0, 0), "3c 40");
    assert_chosen(
        NUMA_EXCLUSIVE, 0x3, NODES(0, 0),
        "NUMA node 0 has 2 GPUs, but this process may use only 1 core there");
    use_topology(INTERLEAVED);
    assert_chosen(NUMA_EXCLUSIVE, ALL, NODES(0, 0), "33 cc");
}

START_TEST(core_complex_assigns_caches_largest_first)
{
    use_topology(SERVER);
    assert_chosen(NUMA_CORE_COMPLEX, ALL, NODES(0, 0, 1, 0), "f f0 f00 f");
    assert_chosen(NUMA_CORE_COMPLEX, 0xf3, NODES(0, 0), "f0 3");
}

START_TEST(a_level_that_a_machine_lacks_falls_back_to_another)
{
    use_topology("numa:1 l2:2 pu:2");
    assert_chosen(NUMA_CORE_COMPLEX, ALL, NODES(0, 0), "3 c");
    assert_chosen(NUMA_EXCLUSIVE, ALL, NODES(0, 0, 0), "3 4 8");
    assert_chosen(NUMA_SOCKET, ALL, NODES(0), "f");
    use_topology(INTERLEAVED);
    assert_chosen(NUMA_CORE_COMPLEX, ALL, NODES(0, 0), "ff ff");
}

static void assert_bound(int count, char *const *env)
{
    cpu_set_t allowed, cpus[2];

    ck_assert_int_eq(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
    ck_assert_msg(numa_choose_cpus(NUMA_NODE, root, env, count, cpus, &error) ==
                      0,
                  "%s", error.text);
    for (int i = 0; i < count; i++)
        ck_assert(CPU_EQUAL(&cpus[i], &allowed));
}

static void assert_refused(int count, char *const *env, const char *reason)
{
    cpu_set_t cpus[3];

    ck_assert_int_eq(
        numa_choose_cpus(NUMA_NODE, root, env, count, cpus, &error), -1);
    assert_contains(error.text, reason);
}

static void put_node(int bus, const char *node)
{
    put(node, "/sys/bus/pci/devices/0000:%02x:00.0/numa_node", bus);
}

START_TEST(workers_follow_the_order_of_visible_gpus)
{
    use_topology(TWO_NODES);
    put_nvidia(0x0a, 1, "GPU-aa");
    put_nvidia(0x10, 0, "GPU-bb");
    put_node(0x0a, "1\n");
    put_node(0x10, "-1\n");
    assert_bound(1, NULL);
    assert_refused(2, NULL, "GPU 1, which is on NUMA node 0");
    assert_refused(2, ENV("CUDA_VISIBLE_DEVICES=1,0"), "near GPU 0");
    assert_refused(3, NULL, "3 wanted, 2 visible");
    assert_bound(1, ENV("CUDA_VISIBLE_DEVICES=MIG-GPU-aa/1/0"));
    assert_refused(1, ENV("CUDA_VISIBLE_DEVICES=MIG-1234"), "is unknown");
    use_topology("numa:1 pu:1024");
    assert_bound(1, ENV("CUDA_VISIBLE_DEVICES=MIG-1234"));
}

START_TEST(other_vendors_are_bound_too)
{
    use_topology(TWO_NODES);
    assert_refused(1, NULL, "0 visible");
    put_intel(0x18, 140);
    put_node(0x18, "1\n");
    assert_bound(1, NULL);
    put_amd(0xc1, 1, 1);
    put_amd(0xc6, 2, 2);
    put_node(0xc1, "1\n");
    put_node(0xc6, "1\n");
    assert_bound(2, NULL);
}

START_TEST(this_machine_has_a_node_for_the_running_cpu)
{
    struct topology topology;
    int cpu = sched_getcpu(), nodes = 0;

    unsetenv("HWLOC_SYNTHETIC");
    ck_assert_msg(topology_load(&topology, &error) == 0, "%s", error.text);
    for (int i = 0; i < topology.nodes.count; i++)
        nodes += CPU_ISSET(cpu, &topology.nodes.sets[i]) != 0;
    ck_assert_int_gt(nodes, 0);
    topology_clear(&topology);
}

static void assert_same_groups(const struct cpu_groups *found,
                               const struct cpu_groups *expected)
{
    ck_assert_int_eq(found->count, expected->count);
    for (int i = 0; i < expected->count; i++)
        ck_assert(CPU_EQUAL(&found->sets[i], &expected->sets[i]));
}

static void assert_sysfs_describes(const char *machine)
{
    struct topology found, expected;

    use_topology(machine);
    ck_assert_int_eq(topology_load(&expected, &error), 0);
    ck_assert_int_eq(topology_read_sysfs(&found, root, &error), 0);
    assert_same_groups(&found.nodes, &expected.nodes);
    assert_same_groups(&found.sockets, &expected.sockets);
    assert_same_groups(&found.caches, &expected.caches);
    assert_same_groups(&found.cores, &expected.cores);
    topology_clear(&found);
    topology_clear(&expected);
}

/* Writes the list of the size neighbouring CPUs to which this one belongs. */
static void put_group(int cpu, int size, const char *file)
{
    char list[32];
    int first = cpu - cpu % size;

    snprintf(list, sizeof(list), "%d-%d\n", first, first + size - 1);
    put(list, "/sys/devices/system/cpu/cpu%d/%s", cpu, file);
}

START_TEST(sysfs_gives_the_same_topology_as_hwloc)
{
    static const char *const nodes[] = {"0-7\n", "8-15\n", "16-23\n",
                                        "24-31\n"};

    put("0-31\n", "/sys/devices/system/cpu/online");
    for (int node = 0; node < 4; node++)
        put(nodes[node], "/sys/devices/system/node/node%d/cpulist", node);
    for (int cpu = 0; cpu < 32; cpu++) {
        put_group(cpu, 16, "topology/core_siblings_list");
        put_group(cpu, 2, "topology/thread_siblings_list");
        put_group(cpu, 2, "cache/index2/shared_cpu_list");
        put_group(cpu, 4, "cache/index3/shared_cpu_list");
    }
    assert_sysfs_describes(SERVER);
}

START_TEST(sysfs_may_show_no_nodes_and_no_caches)
{
    static const char *const cores[] = {"0,4\n", "1,5\n", "2,6\n", "3,7\n"};

    put("0-7\n", "/sys/devices/system/cpu/online");
    for (int cpu = 0; cpu < 8; cpu++) {
        put_group(cpu, 8, "topology/core_siblings_list");
        put(cores[cpu % 4],
            "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    }
    assert_sysfs_describes(INTERLEAVED);
}

void unit_add_tests(TCase *tests)
{
    fixture_attach(tests);
    tcase_add_test(tests, node_gives_the_allowed_cpus_of_the_node);
    tcase_add_test(tests, socket_gives_every_node_of_the_socket);
    tcase_add_test(tests, exclusive_divides_whole_cores);
    tcase_add_test(tests, core_complex_assigns_caches_largest_first);
    tcase_add_test(tests, a_level_that_a_machine_lacks_falls_back_to_another);
    tcase_add_test(tests, workers_follow_the_order_of_visible_gpus);
    tcase_add_test(tests, other_vendors_are_bound_too);
    tcase_add_test(tests, this_machine_has_a_node_for_the_running_cpu);
    tcase_add_test(tests, sysfs_gives_the_same_topology_as_hwloc);
    tcase_add_test(tests, sysfs_may_show_no_nodes_and_no_caches);
}
