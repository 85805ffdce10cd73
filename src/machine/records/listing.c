/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/listing.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "machine/records/pairs.h"
#include "machine/records/row.h"
#include "machine/records/sandboxes-private.h"
#include "machine/records/snapshots-private.h"

/* The query is driven by the rarest label. Counting stops here. */
#define COMMON_LABEL 200
#define DEPARTURE_AGE_MAX (10 * G_TIME_SPAN_SECOND)
/* Among a plan's states. */
#define UNREACHABLE (1U << CROFT_N_STATES)

CROFT_ROW_TYPE(listed_type, CroftListed, CROFT_COLUMN(CroftListed, kind),
               CROFT_COLUMN(CroftListed, id), CROFT_COLUMN(CroftListed, owner),
               CROFT_COLUMN(CroftListed, owner_name), CROFT_COLUMN(CroftListed, created_at),
               CROFT_COLUMN(CroftListed, makers), CROFT_COLUMN(CroftListed, version));

G_LOCK_DEFINE_STATIC(last_departure);
static gint64 last_departure;

typedef struct {
    const char *table;
    const char *sandbox_column;
    gboolean labels_need_owner;
    guint states; /* a bit for each; 0 is all */
    gint64 after_time;
    const char *after_id;
    const char *label, *value;
} Plan;

static gboolean parse_cursor(const CroftListing *listing, Plan *plan, GError **error)
{
    char *end;

    plan->after_time = listing->newest_first ? G_MAXINT64 : -1;
    plan->after_id = "";
    if (listing->cursor == NULL)
        return TRUE;
    plan->after_time = g_ascii_strtoll(listing->cursor, &end, 10);
    plan->after_id = end + (*end == '-');
    return (g_ascii_isdigit(listing->cursor[0]) && *end == '-' &&
            croft_id_is_valid(plan->after_id)) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("\"cursor\" must be the \"next\" of an earlier page"));
}

static gboolean parse_states(GVariant *given, guint *states, GError **error)
{
    if (given == NULL)
        return TRUE;

    g_auto(GStrv) names = g_variant_is_of_type(given, G_VARIANT_TYPE_STRING)
                              ? g_strsplit(g_variant_get_string(given, NULL), ",", -1)
                              : g_variant_dup_strv(given, NULL);
    for (char **name = names; *name != NULL; name++) {
        int state = 0;

        while (state < CROFT_N_STATES && !g_str_equal(g_strstrip(*name), croft_state_name(state)))
            state++;
        if (state == CROFT_N_STATES && !g_str_equal(*name, CROFT_STATE_UNREACHABLE)) {
            g_autofree char *quoted = croft_quote(*name);

            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("%s is not a state: use starting, running, suspended, stopping, "
                                "stopped or failed"),
                              quoted);
        }
        *states |= 1U << state;
    }
    return TRUE;
}

static gboolean choose_label(CroftHost *host, const CroftListing *listing, Plan *plan,
                             GError **error)
{
    gsize count = listing->labels != NULL ? g_variant_n_children(listing->labels) : 0;
    gint64 fewest = G_MAXINT64;

    if (count == 1)
        g_variant_get_child(listing->labels, 0, "{&s&s}", &plan->label, &plan->value);
    for (gsize i = 0; count > 1 && i < count; i++) {
        const char *label, *value;

        g_variant_get_child(listing->labels, i, "{&s&s}", &label, &value);
        g_autoptr(GVariant) row = croft_database_get(
            host->records, error,
            "SELECT count(*) AS count FROM (SELECT 1 FROM labelled"
            " WHERE owner = ? AND kind = ? AND name = ? AND value = ? LIMIT ?)",
            "xsssi", listing->owner->id, plan->table, label, value, COMMON_LABEL);
        if (row == NULL)
            return FALSE;
        if (croft_vardict_number(row, "count") < fewest) {
            fewest = croft_vardict_number(row, "count");
            plan->label = label;
            plan->value = value;
        }
    }
    return TRUE;
}

