/* The launcher's side of its slots: how they start, and what they say. */
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "launcher/common/command.h"
#include "launcher/common/script.h"
#include "launcher/services/shards/state.h"
#include "launcher/shard_worker/main.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define ITEM_SHOWN_BYTES 100
#define PROGRESS_INTERVAL_MS 50
#define OWN_PROGRAM "/proc/self/exe"
#define LOCK_TIMEOUT_MAX_MS 30000

static int64_t lock_timeout_ms(const struct plan *plan)
{
    return plan_on(plan, OPT_SPECULATE)
               ? 0
               : MIN(plan_number(plan, OPT_NODE_TIMEOUT), LOCK_TIMEOUT_MAX_MS);
}

void slots_amend_worker(void *state, int worker, struct spawn *spawn)
{
    struct shards *shards = state;
    const struct plan *plan = shards->plan;
    const char *script = script_path(plan);
    struct strv argv = {0};

    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *executed = (const char *)getauxval(AT_EXECFN);
    strv_push(&argv, access(OWN_PROGRAM, X_OK) == 0 ? OWN_PROGRAM : executed);
    strv_push(&argv, SHARD_SLOT_ARGUMENT);
    strv_push(&argv, shards->job->folder ? shards->job->folder : "");
    strv_push(&argv, plan_text(plan, OPT_SIGNALS_TO_HANDLE));
    strv_pushf(&argv, "%d", plan->checkpoint.signal);
    strv_push(&argv, script ? script : "");
    strv_pushf(&argv, "%lld", (long long)plan_number(plan, OPT_HANG_WARN));
    strv_pushf(&argv, "%lld", (long long)plan_number(plan, OPT_HANG_TIMEOUT));
    strv_pushf(&argv, "%lld", (long long)lock_timeout_ms(plan));
    strv_extend(&argv, spawn->argv.items);
    strv_clear(&spawn->argv);
    spawn->argv = argv;
    env_set(&spawn->env, "TORCHELASTIC_MAX_RESTARTS", "%s",
            plan_text(plan, OPT_MAX_RESTARTS));
}

void slots_order(const struct slot_line *slot, struct slot_order order,
                 int shard, const char *item)
{
    size_t length = sizeof(order) + strlen(item);
    char *body = xcalloc(length + 1, 1);

    memcpy(body, &order, sizeof(order));
    memcpy(body + sizeof(order), item, strlen(item) + 1);
    if (slot->caller)
        caller_answer(slot->caller, shard, body, length);
    free(body);
}

/* Returns how often the shard had failed before. */
int slots_release(struct slot_line *slot, int shard)
{
    struct held *held;

    DL_SEARCH_SCALAR(slot->held, held, shard, shard);
    if (!held)
        return 0;

    int failures = held->failures;
    DL_DELETE(slot->held, held);
    free(held);
    return failures;
}

/* "shard 4 (e.csv) on node1" */
static char *name_shard(const struct shards *shards, int shard)
{
    const char *node = shards->context->node->name;
    char *item = shard_list_item(&shards->job->list, shard);
    char *name = shards->job->list.items
                     ? xasprintf("shard %d (%.*s) on %s", shard,
                                 ITEM_SHOWN_BYTES, item, node)
                     : xasprintf("shard %d on %s", shard, node);

    free(item);
    return name;
}

void slots_grant(struct shards *shards, struct slot_line *slot,
                 const struct shard_message *body)
{
    struct held *held = xcalloc(1, sizeof(*held));
    char *item = shard_list_item(&shards->job->list, body->shard);

    if (body->is_copy) {
        char *name = name_shard(shards, body->shard);

        log_info("starting another copy of %s, because it is slow "
                 "(--speculate)",
                 name);
        free(name);
    }
    *held = (struct held){.shard = body->shard, .failures = body->failed};
    DL_APPEND(slot->held, held);
    slot->wants--;
    slots_order(slot, (struct slot_order){SHARD_GRANT, body->failed},
                body->shard, item);
    free(item);
}

static void take_failure(struct shards *shards, struct slot_line *slot,
                         int shard, const struct call *call)
{
    int retries = (int)plan_number(shards->plan, OPT_MAX_RESTARTS), status;
    int failures = slots_release(slot, shard);
    char *name = name_shard(shards, shard);

    memcpy(&status, call->body, sizeof(status));

    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    char *text =
        xasprintf("%s: %.*s", name, (int)(call->length - sizeof(status)),
                  call->body + sizeof(status));
    if (retries > 0)
        log_warning("%s (try %d of %ld)", text, failures + 1, retries + 1L);
    else
        log_warning("%s", text);
    shards_say(shards, (struct shard_message){
                           .op = SHARD_FAILED,
                           .rank = shards_rank_of(shards, slot),
                           .shard = shard,
                           .retries = retries,
                           .exit_code = signal ? EXIT_SIGNAL_BASE + signal
                                               : WEXITSTATUS(status),
                           .signal = signal,
                           .text = text});
    free(text);
    free(name);
}

static void take_want(void *state, const struct call *call)
{
    struct shards *shards = state;
    struct slot_line *slot = &shards->slots[call->worker];

    slot->caller = call->caller;
    if (shards->ending.type == MESSAGE_SHARD) {
        slots_order(slot, (struct slot_order){.op = SHARD_OVER}, 0, "");
        return;
    }
    slot->wants++;
    shards_say_of(shards, slot, SHARD_WANT, 0);
}

