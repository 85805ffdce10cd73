/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/owner-admin.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "common/vardict.h"
#include "machine/account/budget.h"
#include "machine/account/owner.h"
#include "machine/account/quota.h"
#include "machine/account/replica.h"
#include "machine/account/totals.h"
#include "machine/cluster/cluster.h"
#include "machine/records/quotas.h"

#define BYTES_MAX (G_GINT64_CONSTANT(1) << 53)
#define SETTLE_TIMEOUT (5 * G_TIME_SPAN_SECOND)

static GVariant *describe(CroftHost *host, const CroftTotals *totals, const CroftOwnerRecord *owner,
                          GError **error)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    CroftQuotaStatus status;
    gint64 sandboxes;

    if (!croft_totals_read(totals, owner, &status, &sandboxes, error))
        return NULL;
    croft_vardict_add_text(&fields, "name", owner->name);
    if (owner->has_uid && owner->uid >= 0)
        croft_vardict_add_number(&fields, "uid", owner->uid);
    croft_vardict_add_number(&fields, "sandboxes", sandboxes);
    g_variant_builder_add(&fields, "{sv}", "limits", croft_quota_status_describe(host, &status));
    return g_variant_builder_end(&fields);
}

GVariant *croft_owners_list(CroftHost *host, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(CroftTotals) totals = croft_totals_gather(host, NULL);
    g_autoptr(GPtrArray) records = croft_records_list_owners(host, error);

    for (guint i = 0; records != NULL && i < records->len; i++) {
        GVariant *owner = describe(host, totals, records->pdata[i], error);

        if (owner == NULL)
            return NULL;
        g_variant_builder_add_value(&list, owner);
    }
    return records != NULL ? g_variant_builder_end(&list) : NULL;
}

static gboolean parse_amount(CroftQuota quota, const char *text, double *amount)
{
    gboolean is_bytes = quota == CROFT_QUOTA_MEMORY || quota == CROFT_QUOTA_STORAGE;
    gint64 whole = 0;
    char *end;

    if (quota == CROFT_QUOTA_BUDGET) {
        *amount = g_ascii_strtod(text, &end);
        return g_ascii_isdigit(text[0]) && *end == '\0' && *amount <= CROFT_QUOTA_BUDGET_MAX;
    }

    gboolean parsed =
        is_bytes ? croft_bytes_parse(text, &whole, NULL) && whole <= BYTES_MAX
                 : g_ascii_string_to_signed(text, 10, 0, CROFT_QUOTA_COUNT_MAX, &whole, NULL);
    *amount = (double)whole;
    return parsed;
}

static gboolean set_quota(CroftHost *host, gint64 owner, CroftQuota quota, GVariant *value,
                          GError **error)
{
    const char *const examples[CROFT_N_QUOTAS] = {
        [CROFT_QUOTA_RUNNING] = "50",      [CROFT_QUOTA_STARTS_PER_MINUTE] = "600",
        [CROFT_QUOTA_MEMORY] = "64G",      [CROFT_QUOTA_STORAGE] = "2T",
        [CROFT_QUOTA_SNAPSHOTS] = "10000", [CROFT_QUOTA_BUDGET] = "12.50",
    };
    g_autofree char *text = g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)
                                ? g_ascii_strdown(g_variant_get_string(value, NULL), -1)
                                : croft_json_format(value);
    double amount = -1;

    if (g_str_equal(g_strstrip(text), "default"))
        return croft_records_set_quota(host, owner, quota, NULL, error);
    if (!g_str_equal(text, "off") && !parse_amount(quota, text, &amount)) {
        g_autofree char *quoted = croft_quote(text);

        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is no limit for \"%s\": write one such as %s, or off, or default"),
                          quoted, croft_quota_name(quota), examples[quota]);
    }
    if (quota == CROFT_QUOTA_BUDGET && !croft_budget_check_reachable(host, amount, error))
        return FALSE;
    return croft_records_set_quota(host, owner, quota, &amount, error);
}

