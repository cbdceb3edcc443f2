/*
 * The record has two lines, and two commands count as the same if either line
 * is equal:
 *
 * 1. The command line, with the script's full path. This lets a user fix the
 *    script and resume the run.
 * 2. A digest, in which the script's content replaces its folder. This lets the
 *    script have another path on another node, or in the next job.
 */
#include "src/shards/command_record.h"

#include <errno.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/shards/locks.h"
#include "src/shards/results.h"
#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define RECORD_FILE ".rankrun-command"
#define RECORD_MAX_BYTES (64 << 20)
#define SCRIPT_MAX_BYTES (16 << 20)
#define DIGEST_BYTES 12
#define READ_TRIES 5
/* A message shows this much of a command before the first difference. */
#define CONTEXT_BYTES 120

struct command_record {
    char *command_line;
    char digest[BASE16_ENCODE_LENGTH(DIGEST_BYTES) + 1];
    uint32_t hash; /* the start of the digest */
};

/* Returns the script's full path, or NULL for a module or a program on PATH. */
static char *script_path(const struct plan *plan)
{
    const char *argument = plan->command.items[0];
    bool is_on_path = !strchr(argument, '/') && plan_on(plan, OPT_NO_PYTHON) &&
                      !plan_on(plan, OPT_RUN_PATH);
    struct stat status;

    /* Reading a pipe would take the script away from the workers. */
    if (plan_on(plan, OPT_MODULE) || is_on_path ||
        stat(argument, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    return realpath(argument, NULL);
}

static char *quote_command(const struct plan *plan, const char *script)
{
    const struct strv *command = &plan->command;
    struct strv arguments = {0};

    if (plan_on(plan, OPT_MODULE))
        strv_push(&arguments, "-m");
    for (size_t i = 0; i < command->count; i++)
        strv_take(
            &arguments,
            str_shell_quote(i == 0 && script ? script : command->items[i]));

    char *joined = strv_join(&arguments, " ");
    char *line = str_printable(joined);
    free(joined);
    strv_clear(&arguments);
    return line;
}

static void hash_argument(struct sha256_ctx *hash, const char *argument)
{
    sha256_update(hash, strlen(argument) + 1, (const uint8_t *)argument);
}

static void hash_script(struct sha256_ctx *hash, const char *argument,
                        const char *script)
{
    size_t length = 0;
    char *content =
        script ? file_read(script, SCRIPT_MAX_BYTES, &length) : NULL;

    hash_argument(hash, content ? basename(argument) : argument);
    if (content)
        sha256_update(hash, length, (const uint8_t *)content);
    free(content);
}

static struct command_record record_of(const struct plan *plan)
{
    const struct strv *command = &plan->command;
    char *script = script_path(plan);
    struct command_record record = {.command_line =
                                        quote_command(plan, script)};
    uint8_t digest[DIGEST_BYTES];
    struct sha256_ctx hash;

    sha256_init(&hash);
    hash_script(&hash, command->items[0], script);
    free(script);
    for (size_t i = 1; i < command->count; i++)
        hash_argument(&hash, command->items[i]);
    sha256_digest(&hash, sizeof(digest), digest);
    base16_encode_update(record.digest, sizeof(digest), digest);
    memcpy(&record.hash, digest, sizeof(record.hash));
    return record;
}

static int read_record(const char *path, struct command_record *record)
{
    int tries = 0;

    /* NFS fails the read if another node replaces the file meanwhile. */
    do
        record->command_line = file_read(path, RECORD_MAX_BYTES, NULL);
    while (!record->command_line && errno == ESTALE && ++tries < READ_TRIES);
    if (!record->command_line)
        return -1;

    char *rest = record->command_line;
    strsep(&rest, "\n");
    snprintf(record->digest, sizeof(record->digest), "%s", rest ? rest : "");
    return 0;
}

static int write_record(const char *folder, const char *path,
                        const struct command_record *record, bool replaces)
{
    char *text = xasprintf("%s\n%s%s", record->command_line, record->digest,
                           replaces ? "\n" : "");
    int result = replaces ? file_replace(path, text, strlen(text))
                          : results_write_once(folder, path, text);
    int reason = errno;

    free(text);
    errno = reason;
    return result;
}

static int refuse(const char *folder, bool has_results, const char *old,
                  const char *new, struct error *error)
{
    size_t same = 0;

    while (old[same] && old[same] == new[same])
        same++;

    size_t skipped = same > CONTEXT_BYTES ? same - CONTEXT_BYTES : 0;
    const char *dots = skipped ? "..." : "";
    return error_set(error,
                     "%.150s %s a different command: that is `%s%.200s`, and "
                     "this one is `%s%.200s`; choose another --shard-dir, or "
                     "give --allow-new-command to keep its results and go on",
                     folder,
                     has_results ? "holds the results of" : "is in use by",
                     dots, old + skipped, dots, new + skipped);
}

/*
 * Accepts results that have no record, as earlier releases left them. A failure
 * to write the record is ignored, since a finished folder may be read-only.
 */
static void adopt_results(const struct plan *plan, const char *path,
                          const struct command_record *own)
{
    const char *folder = plan_text(plan, OPT_SHARD_DIR);

    /* Only one launcher writes the record, so that the warning comes once. */
    if (!plan_prints_for_run(plan, plan->slurm.task_id))
        return;
    write_record(folder, path, own, false);
    if (!plan_on(plan, OPT_ALLOW_NEW_COMMAND))
        log_warning("%s does not say which command made its results, so they "
                    "are taken to be this command's; if they are not, choose "
                    "another --shard-dir",
                    folder);
}

static int claim_folder(const struct plan *plan, const char *path,
                        const struct command_record *own, bool has_results,
                        struct error *error)
{
    const char *folder = plan_text(plan, OPT_SHARD_DIR);
    struct command_record old = {0};
    struct locks locks;

    /* The locks stay open, so that a run that starts later sees our mark. */
    locks_open(&locks, folder, false);

    bool used_by_other_command = locks_mark_command(&locks, own->hash);
    bool has_record = access(path, F_OK) == 0;
    if (!has_record && has_results) {
        adopt_results(plan, path, own);
        return 0;
    }
    if ((!has_record && write_record(folder, path, own, false) < 0) ||
        read_record(path, &old) < 0)
        return error_set(error, "cannot use %s: %m", path);

    bool differs = !streq(old.command_line, own->command_line) &&
                   !streq(old.digest, own->digest);
    int result = 0;
    /*
     * We may replace the record of a command that has ended without any result,
     * as after a typo.
     */
    if (differs && (has_results || used_by_other_command) &&
        !plan_on(plan, OPT_ALLOW_NEW_COMMAND))
        result = refuse(folder, has_results, old.command_line,
                        own->command_line, error);
    else if (differs && write_record(folder, path, own, true) < 0)
        result = error_set(error, "cannot write %s: %m", path);
    free(old.command_line);
    return result;
}

int command_record_check(const struct plan *plan, bool has_results,
                         struct error *error)
{
    char *path = xasprintf("%s/" RECORD_FILE, plan_text(plan, OPT_SHARD_DIR));
    struct command_record own = record_of(plan);
    int result = claim_folder(plan, path, &own, has_results, error);

    free(own.command_line);
    free(path);
    return result;
}