static void take_result(struct shards *shards, struct slot_line *slot,
                        int shard, bool was_found)
{
    slots_release(slot, shard);
    shard_job_note_finished(shards->job, shard);
    /* How soon a result is found says nothing of how long one takes. */
    shards_say(shards,
               (struct shard_message){
                   .op = SHARD_DONE,
                   .rank = was_found ? NO_RANK : shards_rank_of(shards, slot),
                   .shard = shard});
}

static void warn_of_idleness(const struct shards *shards, int shard)
{
    char *name = name_shard(shards, shard);

    log_warning("%s: no progress for %s", name,
                duration_label(plan_number(shards->plan, OPT_HANG_WARN)).text);
    free(name);
}

static void warn_of_lock(const struct shards *shards, int shard, bool is_stale)
{
    char *name = name_shard(shards, shard);

    if (is_stale)
        log_warning("%s starts although it is locked, because the holder of "
                    "the lock has been silent for %s; if a suspended or killed "
                    "run still has processes at this shard, end them",
                    name, duration_label(lock_timeout_ms(shards->plan)).text);
    else if (!shards->job->warned_of_lock)
        log_warning("%s waits, because it is still running elsewhere; another "
                    "run may be using --shard-dir %s",
                    name, plan_text(shards->plan, OPT_SHARD_DIR));
    shards->job->warned_of_lock = true;
    free(name);
}

static void warn_of_leftover(const struct shards *shards,
                             const struct call *call)
{
    char *name = name_shard(shards, (int)call->number);

    if (!shards->job->warned_of_leftover)
        log_warning("%s left %.*s running, which was stopped; if that process "
                    "does part of the work, make the command wait for it",
                    name, (int)call->length, call->body);
    shards->job->warned_of_leftover = true;
    free(name);
}

/* Handles the calls whose number is a shard. */
static void take_word_of_shard(void *state, const struct call *call)
{
    struct shards *shards = state;
    struct slot_line *slot = &shards->slots[call->worker];
    int shard = (int)call->number;

    if (call->number < 0 || call->number >= shards->job->list.count) {
        caller_refuse(call->caller, UNSERVED_CALL);
        return;
    }
    if (call->kind == CALL_SHARD_DONE || call->kind == CALL_SHARD_FOUND) {
        take_result(shards, slot, shard, call->kind == CALL_SHARD_FOUND);
    } else if (call->kind == CALL_SHARD_FAILED && call->length >= sizeof(int)) {
        take_failure(shards, slot, shard, call);
    } else if (call->kind == CALL_SHARD_RETURN) {
        slots_release(slot, shard);
        shards_say_of(shards, slot, SHARD_RETURN, shard);
    } else if (call->kind == CALL_SHARD_IDLE) {
        warn_of_idleness(shards, shard);
    } else if (call->kind == CALL_SHARD_LEFTOVER && call->length > 0) {
        warn_of_leftover(shards, call);
    } else if (call->kind == CALL_SHARD_LOCKED ||
               call->kind == CALL_SHARD_STALE_LOCK) {
        warn_of_lock(shards, shard, call->kind == CALL_SHARD_STALE_LOCK);
    } else {
        caller_refuse(call->caller, UNSERVED_CALL);
    }
}

static void give_up(void *state, const struct call *call)
{
    const struct shards *shards = state;
    bool has_run = call->kind == CALL_SHARD_HOPELESS;
    int number = (int)call->number;
    char *text =
        has_run ? xstrndup(call->body, call->length)
                : command_explain_failure(
                      shards->plan, shards->context->node->program, number);

    shards_fail_run(shards, &shards->slots[call->worker],
                    has_run ? number & UINT8_MAX : command_failure_code(number),
                    text);
    free(text);
}

static void pass_progress_on(void *state, const struct call *call)
{
    struct slot_line *slot = &((struct shards *)state)->slots[call->worker];

    if (clock_now_ms() < slot->progress_ms + PROGRESS_INTERVAL_MS)
        return;
    slot->progress_ms = clock_now_ms();
    slots_order(slot, (struct slot_order){.op = SLOT_PROGRESS}, 0, "");
}

const struct call_route slots_calls[] = {
    {CALL_PROGRESS, pass_progress_on},
    {CALL_SHARD_WANT, take_want},
    {CALL_SHARD_CANNOT_RUN, give_up},
    {CALL_SHARD_HOPELESS, give_up},
    {CALL_SHARD_DONE, take_word_of_shard},
    {CALL_SHARD_FOUND, take_word_of_shard},
    {CALL_SHARD_FAILED, take_word_of_shard},
    {CALL_SHARD_RETURN, take_word_of_shard},
    {CALL_SHARD_IDLE, take_word_of_shard},
    {CALL_SHARD_LOCKED, take_word_of_shard},
    {CALL_SHARD_STALE_LOCK, take_word_of_shard},
    {CALL_SHARD_LEFTOVER, take_word_of_shard},
    {0},
};

void slots_hung_up(void *state, struct caller *caller)
{
    struct shards *shards = state;

    for (int i = 0; i < shards->plan->workers; i++)
        if (shards->slots[i].caller == caller)
            shards->slots[i].caller = NULL;
}