static gboolean set_limit(CroftHost *host, gint64 owner, const char *name, GVariant *value,
                          GError **error)
{
    g_autofree char *quoted = croft_quote(name), *known = g_strjoin(", ", CROFT_QUOTA_NAMES, NULL);

    for (int i = 0; i < CROFT_N_QUOTAS; i++) {
        if (g_str_equal(name, croft_quota_name(i)))
            return set_quota(host, owner, i, value, error);
    }
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Unknown field %s: use %s"), quoted,
                      known);
}

typedef struct {
    const char *name;
    GVariant *quotas;
} Request;

static gboolean set_limits(CroftChange *change, gpointer data, GError **error)
{
    const Request *request = data;

    for (gsize i = 0; i < g_variant_n_children(request->quotas); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(request->quotas, i, "{&sv}", &name, &value);
        if (!set_limit(change->host, change->owner, name, value, error))
            return FALSE;
        croft_change_note(change, CROFT_SHARED_OWNER, CROFT_SHARED_ONLY);
    }
    return TRUE;
}

/* Looking up a Unix user adds an owner, so a new owner is recognised by its id. */
static gboolean add(CroftChange *change, gpointer data, GError **error)
{
    const char *name = ((const Request *)data)->name;
    CroftHost *host = change->host;
    gint64 before = croft_records_get_last_owner(host, error);
    CroftOwner owner;

    if (before < 0)
        return FALSE;
    if (!croft_owner_find(host, name, &owner, NULL) &&
        !(croft_name_check("owner", name, error) && croft_records_add_owner(host, name, error) &&
          croft_owner_find(host, name, &owner, error)))
        return FALSE;
    change->owner = owner.id;
    croft_change_note(change, CROFT_SHARED_OWNER, CROFT_SHARED_ONLY);
    if (owner.id > before)
        return set_limits(change, data, error);

    g_autofree char *quoted = croft_quote(name);
    return croft_fail(
        error, CROFT_ERROR_NAME_TAKEN,
        _("There already is an owner %s: \"croftctl owner quota\" changes its limits"), quoted);
}

static GVariant *describe_one(CroftHost *host, gint64 id, GError **error)
{
    g_autofree CroftOwnerRecord *owner = croft_records_get_owner(host, id, error);
    g_autoptr(CroftTotals) totals = owner != NULL ? croft_totals_gather(host, owner->name) : NULL;

    return owner != NULL ? describe(host, totals, owner, error) : NULL;
}

GVariant *croft_owners_add(CroftHost *host, const char *name, GVariant *quotas, GError **error)
{
    CroftOwner owner;

    return croft_replica_change(host, 0, add, &(Request){name, quotas}, error) &&
                   croft_owner_find(host, name, &owner, error)
               ? describe_one(host, owner.id, error)
               : NULL;
}

/* Hosts do not count what has no limit, so a new one holds only once they all have. */
static void settle_everywhere(CroftHost *host, gint64 id)
{
    g_autofree CroftOwnerRecord *owner = croft_records_get_owner(host, id, NULL);

    if (owner != NULL)
        g_ptr_array_unref(croft_remote_call_all(
            host, &(CroftRemoteRequest){CROFT_OWNERS_SETTLE,
                                        g_variant_new_parsed("{'owner': <%s>}", owner->name),
                                        SETTLE_TIMEOUT}));
}

GVariant *croft_owners_handle_settle(CroftRemoteCall *call, GError **error)
{
    const char *name = "";

    g_variant_lookup(call->arguments, "owner", "&s", &name);

    gint64 owner = croft_records_find_owner(call->host, name, TRUE);
    if (owner >= 0)
        croft_quota_settle(call->host, owner);
    return g_variant_new("a{sv}", NULL);
}

GVariant *croft_owners_set_quota(CroftHost *host, const char *name, GVariant *quotas,
                                 GError **error)
{
    CroftOwner owner;

    if (!croft_owner_find(host, name, &owner, error))
        return NULL;
    if (g_variant_n_children(quotas) > 0) {
        if (!croft_replica_change(host, owner.id, set_limits, &(Request){name, quotas}, error))
            return NULL;
        if (croft_cluster_is_member(host))
            settle_everywhere(host, owner.id);
    }
    return describe_one(host, owner.id, error);
}
