#include "src/health/checker.h"

#include <stdlib.h>
#include <string.h>

#include "src/health/check_process.h"
#include "src/health/checks.h"
#include "src/util/clock.h"
#include "src/util/parse.h"
#include "src/util/suspend_clock.h"
#include "src/util/xalloc.h"

/* The clock notices a suspension of the job only when its timer is late. */
#define TICK_INTERVAL_MS 500

enum source_id {
    SOURCE_GPUS, /* this process lives on between rounds, to wait for Xids */
    SOURCE_HOST,
    SOURCE_COMMAND,
    SOURCE_COUNT,
};

/* One process that answers. Its lines are kept as WORD=TEXT. */
struct source {
    struct health_checker *checker;
    struct check_process process;
    bool is_wanted;
    int answers_owed;
    int64_t deadline_ms; /* NEVER unless the round waits for it */
    bool is_stuck;       /* it has missed a deadline, and owes that answer */
    char *line_if_stuck;
    struct strv partial, answer;
};

struct health_checker {
    struct health_settings settings;
    void (*changed)(void *arg);
    void *arg;
    struct suspend_clock clock;
    struct source sources[SOURCE_COUNT];
    bool has_news;           /* for the changed callback */
    struct strv were_active; /* InfiniBand ports */
    char *hardware_xid, *program_xid;
    bool memory_is_held;
    bool nvml_has_crashed; /* since the last round began */
    char *finding;         /* of the last result */
};

static void gpus_body(void *arg)
{
    check_gpus(((const struct health_checker *)arg)->settings.env);
    check_print(LINE_UNAVAILABLE, "%s", "");
}

/* The folders come last, since a dead mount stops all that follows. */
static void host_body(void *arg)
{
    const struct health_checker *checker = arg;

    check_infiniband(&checker->were_active);
    check_folders(checker->settings.env);
    check_print(LINE_DONE, "%s", "");
}

static void command_body(void *arg)
{
    const struct health_settings *settings =
        &((const struct health_checker *)arg)->settings;

    check_with_command(settings->command, settings->env,
                       duration_label(settings->timeout_ms).text);
    check_print(LINE_DONE, "%s", "");
}

static void tell_soon(struct health_checker *checker)
{
    checker->has_news = true;
    suspend_clock_wake_at(&checker->clock, 0);
}

static void keep_line(struct source *source, const char *line)
{
    char *kept = strv_push(&source->partial, line);
    char *blank = strchr(kept, ' ');

    if (blank)
        *blank = '=';
}

/* What has come so far becomes the source's answer. */
static void end_answer(struct source *source)
{
    strv_clear(&source->answer);
    source->answer = source->partial;
    source->partial = (struct strv){0};
    free(source->line_if_stuck);
    source->line_if_stuck = NULL;
    if (source->answers_owed == 0) {
        source->deadline_ms = NEVER;
        source->is_stuck = false;
    }
    tell_soon(source->checker);
}

static void keep_first(char **kept, const char *text)
{
    if (!*kept)
        *kept = xstrdup(text);
}

/* Returns whether the line is one that holds beyond its answer. */
static bool handle_event(struct health_checker *checker, const char *word,
                         const char *text)
{
    if (streq(word, LINE_HARDWARE_XID))
        keep_first(&checker->hardware_xid, text);
    else if (streq(word, LINE_PROGRAM_XID))
        keep_first(&checker->program_xid, text);
    else if (streq(word, LINE_MEMORY_HELD) || streq(word, LINE_MEMORY_FREED))
        checker->memory_is_held = streq(word, LINE_MEMORY_HELD);
    else
        return false;
    tell_soon(checker);
    return true;
}

static void handle_end_of_process(struct source *source)
{
    if (source == &source->checker->sources[SOURCE_GPUS] && source->is_wanted) {
        source->checker->nvml_has_crashed = true;
        handle_event(source->checker, LINE_MEMORY_FREED, "");
    }
    if (source->answers_owed == 0)
        return;
    source->answers_owed = 0;
    end_answer(source);
}

static void line_read_cb(char *line, void *arg)
{
    struct source *source = arg;
    struct health_checker *checker = source->checker;

    if (!line) {
        handle_end_of_process(source);
        return;
    }

    size_t length = strcspn(line, " ");
    char *word = xstrndup(line, length);
    const char *text = line + length + (line[length] == ' ');
    if (streq(word, LINE_DONE) || streq(word, LINE_UNAVAILABLE)) {
        source->is_wanted = streq(word, LINE_DONE);
        source->answers_owed =
            source->is_wanted ? MAX(source->answers_owed - 1, 0) : 0;
        end_answer(source);
    } else if (streq(word, LINE_IF_STUCK)) {
        free(source->line_if_stuck);
        source->line_if_stuck = xstrdup(text);
    } else if (streq(word, LINE_ACTIVE_PORT)) {
        if (!strv_contains(&checker->were_active, text))
            strv_push(&checker->were_active, text);
    } else if (!handle_event(checker, word, text)) {
        keep_line(source, line);
    }
    free(word);
}

/*
 * rankrun-nvml is left running. It may only be slow, and each new one would get
 * stuck in the same driver. No round waits for it until it has answered.
 */
static void give_up_on(struct source *source)
{
    if (source == &source->checker->sources[SOURCE_GPUS]) {
        source->is_stuck = true;
        source->deadline_ms = NEVER;
        return;
    }
    check_process_kill(&source->process);
    if (source->line_if_stuck)
        keep_line(source, source->line_if_stuck);
    source->answers_owed = 0;
    end_answer(source);
}

