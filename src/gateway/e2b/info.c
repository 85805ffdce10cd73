/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Descriptions and lists of sandboxes. None of this wakes one. */
#include <glib/gi18n.h>

#include "common/hosted.h"
#include "common/quantity.h"
#include "gateway/e2b/handlers.h"

#define RUNNING_STATES "starting,running"
#define PAUSED_STATES "suspended,stopping,stopped,failed"

gboolean croft_e2b_pauses_on_timeout(CroftE2bCall *call, GVariant *sandbox)
{
    return g_strcmp0(croft_e2b_label(call, sandbox, CROFT_E2B_LABEL_ON_TIMEOUT), "kill") != 0;
}

const char *croft_e2b_end_of(CroftE2bCall *call, GVariant *sandbox)
{
    return croft_members_text(&call->read, sandbox,
                              croft_e2b_pauses_on_timeout(call, sandbox) ? "expiresAt"
                                                                         : "deleteAt");
}

static void add_text(GVariantDict *answer, const char *name, const char *text)
{
    if (text != NULL)
        g_variant_dict_insert(answer, name, "s", text);
}

void croft_e2b_add_identity(CroftE2bCall *call, GVariant *sandbox, GVariantDict *answer)
{
    add_text(answer, "sandboxID", croft_members_text(&call->read, sandbox, "id"));
    add_text(answer, "templateID", croft_e2b_label(call, sandbox, CROFT_E2B_LABEL_TEMPLATE));
    add_text(answer, "alias", croft_e2b_label(call, sandbox, CROFT_E2B_LABEL_TEMPLATE));
    add_text(answer, "domain", croft_members_text(&call->read, sandbox, "hostedDomain"));
    add_text(answer, "clientID", "croft");
    add_text(answer, "envdVersion", CROFT_E2B_ENVD_VERSION);
    g_variant_dict_insert(answer, "cpuCount", "x", croft_e2b_number(call, sandbox, "cpus"));
    g_variant_dict_insert(answer, "memoryMB", "x",
                          croft_e2b_number(call, sandbox, "memory") / CROFT_MIB);
}

gboolean croft_e2b_find_hosting(CroftE2bCall *call, const char *id, GVariant **hosting,
                                GError **error)
{
    GVariant *ports = croft_e2b_call_sandbox(call, id, "ListPorts", NULL, error);
    GVariant *first =
        croft_members_count(ports) > 0 ? croft_members_item(&call->read, ports, 0) : NULL;

    *hosting = croft_e2b_number(call, first, "port") == 0 ? first : NULL;
    return croft_e2b_check_answered(error);
}

static GVariant *metadata_of(CroftE2bCall *call, GVariant *sandbox)
{
    GVariantBuilder metadata = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    GVariant *labels = croft_members_map(&call->read, sandbox, "labels");

    for (gsize i = 0; i < croft_members_count(labels); i++) {
        const char *key, *value;

        g_variant_get_child(labels, i, "{&s&s}", &key, &value);
        if (!g_str_has_prefix(key, CROFT_E2B_LABEL_PREFIX))
            g_variant_builder_add(&metadata, "{ss}", key, value);
    }
    return g_variant_new("a{ss}", &metadata);
}

static void add_summary(CroftE2bCall *call, GVariant *sandbox, GVariantDict *answer)
{
    gboolean paused = croft_e2b_is_paused(call, sandbox);
    const char *end = paused ? NULL : croft_e2b_end_of(call, sandbox);
    gint64 retention = (gint64)croft_members_number(&call->read, sandbox, "retentionSeconds");

    croft_e2b_add_identity(call, sandbox, answer);
    add_text(answer, "state", paused ? "paused" : "running");
    add_text(answer, "startedAt", croft_members_text(&call->read, sandbox, "createdAt"));
    add_text(answer, "endAt",
             end != NULL ? end : croft_members_text(&call->read, sandbox, "lastActivityAt"));
    g_variant_dict_insert(answer, "diskSizeMB", "x",
                          croft_e2b_number(call, sandbox, "disk") / CROFT_MIB);
    g_variant_dict_insert_value(answer, "metadata", metadata_of(call, sandbox));
    /* The Python SDK cannot read an answer without these, even if they are null. */
    g_variant_dict_insert(answer, "pausedRetentionSeconds", "mx", retention > 0, retention);
    g_variant_dict_insert(answer, "expiresAt", "ms",
                          paused && retention > 0 ? croft_e2b_text(call, sandbox, "deleteAt")
                                                  : NULL);
    if (paused && g_strcmp0(croft_e2b_text(call, sandbox, "state"), "stopped") == 0)
        add_text(answer, "pauseMode",
                 croft_members_flag(&call->read, sandbox, "hasSavedMemory", FALSE) ? "full"
                                                                                   : "filesystem");
}

