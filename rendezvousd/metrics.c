#include "rendezvousd/metrics.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <stdlib.h>

#include "rendezvousd/http_port.h"
#include "rendezvousd/run_metrics.h"
#include "src/coordinator/status.h"

#define REQUEST_MAX_BYTES 8192
#define REQUEST_TIMEOUT_SECONDS 10

static void declare(struct evbuffer *out, const char *name, const char *type,
                    const char *help)
{
    evbuffer_add_printf(out,
                        "# HELP rendezvousd_%s %s\n# TYPE rendezvousd_%s %s\n",
                        name, help, name, type);
}

static void gauge(struct evbuffer *out, const char *name, const char *help,
                  long value)
{
    declare(out, name, "gauge", help);
    evbuffer_add_printf(out, "rendezvousd_%s %ld\n", name, value);
}

static void sample(struct evbuffer *out, const char *name, const char *label,
                   const char *text, long value)
{
    evbuffer_add_printf(out, "rendezvousd_%s{%s=\"%s\"} %ld\n", name, label,
                        text, value);
}

static void write_node_failures(struct evbuffer *out, json_t *nodes)
{
    const char *node, *cause;
    json_t *causes, *count;

    declare(out, "node_failures_total", "counter",
            "Attempts that failed on a node, and times that it was found bad.");
    json_object_foreach (nodes, node, causes) {
        struct strbuf labels;

        strbuf_open(&labels);
        metrics_print_label(labels.stream, "node", node);
        strbuf_close(&labels);
        json_object_foreach (causes, cause, count)
            evbuffer_add_printf(
                out, "rendezvousd_node_failures_total{%s,cause=\"%s\"} %lld\n",
                labels.bytes, cause, json_integer_value(count));
        free(labels.bytes);
    }
}

static void reply(struct evhttp_request *request)
{
    evhttp_add_header(evhttp_request_get_output_headers(request),
                      "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    /* libevent 2.1 would send the body after the headers of a HEAD too. */
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
        evbuffer_drain(evhttp_request_get_output_buffer(request), EV_SIZE_MAX);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void metrics_cb(struct evhttp_request *request, void *server)
{
    struct evbuffer *out = evhttp_request_get_output_buffer(request);
    struct server_counters counters = server_counters(server);

    declare(out, "build_info", "gauge", "The release that is running.");
    sample(out, "build_info", "version", PACKAGE_VERSION, 1);
    declare(out, "runs", "gauge", "Runs that the daemon holds.");
    for (enum phase phase = 0; phase <= PHASE_OVER; phase++)
        sample(out, "runs", "state", status_phase_name(phase),
               counters.runs[phase]);
    gauge(out, "members", "Launchers that have joined and are connected.",
          counters.members);
    gauge(out, "connections", "Open control connections.",
          counters.connections);
    declare(out, "runs_ended_total", "counter", "Runs that got a verdict.");
    for (enum cause_kind kind = 0; kind < CAUSE_KIND_COUNT; kind++)
        sample(out, "runs_ended_total", "cause", cause_kind_name(kind),
               counters.runs_ended[kind]);
    declare(out, "refusals_total", "counter", "Callers that were turned away.");
    sample(out, "refusals_total", "reason", "authentication",
           counters.refused_by_auth);
    sample(out, "refusals_total", "reason", "mismatch",
           counters.refused_by_run);
    sample(out, "refusals_total", "reason", "limit", counters.refused_by_limit);
    write_node_failures(out, counters.node_failures);
    run_metrics_write(out, server);
    reply(request);
}

/*
 * The loop that serves the runs also serves this, so any answer proves that the
 * daemon is healthy.
 */
static void health_cb(struct evhttp_request *request, void *unused)
{
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "ok\n");
    reply(request);
}

struct evhttp *metrics_serve(struct event_base *base, const char *host,
                             int *port, struct server *server)
{
    struct evhttp *http = http_port_open(base, host, port);

    if (!http)
        return NULL;
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http, REQUEST_MAX_BYTES);
    evhttp_set_max_body_size(http, REQUEST_MAX_BYTES);
    evhttp_set_timeout(http, REQUEST_TIMEOUT_SECONDS);
    evhttp_set_cb(http, "/metrics", metrics_cb, server);
    evhttp_set_cb(http, "/healthz", health_cb, NULL);
    return http;
}
