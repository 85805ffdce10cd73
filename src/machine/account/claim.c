/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/claim.h"

#include <glib/gi18n.h>

/* A unique name is given out again only by another bus, which has another id. */
static char *name_holder(CroftHost *host, const char *sender)
{
    return g_strconcat(g_dbus_connection_get_guid(croft_service_bus(host->service)), " ", sender,
                       NULL);
}

static gboolean ask_if_present(CroftHost *host, const char *holder, gboolean *present,
                               GError **error)
{
    g_autofree char *prefix = name_holder(host, "");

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

static GVariant *answer_holder(const char *claim, const char *errand, const char *sandbox)
{
    return g_variant_new_parsed("{'state': <%s>, 'errand': <%s>, 'sandbox': <%s>}",
                                g_str_equal(claim, errand) ? "run" : "rejoin", errand, sandbox);
}

static GVariant *take_over(CroftIdempotency *idempotency, const char *claim, const char *holder,
                           GError **error)
{
    /* The last holder may have finished just before it left. */
    CROFT_HOLD_LOCK(idempotency->host->queues, croft_row_text(idempotency->earlier, "claim"));

    if (!croft_idempotency_reread(idempotency, error))
        return NULL;
    if (idempotency->earlier == NULL || croft_row_number(idempotency->earlier, "done"))
        return answer_pending();
    if (!croft_database_write(idempotency->host->records, CROFT_COMMIT_LAZY, error,
                              "UPDATE requests SET claim = ?, holder = ? WHERE id = ?", "ssx",
                              claim, holder, croft_row_number(idempotency->earlier, "id")))
        return NULL;
    return answer_holder(claim, croft_row_text(idempotency->earlier, "errand"),
                         croft_row_text(idempotency->earlier, "sandbox"));
}

GVariant *croft_claim_begin(CroftIdempotency *idempotency, const char *claim, const char *sender,
                            GError **error)
{
    g_autofree char *holder = name_holder(idempotency->host, sender);
    GVariant *earlier = idempotency->earlier;
    gboolean present;

    if (!check_claim(claim, error))
        return NULL;
    if (earlier == NULL)
        return croft_idempotency_record_claim(idempotency, claim, holder, error)
                   ? answer_holder(claim, claim, idempotency->sandbox)
                   : NULL;
    if (croft_row_number(earlier, "done")) {
        g_autoptr(GVariant) result =
            croft_result_load(idempotency->host, croft_row_number(earlier, "id"), error);

        return result != NULL ? g_variant_new_parsed("{'state': <'done'>, 'result': %v}", result)
                              : NULL;
    }
    if (g_str_equal(croft_row_text(earlier, "claim"), claim) &&
        g_strcmp0(croft_row_text(earlier, "holder"), holder) == 0)
        return answer_holder(claim, croft_row_text(earlier, "errand"),
                             croft_row_text(earlier, "sandbox"));
    if (!ask_if_present(idempotency->host, croft_row_text(earlier, "holder"), &present, error))
        return NULL;
    if (present)
        return answer_pending();
    if (!g_str_equal(croft_row_text(earlier, "errand"), claim))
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
    g_autofree char *holder = name_holder(host, sender);

    if (!check_claim(claim, error))
        return FALSE;

    CROFT_HOLD_LOCK(host->queues, claim);
    g_autoptr(GPtrArray) rows = croft_database_query(host->records, error,
                                                     "SELECT id, errand, request_bytes"
                                                     " FROM requests JOIN accounts USING (owner)"
                                                     " WHERE claim = ? AND holder = ? AND NOT done",
                                                     "ss", claim, holder);
    if (rows == NULL || rows->len == 0)
        return rows != NULL;

    gint64 request = croft_row_number(rows->pdata[0], "id");
    gint64 size = (gint64)g_variant_get_size(result);
    if (g_variant_n_children(result) == 0)
        return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                    g_str_equal(croft_row_text(rows->pdata[0], "errand"), claim)
                                        ? "DELETE FROM requests WHERE id = ?"
                                        : "UPDATE requests SET holder = NULL WHERE id = ?",
                                    "x", request);
    if (size > CROFT_CLAIM_RESULT_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE, _("A result has at most 24 MiB"));

    g_autoptr(GVariant) summary = without_output(result);
    if (croft_row_number(rows->pdata[0], "request_bytes") + size <=
            CROFT_IDEMPOTENCY_OUTPUT_BYTES_MAX &&
        croft_result_store(host, request, result, summary, NULL))
        return TRUE;
    /* Also where the disk had no room for the output. */
    return croft_result_store(host, request, NULL, summary, error);
}