static GVariant *list_numbers(const char *text)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ax"));
    g_auto(GStrv) words = g_strsplit(text, ",", -1);

    for (char **word = words; *word != NULL; word++)
        g_variant_builder_add(&list, "x", g_ascii_strtoll(*word, NULL, 10));
    return g_variant_builder_end(&list);
}

static void add_hosting(CroftE2bCall *call, GVariant *hosting, GVariantDict *network)
{
    g_autoptr(GString) host = g_string_new(croft_e2b_text(call, hosting, "hostHeader"));
    const char *https_ports = croft_e2b_text(call, hosting, "httpsPorts");

    g_variant_dict_insert(network, "allowPublicTraffic", "b",
                          croft_members_flag(&call->read, hosting, "public", FALSE));
    g_variant_dict_insert(network, "exposeLocalhostPorts", "b",
                          croft_members_flag(&call->read, hosting, "localhost", FALSE));
    g_string_replace(host, CROFT_HOSTED_PORT_MARK, CROFT_E2B_PORT_MARK, 0);
    if (host->len > 0)
        add_text(network, "maskRequestHost", host->str);
    if (https_ports != NULL)
        g_variant_dict_insert_value(network, "httpsPorts", list_numbers(https_ports));
}

gboolean croft_e2b_get_info(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) answer = G_VARIANT_DICT_INIT(NULL);
    g_auto(GVariantDict) network = G_VARIANT_DICT_INIT(NULL);
    GVariant *sandbox = croft_e2b_describe(call, error), *hosting;

    if (sandbox == NULL ||
        !croft_e2b_find_hosting(call, call->request->captures[0], &hosting, error))
        return FALSE;

    const char *egress = croft_members_text(&call->read, sandbox, "egress");

    add_summary(call, sandbox, &answer);
    croft_e2b_rules_describe(&call->read, sandbox, &network);
    add_hosting(call, hosting, &network);
    croft_e2b_describe_mounts(call, sandbox, &answer);
    g_variant_dict_insert_value(&answer, "network", g_variant_dict_end(&network));
    g_variant_dict_insert(&answer, "allowInternetAccess", "b", g_strcmp0(egress, "none") != 0);
    g_variant_dict_insert_value(
        &answer, "lifecycle",
        g_variant_new_parsed("{'onTimeout': <%s>, 'autoResume': <%b>}",
                             croft_e2b_pauses_on_timeout(call, sandbox) ? "pause" : "kill",
                             croft_members_any(&call->read, sandbox, "autoResumeSeconds") != NULL));
    return croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_dict_end(&answer));
}

static gboolean fail_query(GError **error, const char *name, const char *expected)
{
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" must be %s"), name, expected);
}

/* "metadata" is a query of its own, whose keys and values the SDK has escaped once before. */
static gboolean add_labels(CroftE2bCall *call, GVariantDict *options, GError **error)
{
    g_auto(GVariantBuilder) labels = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    const char *template = croft_e2b_query(call, "template");
    g_autoptr(GHashTable) pairs = croft_e2b_parse_query(croft_e2b_query(call, "metadata"), error);
    GHashTableIter iter;
    gpointer escaped_key, escaped_value;

    if (pairs == NULL)
        return FALSE;
    for (g_hash_table_iter_init(&iter, pairs);
         g_hash_table_iter_next(&iter, &escaped_key, &escaped_value);) {
        g_autofree char *key = g_uri_unescape_string(escaped_key, NULL);
        g_autofree char *value = g_uri_unescape_string(escaped_value, NULL);

        if (key == NULL || value == NULL || !g_utf8_validate(key, -1, NULL) ||
            !g_utf8_validate(value, -1, NULL))
            return fail_query(error, "metadata", _("percent-encoded UTF-8"));
        g_variant_builder_add(&labels, "{ss}", key, value);
    }
    g_variant_builder_add(&labels, "{ss}", CROFT_E2B_LABEL_FORMAT, CROFT_E2B_FORMAT);
    if (template != NULL)
        g_variant_builder_add(&labels, "{ss}", CROFT_E2B_LABEL_TEMPLATE, template);
    g_variant_dict_insert_value(options, "labels", g_variant_builder_end(&labels));
    return TRUE;
}

