/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/owner-admin.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "machine/account/budget.h"
#include "machine/account/quota.h"
#include "machine/base/vardict.h"

#define BYTES_MAX (G_GINT64_CONSTANT(1) << 53)
#define SELECT_OWNERS                                                                              \
    "SELECT id, uid, name, (SELECT count(*) FROM sandboxes WHERE owner = o.id) AS sandboxes"       \
    " FROM owners o "

static GVariant *describe(CroftHost *host, GVariant *row, GError **error)
{
    GVariant *limits = croft_quota_describe(host, croft_row_number(row, "id"), error);
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    gint64 uid;

    if (limits == NULL)
        return NULL;
    croft_vardict_add_text(&fields, "name", croft_row_text(row, "name"));
    if (g_variant_lookup(row, "uid", "x", &uid) && uid >= 0)
        croft_vardict_add_number(&fields, "uid", uid);
    croft_vardict_add_number(&fields, "sandboxes", croft_row_number(row, "sandboxes"));
    g_variant_builder_add(&fields, "{sv}", "limits", limits);
    return g_variant_builder_end(&fields);
}

GVariant *croft_owners_list(CroftHost *host, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GPtrArray) rows =
        croft_database_query(host->records, error, SELECT_OWNERS "ORDER BY id", "");

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        GVariant *owner = describe(host, rows->pdata[i], error);

        if (owner == NULL)
            return NULL;
        g_variant_builder_add_value(&list, owner);
    }
    return rows != NULL ? g_variant_builder_end(&list) : NULL;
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

/* Sets @stored to the text of what the records are to hold, or to NULL for the default. */
static gboolean parse_limit(CroftHost *host, CroftQuota quota, GVariant *value, char **stored,
                            GError **error)
{
    const char *const examples[CROFT_N_QUOTAS] = {"50", "600", "64G", "2T", "10000", "12.50"};
    g_autofree char *text = g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)
                                ? g_ascii_strdown(g_variant_get_string(value, NULL), -1)
                                : croft_json_format(value);
    double amount = -1;

    if (g_str_equal(g_strstrip(text), "default"))
        return TRUE;
    if (!g_str_equal(text, "off") && !parse_amount(quota, text, &amount)) {
        g_autofree char *quoted = croft_quote(text);

        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is no limit for \"%s\": write one such as %s, or off, or default"),
                          quoted, croft_quota_name(quota), examples[quota]);
    }
    if (quota == CROFT_QUOTA_BUDGET && !croft_budget_check_reachable(host, amount, error))
        return FALSE;
    *stored = croft_real_format(amount);
    return TRUE;
}

static gboolean set_limit(CroftHost *host, gint64 owner, const char *name, GVariant *value,
                          GError **error)
{
    static const char *const changes[CROFT_N_QUOTAS] = {
        "UPDATE accounts SET max_running = CAST(? AS INTEGER) WHERE owner = ?",
        "UPDATE accounts SET max_starts = CAST(? AS INTEGER) WHERE owner = ?",
        "UPDATE accounts SET max_memory = CAST(? AS INTEGER) WHERE owner = ?",
        "UPDATE accounts SET max_storage = CAST(? AS INTEGER) WHERE owner = ?",
        "UPDATE accounts SET max_snapshots = CAST(? AS INTEGER) WHERE owner = ?",
        "UPDATE accounts SET max_budget = CAST(? AS REAL) WHERE owner = ?",
    };
    g_autofree char *stored = NULL, *quoted = croft_quote(name);

    for (int i = 0; i < CROFT_N_QUOTAS; i++) {
        if (g_str_equal(name, croft_quota_name(i)))
            return parse_limit(host, i, value, &stored, error) &&
                   croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, changes[i],
                                        "sx", stored, owner);
    }
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Unknown field %s: use %s"), quoted,
                      "running, startsPerMinute, memory, storage, snapshots, budget");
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

/* Looking a Unix user up records them, so a new one shows by being newer than all before. */
static gboolean add(gpointer data, GError **error)
{
    Change *change = data;
    CroftHost *host = change->host;
    g_autoptr(GVariant) before =
        croft_database_get(host->records, error, "SELECT max(id) AS newest FROM owners", "");

    if (before == NULL)
        return FALSE;
    if (!croft_owner_find(host, change->name, &change->owner, NULL) &&
        !(croft_name_check("owner", change->name, error) &&
          croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                               "INSERT INTO owners (name) VALUES (?)", "s", change->name) &&
          croft_owner_find(host, change->name, &change->owner, error)))
        return FALSE;
    if (change->owner.id > croft_row_number(before, "newest"))
        return set_limits(change, error);

    g_autofree char *quoted = croft_quote(change->name);
    return croft_fail(
        error, CROFT_ERROR_NAME_TAKEN,
        _("There already is an owner %s: \"croftctl owner quota\" changes its limits"), quoted);
}

static GVariant *apply(Change *change, CroftTransactionFunc func, GError **error)
{
    CroftDatabase *records = change->host->records;
    g_autoptr(GVariant) row =
        croft_database_transact(records, CROFT_COMMIT_DURABLE, func, change, error)
            ? croft_database_get(records, error, SELECT_OWNERS "WHERE id = ?", "x",
                                 change->owner.id)
            : NULL;

    return row != NULL ? describe(change->host, row, error) : NULL;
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
