/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Making sandboxes, from a template or from each other. */
#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/hosted.h"
#include "common/json.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/lifecycle.h"

/* As at E2B, a sandbox that use has woken runs for its first timeout, but at least this long. */
#define AUTO_RESUME_SECONDS_MIN 300

/* What a new sandbox is given before its caller learns of it: the options of two methods. */
typedef struct {
    GVariant *update;
    GVariant *host_port;
} Setup;

/* getHost() makes no request, so every port is hosted up front, if the caller may publish ports. */
static GVariant *set_up(CroftE2bCall *call, GVariant *sandbox, const Setup *setup, GError **error)
{
    const char *id = croft_e2b_text(call, sandbox, "id");

    if (croft_members_count(setup->update) > 0 &&
        croft_e2b_call_sandbox(call, id, "Update", setup->update, error) == NULL)
        return NULL;

    GVariant *hosting = croft_e2b_call_sandbox(call, id, "HostPort", setup->host_port, error);
    if (hosting == NULL && !g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_FORBIDDEN))
        return NULL;
    g_clear_error(error);
    return croft_e2b_describe_access(call, sandbox, hosting, error);
}

/* Deletes a sandbox whose id the caller will never learn, and so could not delete. */
static void delete_unannounced(CroftE2bCall *call, GVariant *sandbox)
{
    if (!croft_members_flag(&call->read, sandbox, "replayed", FALSE))
        croft_e2b_call_sandbox(call, croft_e2b_text(call, sandbox, "id"), "Delete", NULL, NULL);
}

static gboolean check_supported(CroftE2bCall *call, GError **error)
{
    CroftMembers *read = &call->read;

    if (croft_members_any(read, call->body, "mcp") != NULL)
        return croft_e2b_fail_unsupported(error, _("MCP gateway"),
                                          _("start the server as a command"));
    if (croft_members_any(read, call->body, "iam") != NULL)
        return croft_e2b_fail_unsupported(error, "iam", _("use \"croft secret add\""));
    return croft_members_check(read, error);
}

static GVariant *make_labels(CroftE2bCall *call, GVariant *metadata, const char *template,
                             gboolean pauses, GError **error)
{
    g_auto(GVariantBuilder) labels = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    for (gsize i = 0; i < croft_members_count(metadata); i++) {
        const char *key, *value;

        g_variant_get_child(metadata, i, "{&s&s}", &key, &value);
        if (g_str_has_prefix(key, CROFT_E2B_LABEL_PREFIX)) {
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                       _("Keys that start with \"%s\" are reserved: rename that in \"metadata\""),
                       CROFT_E2B_LABEL_PREFIX);
            return NULL;
        }
        g_variant_builder_add(&labels, "{ss}", key, value);
    }
    g_variant_builder_add(&labels, "{ss}", CROFT_E2B_LABEL_FORMAT, CROFT_E2B_FORMAT);
    g_variant_builder_add(&labels, "{ss}", CROFT_E2B_LABEL_TEMPLATE, template);
    g_variant_builder_add(&labels, "{ss}", CROFT_E2B_LABEL_ON_TIMEOUT, pauses ? "pause" : "kill");
    return croft_members_hold(&call->read, g_variant_builder_end(&labels));
}

static gboolean read_options(CroftE2bCall *call, GVariantDict *options, GError **error)
{
    CroftMembers *read = &call->read;
    const char *template = croft_members_need_text(read, call->body, "templateID");
    gboolean pauses = croft_members_flag(read, call->body, "autoPause", FALSE);
    gboolean internet = croft_members_flag(read, call->body, "allow_internet_access", TRUE);
    GVariant *network = croft_members_object(read, call->body, "network");
    GVariant *metadata = croft_members_map(read, call->body, "metadata");
    GVariant *variables = croft_members_map(read, call->body, "envVars");
    const char *key = croft_http_request_header(call->request, "Idempotency-Key");
    GVariant *labels, *egress;

    g_variant_dict_insert(options, croft_e2b_timer_of(pauses), "x",
                          croft_e2b_read_timeout(call, CROFT_E2B_TIMEOUT_SECONDS));
    if (!check_supported(call, error) || !croft_e2b_read_mounts(call, options, error) ||
        (egress = croft_e2b_rules_to_egress(read, network, internet, error)) == NULL ||
        (labels = make_labels(call, metadata, template, pauses, error)) == NULL)
        return FALSE;

    g_variant_dict_insert(options, "wait", "b", TRUE);
    g_variant_dict_insert(options, "isolated", "b", TRUE);
    g_variant_dict_insert(options, "idleStopMinutes", "i", 0);
    g_variant_dict_insert_value(options, "labels", labels);
    if (variables != NULL)
        g_variant_dict_insert_value(options, "env", variables);
    /* Without network rules in the request, a snapshot's own egress policy applies. */
    if (!g_variant_is_of_type(egress, G_VARIANT_TYPE_STRING) ||
        !g_str_equal(g_variant_get_string(egress, NULL), "open"))
        g_variant_dict_insert_value(options, "egress", egress);
    if (key != NULL)
        g_variant_dict_insert_value(options, "idempotencyKey",
                                    g_variant_new_take_string(g_utf8_make_valid(key, -1)));
    if (!croft_e2b_add_source(call, template, options, error))
        return FALSE;
    /* Last, so that they override a template's. */
    croft_e2b_read_size(call, options);
    return croft_members_check(read, error);
}