/* Returns the name of the table whose order the rows come in. */
static const char *append_source(GString *sql, const CroftListing *listing, const Plan *plan)
{
    /* Only stopped sandboxes pile up, so the others are found by their state, and sorted. */
    gboolean are_few =
        plan->states != 0 && !listing->evicted_runs && !(plan->states & 1U << CROFT_STOPPED);

    if (listing->owner == NULL) {
        g_string_append_printf(sql, "%s s WHERE TRUE", plan->table);
    } else if (listing->owner->sandbox[0] != '\0') {
        g_string_append_printf(sql, "%s s WHERE s.owner = ?1 AND s.%s = ?2", plan->table,
                               plan->sandbox_column);
    } else if (are_few) {
        g_string_append(sql, "sandboxes s INDEXED BY sandboxes_by_state WHERE s.owner = ?1");
    } else if (plan->label != NULL) {
        g_string_append_printf(sql,
                               "labelled l CROSS JOIN %s s ON s.id = l.id WHERE l.owner = ?1"
                               " AND l.kind = '%s' AND l.name = ?3 AND l.value = ?4",
                               plan->table, plan->table);
        return "l";
    } else {
        g_string_append_printf(sql, "%s s INDEXED BY %s_in_order WHERE s.owner = ?1", plan->table,
                               plan->table);
    }
    return "s";
}

static GPtrArray *get(CroftHost *host, const CroftListing *listing, Plan plan, GError **error)
{
    const CroftOwner *owner = listing->owner;
    g_autoptr(GString) sql = g_string_new(
        "SELECT s.*, (SELECT name FROM owners WHERE id = s.owner) AS owner_name FROM ");

    if (!parse_cursor(listing, &plan, error) ||
        !parse_states(listing->states, &plan.states, error) ||
        (listing->labels != NULL && !croft_labels_check(listing->labels, error)) ||
        (owner != NULL && !choose_label(host, listing, &plan, error)))
        return NULL;

    g_autofree char *labels = listing->labels != NULL ? croft_json_format(listing->labels) : NULL;
    const char *order = append_source(sql, listing, &plan);
    const char *direction = listing->newest_first ? "DESC" : "";
    if (owner != NULL)
        g_string_append(sql, " AND " CROFT_IS_NO_BUILDS);
    if (plan.states != 0) {
        g_string_append(sql, listing->evicted_runs
                                 ? " AND iif(s.stop_cause IS 'memory', 'running', s.state) IN (''"
                                 : " AND s.state IN (''");
        for (int state = 0; state < CROFT_N_STATES; state++) {
            if (plan.states & 1U << state)
                g_string_append_printf(sql, ", '%s'", croft_state_name(state));
        }
        g_string_append(sql, ")");
    }
    if (labels != NULL)
        g_string_append(sql, " AND NOT EXISTS (SELECT 1 FROM json_each(?5) w WHERE w.value IS NOT"
                             " (SELECT value FROM pairs"
                             " WHERE subject = s.id AND kind = 'label' AND name = w.key))");
    g_string_append(sql, " AND (?9 = '' OR EXISTS (SELECT 1 FROM pairs"
                         " WHERE subject = s.id AND kind = '" CROFT_MAKER "' AND name = ?9))");
    /* Or a caller restricted to one sandbox could choose what the owner runs in others. */
    if (plan.labels_need_owner && labels != NULL && g_variant_n_children(listing->labels) > 0)
        g_string_append(sql, " AND s.made_by = 'owner'");
    g_string_append_printf(sql, " AND (%s.created_at, %s.id) %s (?6, ?7)", order, order,
                           listing->newest_first ? "<" : ">");
    g_string_append_printf(sql, " ORDER BY %s.created_at %s, %s.id %s LIMIT ?8", order, direction,
                           order, direction);
    return croft_database_query(
        host->records, error, sql->str, "xssssxsxs", owner != NULL ? owner->id : 0,
        owner != NULL ? owner->sandbox : "", plan.label, plan.value, labels, plan.after_time,
        plan.after_id, listing->limit > 0 ? listing->limit : -1, owner != NULL ? owner->maker : "");
}

GPtrArray *croft_listing_get_sandboxes(CroftHost *host, const CroftListing *listing, GError **error)
{
    return croft_sandboxes_from_rows(host, get(host, listing, (Plan){"sandboxes", "id"}, error));
}

static gboolean is_confined(const CroftOwner *owner)
{
    return owner != NULL && (owner->sandbox[0] != '\0' || owner->maker[0] != '\0');
}

