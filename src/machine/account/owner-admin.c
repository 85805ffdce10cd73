/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/owner-admin.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "common/vardict.h"
#include "machine/account/budget.h"
#include "machine/account/owner.h"
#include "machine/account/quota.h"
#include "machine/records/quotas.h"
#include "machine/records/records.h"
#include "machine/records/sandboxes.h"

#define BYTES_MAX (G_GINT64_CONSTANT(1) << 53)

static GVariant *describe(CroftHost *host, const CroftOwnerRecord *owner, GError **error)
{
    gint64 sandboxes = croft_sandbox_count_owned(host, owner->id, error);
    GVariant *limits = sandboxes >= 0 ? croft_quota_describe(host, owner->id, error) : NULL;
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (limits == NULL)
        return NULL;
    croft_vardict_add_text(&fields, "name", owner->name);
    if (owner->has_uid && owner->uid >= 0)
        croft_vardict_add_number(&fields, "uid", owner->uid);
    croft_vardict_add_number(&fields, "sandboxes", sandboxes);
    g_variant_builder_add(&fields, "{sv}", "limits", limits);
    return g_variant_builder_end(&fields);
}

GVariant *croft_owners_list(CroftHost *host, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GPtrArray) records = croft_records_list_owners(host, error);

    for (guint i = 0; records != NULL && i < records->len; i++) {
        GVariant *owner = describe(host, records->pdata[i], error);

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
    CroftHost *host;
    const char *name;
    GVariant *quotas;
    CroftOwner owner;
} Change;

static gboolean set_limits(gpointer data, GError **error)
{
    const Change *change = data;

    for (gsize i = 0; i < g_variant_n_children(change->quotas); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(change->quotas, i, "{&sv}", &name, &value);
        if (!set_limit(change->host, change->owner.id, name, value, error))
            return FALSE;
    }
    return TRUE;
}

/* Looking up a Unix user adds an owner, so a new owner is recognised by its id. */
static gboolean add(gpointer data, GError **error)
{
    Change *change = data;
    CroftHost *host = change->host;
    gint64 before = croft_records_get_last_owner(host, error);

    if (before < 0)
        return FALSE;
    if (!croft_owner_find(host, change->name, &change->owner, NULL) &&
        !(croft_name_check("owner", change->name, error) &&
          croft_records_add_owner(host, change->name, error) &&
          croft_owner_find(host, change->name, &change->owner, error)))
        return FALSE;
    if (change->owner.id > before)
        return set_limits(change, error);

    g_autofree char *quoted = croft_quote(change->name);
    return croft_fail(
        error, CROFT_ERROR_NAME_TAKEN,
        _("There already is an owner %s: \"croftctl owner quota\" changes its limits"), quoted);
}

static GVariant *apply(Change *change, CroftTransactionFunc func, GError **error)
{
    if (!croft_records_transact(change->host, CROFT_COMMIT_DURABLE, func, change, error))
        return NULL;

    g_autofree CroftOwnerRecord *owner =
        croft_records_get_owner(change->host, change->owner.id, error);
    return owner != NULL ? describe(change->host, owner, error) : NULL;
}

GVariant *croft_owners_add(CroftHost *host, const char *name, GVariant *quotas, GError **error)
{
    Change change = {host, name, quotas};

    return apply(&change, add, error);
}

GVariant *croft_owners_set_quota(CroftHost *host, const char *name, GVariant *quotas,
                                 GError **error)
{
    Change change = {host, name, quotas};

    return croft_owner_find(host, name, &change.owner, error) ? apply(&change, set_limits, error)
                                                              : NULL;
}
