/*
 * --shards. Each worker is a slot, which runs one shard after another (see
 * launcher/shard_worker). This file exchanges the slots' requests and results
 * with the coordinator's queue. It sends the whole state at the start and on
 * each new connection, so a new coordinator can rebuild the queue.
 */
#include <event2/event.h>
#include <nettle/base16.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/services/shards/state.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

#define BITMAP_PIECE_BYTES 4096
#define BAR_INTERVAL_MS 250

void shards_send(const struct launcher_shards *shards,
                 struct shard_message body)
{
    body.attempt = shards->context->run->attempt;
    service_send(shards->context,
                 &(struct message){.type = MESSAGE_SHARD, .shard = body});
}

int shards_rank_of(const struct launcher_shards *shards,
                   const struct slot_link *slot)
{
    return shards->context->run->placement.first_rank +
           (int)(slot - shards->slots);
}

void shards_send_for_slot(const struct launcher_shards *shards,
                          const struct slot_link *slot, enum shard_op op,
                          int shard)
{
    shards_send(shards,
                (struct shard_message){
                    .op = op,
                    .rank = shards_rank_of(shards, slot),
                    .shard = shard,
                    .takes_copies = op == SHARD_WANT &&
                                    plan_on(shards->plan, OPT_SPECULATE)});
}

static void send_finished_shards(const struct launcher_shards *shards)
{
    size_t size = shard_job_bitmap_bytes(shards->job);

    for (size_t first = 0; first < size; first += BITMAP_PIECE_BYTES) {
        char hex[BASE16_ENCODE_LENGTH(BITMAP_PIECE_BYTES) + 1] = "";

        base16_encode_update(hex, MIN(size - first, BITMAP_PIECE_BYTES),
                             shards->job->finished + first);
        if (hex[strspn(hex, "0")])
            shards_send(shards,
                        (struct shard_message){.op = SHARD_FINISHED,
                                               .shard = (int)(8 * first),
                                               .text = hex});
    }
}

static void send_full_state(void *state)
{
    struct launcher_shards *shards = state;

    shards_send(shards,
                (struct shard_message){.op = SHARD_BEGIN,
                                       .sync_id = ++shards->sync_id,
                                       .count = shards->job->list.count});
    send_finished_shards(shards);
    for (int i = 0; i < shards->plan->workers; i++) {
        const struct slot_link *slot = &shards->slots[i];

        for (const struct assigned_shard *assigned = slot->assigned; assigned;
             assigned = assigned->next)
            shards_send_for_slot(shards, slot, SHARD_HOLD, assigned->shard);
        for (int want = 0; want < slot->wants; want++)
            shards_send_for_slot(shards, slot, SHARD_WANT, 0);
    }
    shards_send(shards, (struct shard_message){.op = SHARD_READY});
}

void shards_fail_run(const struct launcher_shards *shards,
                     const struct slot_link *slot, int exit_code,
                     const char *message, bool node_is_unfit)
{
    const struct service_context *context = shards->context;
    struct cause cause =
        cause_of_run(CAUSE_EXIT, context->node->name, message, 0);

    cause.exit_code = exit_code;
    cause.node_is_unfit = node_is_unfit;
    if (slot) {
        cause.rank = shards_rank_of(shards, slot);
        cause.local_rank = context->run->placement.first_local_rank +
                           (int)(slot - shards->slots);
    }
    service_fail(context, &cause);
}

static void draw_bar(struct launcher_shards *shards,
                     const struct shard_message *body)
{
    if (shards->bar_timer)
        progress_bar_draw(&shards->bar,
                          (struct shard_counts){shards->job->list.count,
                                                body->done, body->failed},
                          clock_now_ms());
}

static void handle_queue_over(struct launcher_shards *shards,
                              const struct message *message)
{
    message_copy(&shards->over_message, message);
    draw_bar(shards, &message->shard);
    progress_bar_end(&shards->bar);
    for (int i = 0; i < shards->plan->workers; i++) {
        shards->slots[i].wants = 0;
        slot_send_command(&shards->slots[i],
                          (struct slot_command){.op = SHARD_OVER}, 0, "");
    }
}

/* log_error shows this even under --quiet: old results could pass for new. */
static void report_skipped(const struct launcher_shards *shards,
                           const struct shard_message *body)
{
    const char *folder = plan_text(shards->plan, OPT_SHARD_DIR);
    struct shard_job *job = shards->job;
    bool is_old = body->op == SHARD_OLD_RESULTS;
    /* A new coordinator would also count the shards that this run finished. */
    bool is_repeat = is_old && job->reported_old_results;

    job->reported_old_results = true;
    if (is_repeat || body->done == 0 || !folder ||
        !plan_prints_for_run(shards->plan,
                             shards->context->run->placement.index))
        return;
    if (is_old)
        log_error("%d of %d shards are finished in %s, and are skipped",
                  body->done, job->list.count, folder);
    else
        log_error("%d of %d shards were skipped, because another run or a lost "
                  "node had put their results in %s meanwhile",
                  body->done, job->list.count, folder);
}

