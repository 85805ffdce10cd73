/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/claim.h"

#include <glib/gi18n.h>

#include "machine/cluster/cluster.h"

#define STATUS_BUS "bus"
#define ASK_TIMEOUT (2 * G_TIME_SPAN_SECOND)

static const char *get_bus(CroftHost *host)
{
    return g_dbus_connection_get_guid(croft_service_bus(host->service));
}

/* A unique name is given out again only by another bus, which has another id. */
char *croft_claim_name_holder(CroftHost *host, const char *sender)
{
    return strchr(sender, ' ') != NULL ? g_strdup(sender)
                                       : g_strconcat(get_bus(host), " ", sender, NULL);
}

void croft_claim_describe_host(CroftHost *host, GVariantDict *status)
{
    g_variant_dict_insert(status, STATUS_BUS, "s", get_bus(host));
}

static gboolean ask_bus(CroftHost *host, const char *holder, gboolean *present, GError **error)
{
    g_autofree char *prefix = croft_claim_name_holder(host, "");

    *present = FALSE;
    if (holder == NULL || !g_str_has_prefix(holder, prefix))
        return TRUE;

    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        croft_service_bus(host->service), "org.freedesktop.DBus", "/org/freedesktop/DBus",
        "org.freedesktop.DBus", "NameHasOwner", g_variant_new("(s)", holder + strlen(prefix)),
        G_VARIANT_TYPE("(b)"), G_DBUS_CALL_FLAGS_NONE, -1, NULL, error);
    if (reply != NULL)
        g_variant_get(reply, "(b)", present);
    return reply != NULL;
}

GVariant *croft_claim_handle_holder(CroftRemoteCall *call, GError **error)
{
    gboolean present;

    return ask_bus(call->host, croft_vardict_text(call->arguments, "holder"), &present, error)
               ? g_variant_new_parsed("{'present': <%b>}", present)
               : NULL;
}

/*
 * One whose host does not answer counts as gone. That is safe, since whoever takes its claim over
 * only rejoins the command.
 */
static gboolean ask_if_present(CroftHost *host, const char *holder, gboolean *present,
                               GError **error)
{
    if (holder == NULL || !croft_cluster_is_member(host) || g_str_has_prefix(holder, get_bus(host)))
        return ask_bus(host, holder, present, error);

    g_autoptr(GPtrArray) members = croft_cluster_list_hosts(host);
    *present = FALSE;
    for (guint i = 0; i < members->len; i++) {
        const CroftClusterHost *member = members->pdata[i];
        const char *bus = croft_vardict_text(member->status, STATUS_BUS);

        if (bus == NULL || !g_str_has_prefix(holder, bus))
            continue;

        CroftRemoteRequest request = {
            CROFT_CLAIM_ASK_HOLDER, g_variant_new_parsed("{'holder': <%s>}", holder), ASK_TIMEOUT};
        g_autoptr(GVariant) answer = croft_remote_call(host, member->name, &request, NULL);
        if (answer != NULL)
            g_variant_lookup(answer, "present", "b", present);
    }
    return TRUE;
}

static gboolean check_claim(const char *claim, GError **error)
{
    return (strlen(claim) == CROFT_CLAIM_LENGTH &&
            strspn(claim, "0123456789abcdef") == CROFT_CLAIM_LENGTH) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A claim is %d random hexadecimal digits"), CROFT_CLAIM_LENGTH);
}

static GVariant *answer_pending(void)
{
    return g_variant_new_parsed("{'state': <'pending'>}");
}

static GVariant *answer_holder(const char *claim, const char *command_id, const char *sandbox)
{
    return g_variant_new_parsed("{'state': <%s>, 'errand': <%s>, 'sandbox': <%s>}",
                                g_str_equal(claim, command_id) ? "run" : "rejoin", command_id,
                                sandbox);
}