static gboolean add_states(const char *given, GVariantDict *options, GError **error)
{
    g_auto(GStrv) states = g_strsplit(given != NULL ? given : "", ",", -1);
    gboolean running = FALSE, paused = FALSE;

    for (char **state = states; *state != NULL; state++) {
        running |= g_str_equal(*state, "running");
        paused |= g_str_equal(*state, "paused");
        if (!g_str_equal(*state, "running") && !g_str_equal(*state, "paused"))
            return fail_query(error, "state", _("running or paused"));
    }
    if (running != paused) {
        g_variant_dict_insert(options, "state", "s", running ? RUNNING_STATES : PAUSED_STATES);
        g_variant_dict_insert(options, "evictedAsRunning", "b", TRUE);
    }
    return TRUE;
}

static gboolean started_before(CroftE2bCall *call, GVariant *sandbox, GDateTime *time)
{
    g_autoptr(GDateTime) start =
        g_date_time_new_from_iso8601(croft_members_text(&call->read, sandbox, "createdAt"), NULL);

    return time != NULL && start != NULL && g_date_time_compare(start, time) < 0;
}

gboolean croft_e2b_list(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    g_auto(GVariantBuilder) page = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    /* The older route has no pages, and no paused sandboxes. */
    gboolean paged = g_str_has_prefix(call->request->route->pattern, "/v2/");
    const char *order = croft_e2b_query(call, "order");
    const char *after_text = croft_e2b_query(call, "startedAfter");
    g_autoptr(GDateTime) after =
        after_text != NULL ? g_date_time_new_from_iso8601(after_text, NULL) : NULL;
    gboolean newest_first = g_strcmp0(order, "asc") != 0;
    gint64 limit = CROFT_E2B_PAGE_MAX;

    if (order != NULL && newest_first && !g_str_equal(order, "desc"))
        return fail_query(error, "order", _("asc or desc"));
    if (after_text != NULL && after == NULL)
        return fail_query(error, "startedAfter", _("a time such as 2030-01-31T12:00:00Z"));
    if (!croft_e2b_query_number(call, "limit", 1, CROFT_E2B_PAGE_MAX, &limit, error) ||
        !add_labels(call, &options, error) ||
        !add_states(paged ? croft_e2b_query(call, "state") : "running", &options, error))
        return FALSE;
    g_variant_dict_insert(&options, "newestFirst", "b", newest_first);
    add_text(&options, "cursor", croft_e2b_query(call, "nextToken"));
    if (paged)
        g_variant_dict_insert(&options, "limit", "x", limit + 1);

    GVariant *rows =
        croft_e2b_call_manager(call, "ListSandboxes", NULL, g_variant_dict_end(&options), error);
    const char *cursor = NULL;
    for (gsize i = 0; i < croft_members_count(rows); i++) {
        g_auto(GVariantDict) entry = G_VARIANT_DICT_INIT(NULL);
        GVariant *sandbox = croft_members_item(&call->read, rows, i);
        gboolean too_old = started_before(call, sandbox, after);

        if (too_old && newest_first)
            break;
        if (paged && i == (gsize)limit) {
            croft_http_request_set_header(call->request, CROFT_E2B_NEXT_HEADER, cursor);
            break;
        }
        cursor = croft_members_text(&call->read, sandbox, "cursor");
        add_summary(call, sandbox, &entry);
        if (!too_old)
            g_variant_builder_add_value(&page, g_variant_dict_end(&entry));
    }
    return rows != NULL && croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_builder_end(&page));
}

gboolean croft_e2b_get_health(CroftE2bCall *call, GError **error)
{
    GVariant *sandbox = croft_e2b_describe(call, error);

    if (sandbox != NULL && !croft_e2b_is_paused(call, sandbox))
        return croft_e2b_reply_empty(call);
    if (sandbox != NULL)
        croft_fail(error, CROFT_ERROR_WRONG_STATE, _("The sandbox is paused: call connect()"));
    croft_e2b_mark_sandbox_error(error);
    return FALSE;
}