GPtrArray *croft_listing_get_snapshots(CroftHost *host, const CroftListing *listing, GError **error)
{
    return croft_snapshots_from_rows(
        host,
        get(host, listing, (Plan){"snapshots", "sandbox", !is_confined(listing->owner)}, error));
}

static gboolean has_state(guint states, const char *name)
{
    for (int state = 0; state < CROFT_N_STATES; state++) {
        if (states & 1U << state && g_strcmp0(name, croft_state_name(state)) == 0)
            return TRUE;
    }
    return states == 0 || states & UNREACHABLE;
}

static gboolean has_labels(GVariant *entry, const CroftListing *listing)
{
    GVariant *wanted = listing->labels;
    g_autoptr(GVariant) labels = g_variant_lookup_value(entry, "labels", G_VARIANT_TYPE("a{ss}"));
    const char *made_by = is_confined(listing->owner) ? NULL : croft_vardict_text(entry, "madeBy");

    for (gsize i = 0; wanted != NULL && i < g_variant_n_children(wanted); i++) {
        const char *name, *value, *found;

        g_variant_get_child(wanted, i, "{&s&s}", &name, &value);
        if (labels == NULL || !g_variant_lookup(labels, name, "&s", &found) ||
            !g_str_equal(found, value) || (made_by != NULL && !g_str_equal(made_by, "owner")))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_listing_wants(const CroftListing *listing, GVariant *entry, gint64 created_at)
{
    Plan plan = {0};

    if (!parse_cursor(listing, &plan, NULL) || !parse_states(listing->states, &plan.states, NULL))
        return FALSE;

    gint64 order = created_at != plan.after_time
                       ? (created_at > plan.after_time ? 1 : -1)
                       : g_strcmp0(croft_vardict_text(entry, "id"), plan.after_id);
    gboolean is_evicted = g_strcmp0(croft_vardict_text(entry, "reason"), "memory") == 0;
    return (listing->newest_first ? order < 0 : order > 0) &&
           has_state(plan.states, listing->evicted_runs && is_evicted
                                      ? "running"
                                      : croft_vardict_text(entry, "state")) &&
           has_labels(entry, listing);
}

void croft_listing_note_departure(void)
{
    G_LOCK(last_departure);
    last_departure = g_get_monotonic_time();
    G_UNLOCK(last_departure);
}

gboolean croft_listing_had_departure(void)
{
    G_LOCK(last_departure);
    gint64 last = last_departure;
    G_UNLOCK(last_departure);
    return last != 0 && g_get_monotonic_time() - last < DEPARTURE_AGE_MAX;
}

GPtrArray *croft_listing_get_all(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT kind, id, owner, (SELECT name FROM owners WHERE id = s.owner) AS owner_name,"
        " created_at, makers, json_array(name, detail, makers, (SELECT json_group_object(name,"
        "  value) FROM pairs WHERE subject = s.id AND kind = 'label')) AS version"
        " FROM (SELECT *, coalesce((SELECT group_concat(name, ' ') FROM pairs"
        "   WHERE subject = s.id AND kind = '" CROFT_MAKER "'), '') AS makers"
        "  FROM (SELECT 'sandbox' AS kind, id, owner, name, created_at,"
        "    json_array(state, cpus, memory, disk) AS detail FROM sandboxes s"
        "    WHERE " CROFT_IS_NO_BUILDS
        "   UNION ALL SELECT 'snapshot', id, owner, name, created_at, '' FROM snapshots) s"
        "  UNION ALL SELECT 'volume', id, owner, name, created_at, size, maker FROM volumes"
        "   WHERE name NOT NULL) s",
        "");

    return croft_rows_decode(&listed_type, rows);
}

void croft_listing_add(GVariantBuilder *list, const CroftListing *listing, GVariant *entry,
                       gint64 created_at, const char *id)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(entry);
    g_autofree char *cursor = g_strdup_printf("%" G_GINT64_FORMAT "-%s", created_at, id);

    g_variant_builder_add_value(
        list, listing->limit > 0
                  ? croft_json_object_prepend(held, "cursor", g_variant_new_string(cursor))
                  : held);
}