static GVariant *take_over(CroftIdempotency *idempotency, const char *claim, const char *holder,
                           GError **error)
{
    /* The last holder may have finished just before it left. */
    CROFT_HOLD_LOCK(idempotency->host->queues, idempotency->earlier->claim);

    if (!croft_idempotency_reread(idempotency, error))
        return NULL;
    if (idempotency->earlier == NULL || idempotency->earlier->done)
        return answer_pending();
    if (!croft_records_set_claim(idempotency->host, idempotency->earlier->id, claim, holder, error))
        return NULL;
    return answer_holder(claim, idempotency->earlier->command_id, idempotency->earlier->sandbox);
}

GVariant *croft_claim_begin(CroftIdempotency *idempotency, const char *claim, const char *sender,
                            GError **error)
{
    g_autofree char *holder = croft_claim_name_holder(idempotency->host, sender);
    const CroftIdempotencyRecord *earlier = idempotency->earlier;
    gboolean present;

    if (!check_claim(claim, error))
        return NULL;
    if (earlier == NULL)
        return croft_idempotency_record_claim(idempotency, claim, holder, error)
                   ? answer_holder(claim, claim, idempotency->sandbox)
                   : NULL;
    if (earlier->done) {
        g_autoptr(GVariant) result = croft_result_load(idempotency->host, earlier->id, error);

        return result != NULL ? g_variant_new_parsed("{'state': <'done'>, 'result': %v}", result)
                              : NULL;
    }
    if (g_str_equal(earlier->claim, claim) && g_strcmp0(earlier->holder, holder) == 0)
        return answer_holder(claim, earlier->command_id, earlier->sandbox);
    if (!ask_if_present(idempotency->host, earlier->holder, &present, error))
        return NULL;
    if (present)
        return answer_pending();
    if (!g_str_equal(earlier->command_id, claim))
        return take_over(idempotency, claim, holder, error);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("That claim was given up: make a new one"));
    return NULL;
}

static GVariant *without_output(GVariant *result)
{
    static const char *const streams[] = {"stdout", "stderr"};
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(result);

    for (gsize i = 0; i < G_N_ELEMENTS(streams); i++) {
        g_autoptr(GVariant) output =
            g_variant_dict_lookup_value(&fields, streams[i], G_VARIANT_TYPE_BYTESTRING);

        if (output == NULL || g_variant_get_size(output) == 0)
            continue;
        g_variant_dict_insert_value(&fields, streams[i],
                                    g_variant_new_array(G_VARIANT_TYPE_BYTE, NULL, 0));
        g_variant_dict_insert(&fields, "truncated", "b", TRUE);
    }
    return g_variant_ref_sink(g_variant_dict_end(&fields));
}

gboolean croft_claim_finish(CroftHost *host, const char *claim, const char *sender,
                            GVariant *result, GError **error)
{
    g_autofree char *holder = croft_claim_name_holder(host, sender);

    if (!check_claim(claim, error))
        return FALSE;

    CROFT_HOLD_LOCK(host->queues, claim);
    g_autofree CroftIdempotencyRecord *call = NULL;
    if (!croft_records_find_claim(host, claim, holder, &call, error))
        return FALSE;
    if (call == NULL)
        return TRUE;
    if (g_variant_n_children(result) == 0)
        return g_str_equal(call->command_id, claim)
                   ? croft_records_delete_call(host, call->id, error)
                   : croft_records_set_claim(host, call->id, claim, NULL, error);

    gint64 size = (gint64)g_variant_get_size(result);
    if (size > CROFT_CLAIM_RESULT_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE, _("A result has at most %s"),
                          CROFT_CLAIM_RESULT_BYTES_MAX_TEXT);

    g_autoptr(GVariant) summary = without_output(result);
    if (croft_records_measure_calls(host, call->owner, NULL) + size <=
            CROFT_IDEMPOTENCY_OUTPUT_BYTES_MAX &&
        croft_result_store(host, call->id, result, summary, NULL))
        return TRUE;
    /* Also where the disk had no room for the output. */
    return croft_result_store(host, call->id, NULL, summary, error);
}
