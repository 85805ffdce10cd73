/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <unistd.h>

#include "client/sse.h"
#include "common/json.h"
#include "croft/output.h"
#include "croft/verbs.h"

#define DEFAULT_LIMIT "100"
#define RETRY_DELAY_MIN (250 * G_TIME_SPAN_MILLISECOND)
#define RETRY_DELAY_MAX (5 * G_TIME_SPAN_SECOND)

static char *after, *limit, *sandbox;
static gboolean follow;

static const GOptionEntry flags[] = {
    {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow, N_("Print events as they happen")},
    {"after", 0, 0, G_OPTION_ARG_FILENAME, &after, N_("Start after this event; 0 gives all"), "ID"},
    {"limit", 'n', 0, G_OPTION_ARG_FILENAME, &limit,
     N_("Only the newest N or, with --after, the next N"), "N"},
    {"sandbox", 0, 0, G_OPTION_ARG_FILENAME, &sandbox, N_("Only those of this sandbox"), "SANDBOX"},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("ID"), "id"},     {N_("TIME"), "time"},     {N_("TYPE"), "type"},
    {N_("NAME"), "name"}, {N_("REASON"), "reason"}, {NULL},
};

typedef struct {
    const CroftCli *cli;
    gint64 last;
    GTimeSpan retry_delay;
} Follower;

static gboolean print_event(const char *name, GVariant *event, gpointer data, GError **error)
{
    Follower *follower = data;
    g_autoptr(GString) line = g_string_new(NULL);

    g_variant_lookup(event, "id", "x", &follower->last);
    follower->retry_delay = RETRY_DELAY_MIN;
    if (follower->cli->json)
        croft_json_append(line, event);
    for (const CroftColumn *column = columns; !follower->cli->json && column->field; column++) {
        g_autofree char *cell = croft_output_field(event, column->field);

        g_string_append_printf(line, "%s  ", cell);
    }
    puts(g_strchomp(line->str));
    /* main() reports an output that fails. */
    return fflush(stdout) == 0;
}

static gboolean follow_from(Follower *follower, GError **error)
{
    for (gboolean has_warned = FALSE;;) {
        g_autoptr(GString) query = g_string_new(NULL);
        g_autoptr(GError) cause = NULL;

        g_string_printf(query, "follow=true&after=%" G_GINT64_FORMAT, follower->last);
        croft_query_add(query, "sandbox", sandbox);

        g_autoptr(CroftHttp) http =
            croft_http_open(&(CroftTarget){"GET", "events", .query = query,
                                           .timeout_seconds = CROFT_SSE_TIMEOUT_SECONDS},
                            &cause);
        if (http != NULL && croft_sse_read(http, print_event, follower, &cause))
            return TRUE;
        if (!croft_http_error_is_transient(cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return FALSE;
        }
        if (!follower->cli->json && (http != NULL || !has_warned))
            fprintf(stderr, "croft: %s\n", _("The connection was lost; trying again"));
        has_warned = TRUE;
        g_usleep(follower->retry_delay);
        follower->retry_delay = MIN(2 * follower->retry_delay, RETRY_DELAY_MAX);
    }
}

static GVariant *get_past(GError **error)
{
    g_autoptr(GString) query = g_string_new(NULL);
    CroftTarget target = {"GET", "events", .query = query};

    croft_query_add(query, "sandbox", sandbox);
    croft_query_add(query, "after", after);
    if (after != NULL && limit == NULL && !follow)
        return croft_http_list(&target, "events", error);
    if (after == NULL)
        croft_query_add(query, "newest", "true");
    if (limit != NULL || after == NULL)
        croft_query_add(query, "limit", limit != NULL ? limit : follow ? "0" : DEFAULT_LIMIT);
    return croft_http_call(&target, NULL, error);
}

gboolean croft_verb_events(CroftCli *cli, GError **error)
{
    Follower follower = {cli, 0, RETRY_DELAY_MIN};

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 0, 1, error))
        return FALSE;
    if (cli->operands->len > 0 && sandbox != NULL)
        return croft_cli_fail_usage(cli, error, _("Give one sandbox"));
    if (sandbox == NULL)
        sandbox = cli->operands->len > 0 ? cli->operands->pdata[0] : NULL;
    if (after != NULL && !g_ascii_string_to_signed(after, 10, 0, G_MAXINT64, &follower.last, NULL))
        return croft_cli_fail_usage(cli, error, _("--after takes an event's id"));

    /* This also gives the latest id, so that a reconnect before the first event misses none. */
    g_autoptr(GVariant) past = get_past(error);
    if (past == NULL)
        return FALSE;
    if (!follow) {
        croft_output_list(cli, "events", past, columns);
        return TRUE;
    }

    g_autoptr(GPtrArray) events = croft_output_rows(past, "events");
    for (guint i = 0; i < events->len; i++) {
        if (!print_event("", events->pdata[i], &follower, error))
            return TRUE;
    }
    g_variant_lookup(past, "last", "x", &follower.last);
    return follow_from(&follower, error);
}