static GVariant *read_lifecycle(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) update = G_VARIANT_DICT_INIT(NULL);
    CroftMembers *read = &call->read;
    gboolean pauses = croft_members_flag(read, call->body, "autoPause", FALSE);
    gboolean keeps_memory = croft_members_flag(read, call->body, "autoPauseMemory", TRUE);
    gboolean resumes = croft_members_flag(
        read, croft_members_object(read, call->body, "autoResume"), "enabled", FALSE);
    gint64 timeout = croft_e2b_read_timeout(call, CROFT_E2B_TIMEOUT_SECONDS);
    gint64 retention = croft_e2b_read_retention(call);

    if ((resumes || !keeps_memory) && !pauses) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("\"%s\" needs a timeout that pauses the sandbox"),
                   resumes ? "autoResume" : "autoPauseMemory");
        return NULL;
    }
    if (resumes && !keeps_memory) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("\"autoResume\" needs a pause that keeps the memory"));
        return NULL;
    }
    if (resumes)
        g_variant_dict_insert(&update, "autoResumeSeconds", "x",
                              MAX(timeout, AUTO_RESUME_SECONDS_MIN));
    if (!keeps_memory)
        g_variant_dict_insert(&update, "ttlDropsMemory", "b", TRUE);
    if (retention > 0)
        g_variant_dict_insert(&update, "retentionSeconds", "x", retention);
    return croft_members_hold(read, g_variant_dict_end(&update));
}

static GVariant *make_hosting(CroftE2bCall *call, gboolean public, gboolean localhost,
                              const char *host, const char *https_ports)
{
    GVariant *options = g_variant_new_parsed(
        "{'port': <0>, 'public': <%b>, 'localhost': <%b>, 'hostHeader': <%s>,"
        " 'httpsPorts': <%s>}",
        public, localhost, host != NULL ? host : "", https_ports != NULL ? https_ports : "");

    return croft_members_hold(&call->read, options);
}

static GVariant *read_hosting(CroftE2bCall *call)
{
    CroftMembers *read = &call->read;
    GVariant *network = croft_members_object(read, call->body, "network");
    g_autoptr(GString) host = g_string_new(croft_e2b_text(call, network, "maskRequestHost"));
    g_autoptr(GString) https = g_string_new(NULL);
    GVariant *ports = croft_members_array(read, network, "httpsPorts");

    /* croft-machined refuses what is no port. */
    for (gsize i = 0; i < croft_members_count(ports); i++)
        croft_json_append(g_string_append(https, i > 0 ? "," : ""),
                          croft_members_item(read, ports, i));
    g_string_replace(host, CROFT_E2B_PORT_MARK, CROFT_HOSTED_PORT_MARK, 0);
    return make_hosting(call, croft_members_flag(read, network, "allowPublicTraffic", TRUE),
                        croft_members_flag(read, network, "exposeLocalhostPorts", TRUE), host->str,
                        https->str);
}

gboolean croft_e2b_create(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    Setup setup = {read_lifecycle(call, error), read_hosting(call)};

    if (setup.update == NULL || !read_options(call, &options, error))
        return FALSE;

    GVariant *sandbox =
        croft_e2b_call_fleet(call, "CreateSandbox", "", g_variant_dict_end(&options), error);
    if (sandbox == NULL)
        return FALSE;

    GVariant *answer = set_up(call, sandbox, &setup, error);
    if (answer == NULL)
        delete_unannounced(call, sandbox);
    return answer != NULL && croft_e2b_reply(call, SOUP_STATUS_CREATED, answer);
}

static Setup setup_of(CroftE2bCall *call, GVariant *parent, GVariant *hosting)
{
    static const char *const kept[] = {"autoResumeSeconds", "ttlDropsMemory", "retentionSeconds"};
    g_auto(GVariantDict) update = G_VARIANT_DICT_INIT(NULL);
    CroftMembers *read = &call->read;

    for (gsize i = 0; i < G_N_ELEMENTS(kept); i++) {
        GVariant *value = croft_members_any(read, parent, kept[i]);

        if (value != NULL)
            g_variant_dict_insert_value(&update, kept[i], value);
    }
    return (Setup){croft_members_hold(read, g_variant_dict_end(&update)),
                   make_hosting(call, croft_members_flag(read, hosting, "public", FALSE),
                                croft_members_flag(read, hosting, "localhost", TRUE),
                                croft_e2b_text(call, hosting, "hostHeader"),
                                croft_e2b_text(call, hosting, "httpsPorts"))};
}

gboolean croft_e2b_fork(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) results = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    gint64 seconds = croft_e2b_read_timeout(call, CROFT_E2B_TIMEOUT_SECONDS);
    gint64 count =
        croft_members_integer(&call->read, call->body, "count", 1, CROFT_FORK_COUNT_MAX, 1);
    GVariant *parent =
        croft_members_check(&call->read, error) ? croft_e2b_describe(call, error) : NULL;

    if (parent == NULL)
        return FALSE;

    const char *id = croft_e2b_text(call, parent, "id");
    GVariant *hosting;
    if (!croft_e2b_find_hosting(call, id, &hosting, error))
        return FALSE;

    Setup setup = setup_of(call, parent, hosting);
    GVariant *copies = croft_e2b_call_sandbox(
        call, id, "Fork",
        g_variant_new_parsed("{'count': <%x>, %s: <%x>}", count,
                             croft_e2b_timer_of(croft_e2b_pauses_on_timeout(call, parent)),
                             seconds),
        error);

    for (gsize i = 0; i < croft_members_count(copies); i++) {
        GVariant *answer = set_up(call, croft_members_item(&call->read, copies, i), &setup, error);

        if (answer == NULL) {
            for (gsize j = 0; j < croft_members_count(copies); j++)
                delete_unannounced(call, croft_members_item(&call->read, copies, j));
            return FALSE;
        }
        g_variant_builder_add_parsed(&results, "{'sandbox': %v}", answer);
    }
    return copies != NULL &&
           croft_e2b_reply(call, SOUP_STATUS_CREATED, g_variant_builder_end(&results));
}
