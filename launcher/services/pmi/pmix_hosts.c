#include "launcher/services/pmi/pmix_hosts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

#include "src/pmix/helper_message.h"
#include "src/util/file.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

#define BOOT_ID_MAX_BYTES 64

/* A record is these strings, each with its NUL. */
enum record_field {
    RECORD_WORKERS,
    RECORD_HOST_KEY,
    RECORD_HOSTNAME,
    RECORD_SOCKET,
    RECORD_FIELD_COUNT,
};

struct known_host {
    const char *key;
    const char *socket;
    char *name;
    struct strv ranks;
    UT_hash_handle hh, name_hh;
};

struct known_hosts {
    struct known_host *by_key; /* in the order of their lowest ranks */
    struct known_host *by_name;
};

static void append_text(struct bytes *bytes, const char *text)
{
    bytes_append(bytes, text, strlen(text) + 1);
}

/*
 * Launchers can share a server if they have the same user, loopback address and
 * shared memory. With containers, a host name alone does not show that.
 */
static char *make_host_key(const char *hostname)
{
    char *boot_id =
        file_read("/proc/sys/kernel/random/boot_id", BOOT_ID_MAX_BYTES, NULL);
    struct stat network = {0}, memory = {0};

    stat("/proc/self/ns/net", &network);
    stat("/dev/shm", &memory);

    char *key = xasprintf(
        "%s %s %u %lu %lu", hostname, boot_id ? str_trim(boot_id) : "",
        geteuid(), (unsigned long)network.st_ino, (unsigned long)memory.st_dev);
    free(boot_id);
    return key;
}

struct bytes pmix_hosts_make_record(int workers, const char *hostname,
                                    const char *socket)
{
    char *count = xasprintf("%d", workers);
    char *key = make_host_key(hostname);
    const char *fields[] = {[RECORD_WORKERS] = count,
                            [RECORD_HOST_KEY] = key,
                            [RECORD_HOSTNAME] = hostname,
                            [RECORD_SOCKET] = socket};
    struct bytes record = {0};

    for (int i = 0; i < RECORD_FIELD_COUNT; i++)
        append_text(&record, fields[i]);
    free(count);
    free(key);
    return record;
}

/* PMIx tells hosts apart by their names without the domain. */
static char *make_unique_name(const struct known_hosts *hosts,
                              const char *hostname)
{
    int length = (int)strcspn(hostname, ".,");
    char *name = xstrndup(hostname, length);
    const struct known_host *other;

    for (unsigned number = HASH_COUNT(hosts->by_key);; number++) {
        HASH_FIND(name_hh, hosts->by_name, name, strlen(name), other);
        if (!other)
            return name;
        free(name);
        name = xasprintf("%.*s-%u", length, hostname, number);
    }
}

static struct known_host *find_or_add_host(struct known_hosts *hosts,
                                           const char *const *record)
{
    struct known_host *host;

    HASH_FIND_STR(hosts->by_key, record[RECORD_HOST_KEY], host);
    if (host)
        return host;
    host = xcalloc(1, sizeof(*host));
    host->key = record[RECORD_HOST_KEY];
    host->socket = record[RECORD_SOCKET];
    host->name = make_unique_name(hosts, record[RECORD_HOSTNAME]);
    HASH_ADD_KEYPTR(hh, hosts->by_key, host->key, strlen(host->key), host);
    HASH_ADD_KEYPTR(name_hh, hosts->by_name, host->name, strlen(host->name),
                    host);
    return host;
}

static void forget_hosts(struct known_hosts *hosts)
{
    struct known_host *host = hosts->by_key, *next;

    HASH_CLEAR(name_hh, hosts->by_name);
    HASH_CLEAR(hh, hosts->by_key);
    for (; host; host = next) {
        next = host->hh.next;
        free(host->name);
        strv_clear(&host->ranks);
        free(host);
    }
}

/* Returns the host of own_rank, or NULL. */
static const struct known_host *read_records(struct known_hosts *hosts,
                                             const struct bytes *records,
                                             int own_rank, int world_size)
{
    const struct known_host *own = NULL;
    size_t offset = 0;

    for (int rank = 0, workers; rank < world_size;) {
        const char *record[RECORD_FIELD_COUNT];

        for (int i = 0; i < RECORD_FIELD_COUNT; i++)
            if (!(record[i] = bytes_next_text(records, &offset)))
                return NULL;
        if (!parse_int(record[RECORD_WORKERS], 1, world_size - rank, &workers))
            return NULL;

        struct known_host *host = find_or_add_host(hosts, record);
        if (rank == own_rank)
            own = host;
        while (workers-- > 0)
            strv_pushf(&host->ranks, "%d", rank++);
    }
    return own;
}

static struct bytes describe_job(const struct known_hosts *hosts,
                                 const struct known_host *own,
                                 const char *namespace, int world_size)
{
    struct strv names = {0}, ranks = {0};
    struct bytes job = {0};

    for (const struct known_host *host = hosts->by_key; host;
         host = host->hh.next) {
        strv_push(&names, host->name);
        strv_take(&ranks, strv_join(&host->ranks, ","));
    }

    char *fields[] = {[JOB_NAMESPACE] = xstrdup(namespace),
                      [JOB_WORLD_SIZE] = xasprintf("%d", world_size),
                      [JOB_OWN_HOST] = xstrdup(own->name),
                      [JOB_OWN_RANKS] = strv_join(&own->ranks, ","),
                      [JOB_ALL_HOSTS] = strv_join(&names, ","),
                      [JOB_ALL_RANKS] = strv_join(&ranks, ";")};
    for (int i = 0; i < JOB_FIELD_COUNT; i++) {
        append_text(&job, fields[i]);
        free(fields[i]);
    }
    strv_clear(&names);
    strv_clear(&ranks);
    return job;
}

bool pmix_hosts_find(const struct bytes *records, int first_rank,
                     int world_size, struct pmix_host *found)
{
    struct known_hosts hosts = {0};
    const struct known_host *own =
        read_records(&hosts, records, first_rank, world_size);
    bool valid = own && hosts.by_key;

    /*
     * The socket of rank 0's launcher has a random name for each attempt, so it
     * also serves as the name of the namespace.
     */
    if (valid)
        *found = (struct pmix_host){
            xstrdup(own->socket),
            describe_job(&hosts, own, hosts.by_key->socket, world_size)};
    forget_hosts(&hosts);
    return valid;
}

void pmix_host_clear(struct pmix_host *host)
{
    free(host->socket);
    bytes_clear(&host->job);
}