static void tick_cb(int fd, short events, void *arg)
{
    struct health_checker *checker = arg;
    int64_t now_ms = suspend_clock_read(&checker->clock), next_ms = NEVER;

    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        struct source *source = &checker->sources[id];

        if (now_ms >= source->deadline_ms)
            give_up_on(source);
        next_ms = MIN(next_ms, source->deadline_ms);
    }
    suspend_clock_wake_at(
        &checker->clock,
        next_ms == NEVER ? NEVER : MIN(next_ms, now_ms + TICK_INTERVAL_MS));
    if (next_ms == NEVER && checker->has_news) {
        checker->has_news = false;
        checker->changed(checker->arg);
    }
}

static void ask(struct health_checker *checker, enum source_id id)
{
    static void (*const bodies[SOURCE_COUNT])(void *) = {
        [SOURCE_GPUS] = gpus_body,
        [SOURCE_HOST] = host_body,
        [SOURCE_COMMAND] = command_body,
    };
    struct source *source = &checker->sources[id];
    int64_t timeout_ms = checker->settings.timeout_ms;

    if (id == SOURCE_GPUS && source->process.socket) {
        check_process_ask_again(&source->process);
        source->answers_owed++;
    } else {
        check_process_kill(&source->process);
        strv_clear(&source->partial);
        source->answers_owed =
            check_process_start(&source->process, bodies[id], checker);
    }
    if (source->answers_owed == 0)
        end_answer(source);
    else if (!source->is_stuck)
        source->deadline_ms =
            suspend_clock_read(&checker->clock) +
            (id == SOURCE_COMMAND
                 ? timeout_ms
                 : MIN(timeout_ms, BUILT_IN_CHECKS_TIMEOUT_MS));
}

void health_checker_start(struct health_checker *checker)
{
    checker->nvml_has_crashed = false;
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (checker->sources[id].is_wanted)
            ask(checker, id);
    tell_soon(checker);
}

struct health_checker *health_checker_create(struct event_base *base,
                                             struct health_settings settings,
                                             void (*changed)(void *arg),
                                             void *arg)
{
    struct health_checker *checker = xcalloc(1, sizeof(*checker));

    *checker = (struct health_checker){settings, changed, .arg = arg};
    suspend_clock_init(&checker->clock, base, tick_cb, checker);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        checker->sources[id] = (struct source){
            checker,
            {base, settings.argv, line_read_cb, .arg = &checker->sources[id]},
            .deadline_ms = NEVER};
    checker->sources[SOURCE_GPUS].is_wanted = settings.checks_gpus;
    checker->sources[SOURCE_HOST].is_wanted = settings.checks_host;
    checker->sources[SOURCE_COMMAND].is_wanted = settings.command != NULL;
    return checker;
}

void health_checker_destroy(struct health_checker *checker)
{
    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        struct source *source = &checker->sources[id];

        check_process_kill(&source->process);
        free(source->line_if_stuck);
        strv_clear(&source->partial);
        strv_clear(&source->answer);
    }
    suspend_clock_clear(&checker->clock);
    strv_clear(&checker->were_active);
    free(checker->hardware_xid);
    free(checker->program_xid);
    free(checker->finding);
    free(checker);
}

static void add_texts(struct strv *texts, const struct health_checker *checker,
                      const char *word)
{
    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        const struct strv *answer = &checker->sources[id].answer;

        for (size_t i = 0; i < answer->count; i++) {
            const char *rest = str_skip_prefix(answer->items[i], word);

            if (rest && *rest == '=')
                strv_push(texts, rest + 1);
        }
    }
}

const char *health_checker_fact(const struct health_checker *checker,
                                const char *word)
{
    const char *text = NULL;

    for (enum source_id id = 0; id < SOURCE_COUNT && !text; id++)
        text = env_get(checker->sources[id].answer.items, word);
    return text;
}

struct node_health health_checker_result(struct health_checker *checker)
{
    static const char *const words[] = {
        [NODE_FAULT_GPU] = LINE_GPU,
        [NODE_FAULT_INFINIBAND] = LINE_INFINIBAND,
        [NODE_FAULT_HEALTH_CHECK] = LINE_HEALTH_CHECK,
        [NODE_FAULT_FOLDER] = LINE_FOLDER,
    };
    struct node_health health = {
        .has_result = true,
        .program_xid = checker->program_xid,
        .driver = health_checker_fact(checker, LINE_DRIVER),
        .ports = health_checker_fact(checker, LINE_PORTS)};
    struct strv findings = {0};

    if (checker->hardware_xid)
        strv_push(&findings, checker->hardware_xid);
    for (int fault = NODE_FAULT_GPU; fault <= NODE_FAULT_FOLDER; fault++) {
        add_texts(&findings, checker, words[fault]);
        if (findings.count > 0 && !health.fault)
            health.fault = fault;
    }
    free(checker->finding);
    checker->finding = strv_join(&findings, "; ");
    str_truncate(checker->finding, FINDING_MAX_BYTES);
    health.finding = health.fault ? checker->finding : NULL;
    strv_clear(&findings);
    return health;
}

const char *health_checker_nvml_problem(const struct health_checker *checker)
{
    if (checker->sources[SOURCE_GPUS].is_stuck)
        return "NVML does not answer, so the driver may be stuck";
    return checker->nvml_has_crashed
               ? "NVML has crashed, and is not asked again before a restart"
               : NULL;
}

bool health_checker_memory_is_held(const struct health_checker *checker)
{
    return checker->memory_is_held;
}

void health_checker_forget_program_xid(struct health_checker *checker)
{
    free(checker->program_xid);
    checker->program_xid = NULL;
}