/*
 * Reports failed shards as this node's own failure. The coordinator that ended
 * the queue knows of them, but one that has rebuilt the run would not.
 */
static void fail_if_shards_failed(const struct launcher_shards *shards)
{
    const struct shard_message *over_message = &shards->over_message.shard;

    if (over_message->failed > 0)
        shards_fail_run(shards, NULL, over_message->exit_code,
                        over_message->text, false);
}

static void on_message(void *state, const struct message *message)
{
    struct launcher_shards *shards = state;
    const struct run_state *run = shards->context->run;
    const struct shard_message *body = &message->shard;

    if (message->type == MESSAGE_RUN_STATE &&
        message->run_state.phase == PHASE_STARTING)
        fail_if_shards_failed(shards);
    if (message->type != MESSAGE_SHARD || body->attempt != run->attempt ||
        body->sync_id != shards->sync_id ||
        shards->over_message.type == MESSAGE_SHARD ||
        body->shard >= shards->job->list.count)
        return;

    int worker = body->rank - run->placement.first_rank;
    struct slot_link *slot = worker >= 0 && worker < shards->plan->workers
                                 ? &shards->slots[worker]
                                 : NULL;
    if (body->op == SHARD_OVER) {
        handle_queue_over(shards, message);
    } else if (body->op == SHARD_COUNTS) {
        draw_bar(shards, body);
    } else if (body->op == SHARD_OLD_RESULTS ||
               body->op == SHARD_FOREIGN_RESULTS) {
        report_skipped(shards, body);
    } else if (body->op == SHARD_GRANT && slot) {
        slot_grant_shard(shards, slot, body);
    } else if (body->op == SHARD_CANCEL && slot) {
        slot_release_shard(slot, body->shard);
        slot_send_command(slot, (struct slot_command){.op = SHARD_CANCEL},
                          body->shard, "");
    }
}

static void on_worker_exited(void *state, int worker, int status)
{
    struct launcher_shards *shards = state;

    if (--shards->slots_alive == 0 &&
        shards->context->run->placement.members == 1)
        fail_if_shards_failed(shards);
}

static void bar_timer_cb(evutil_socket_t fd, short events, void *arg)
{
    struct launcher_shards *shards = arg;

    shards_send(shards, (struct shard_message){.op = SHARD_COUNTS});
    if (shards->over_message.type != MESSAGE_SHARD)
        timer_start(shards->bar_timer, BAR_INTERVAL_MS);
}

static void describe_job(const struct plan *plan, struct join *join)
{
    const struct shard_job *job = shard_job_get();

    if (!job)
        return;
    /* --max-restarts counts the retries of each shard, and not of the run. */
    join->max_restarts = 0;
    service_add_job_option(
        join, (struct job_option){.flag = "--shards", .value = job->list.name});
    if (job->folder)
        service_add_job_option(
            join, (struct job_option){.flag = "--shard-dir",
                                      .value = job->folder,
                                      .dir_stamp = job->folder_stamp});
}

static void *create(const struct service_context *context)
{
    const struct plan *plan = context->node->plan;
    struct shard_job *job = shard_job_get();
    bool prints_for_run =
        plan_prints_for_run(plan, context->run->placement.index);

    if (!job)
        return NULL;

    struct launcher_shards *shards = xcalloc(1, sizeof(*shards));
    *shards = (struct launcher_shards){
        .context = context,
        .plan = plan,
        .job = job,
        .slots = xcalloc(plan->workers + 1, sizeof(struct slot_link)),
        .slots_alive = plan->workers,
    };
    send_full_state(shards);
    if (prints_for_run && progress_bar_is_wanted() &&
        !plan_on(plan, OPT_QUIET)) {
        shards->bar_timer =
            xcheck(evtimer_new(context->base, bar_timer_cb, shards));
        timer_start(shards->bar_timer, 0);
    }
    return shards;
}

static void destroy(void *state)
{
    struct launcher_shards *shards = state;

    for (int i = 0; i < shards->plan->workers; i++)
        while (shards->slots[i].assigned)
            slot_release_shard(&shards->slots[i],
                               shards->slots[i].assigned->shard);
    if (shards->bar_timer)
        event_free(shards->bar_timer);
    progress_bar_end(&shards->bar);
    message_clear(&shards->over_message);
    free(shards->slots);
    free(shards);
}

const struct service shards_service = {
    .messages = MESSAGE_BIT(MESSAGE_SHARD) | MESSAGE_BIT(MESSAGE_RUN_STATE),
    .calls = shard_workers_calls,
    .check = shard_job_open,
    .describe_job = describe_job,
    .create = create,
    .destroy = destroy,
    .amend_worker = shard_workers_amend,
    .on_worker_exited = on_worker_exited,
    .on_hang_up = shard_workers_on_hang_up,
    .on_message = on_message,
    .on_reconnect = send_full_state,
};
