/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/systemd.h"

#define RUN_POLL (25 * G_TIME_SPAN_MILLISECOND)
#define UNIT_ROWS "(a(ssssssouso))"

static GVariant *call(CroftHost *host, const char *method, GVariant *parameters,
                      const char *reply_type, GError **error)
{
    GVariant *reply = g_dbus_connection_call_sync(
        croft_service_bus(host->service), "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
        "org.freedesktop.systemd1.Manager", method, parameters, G_VARIANT_TYPE(reply_type),
        G_DBUS_CALL_FLAGS_NO_AUTO_START, -1, NULL, error);

    if (reply == NULL && error != NULL) {
        croft_error_normalize(*error);
        g_prefix_error(error, "systemd: ");
    }
    return reply;
}

static gboolean queue_job(CroftHost *host, const char *method, const char *unit, GError **error)
{
    g_autoptr(GVariant) job =
        call(host, method, g_variant_new("(ss)", unit, "replace"), "(o)", error);

    return job != NULL;
}

gboolean croft_unit_start(CroftHost *host, const char *unit, GError **error)
{
    return queue_job(host, "StartUnit", unit, error);
}

gboolean croft_unit_stop(CroftHost *host, const char *unit, GError **error)
{
    return queue_job(host, "StopUnit", unit, error);
}

static GVariant *list_units(CroftHost *host, const char *pattern, GError **error)
{
    const char *const none[] = {NULL}, *const patterns[] = {pattern, NULL};
    g_autoptr(GVariant) reply = call(host, "ListUnitsByPatterns",
                                     g_variant_new("(^as^as)", none, patterns), UNIT_ROWS, error);

    return reply != NULL ? g_variant_get_child_value(reply, 0) : NULL;
}

gboolean croft_unit_get_state(CroftHost *host, const char *unit, CroftUnitState *state,
                              GError **error)
{
    g_autoptr(GVariant) rows = list_units(host, unit, error);
    const char *active = "inactive";
    guint32 job = 0;

    if (rows == NULL)
        return FALSE;
    if (g_variant_n_children(rows) > 0)
        g_variant_get_child(rows, 0, "(sss&sssouso)", NULL, NULL, NULL, &active, NULL, NULL, NULL,
                            &job, NULL, NULL);
    if (job != 0 || g_str_has_suffix(active, "ing"))
        *state = CROFT_UNIT_CHANGING;
    else if (g_str_equal(active, "failed"))
        *state = CROFT_UNIT_FAILED;
    else
        *state = g_str_equal(active, "active") ? CROFT_UNIT_ACTIVE : CROFT_UNIT_INACTIVE;
    return TRUE;
}

gboolean croft_unit_run(CroftHost *host, const char *unit, GError **error)
{
    CroftUnitState state = CROFT_UNIT_CHANGING;

    if (!croft_unit_start(host, unit, error))
        return FALSE;
    for (GTimeSpan waited = 0, step; state == CROFT_UNIT_CHANGING; waited += step) {
        /* Asking costs systemd time too, so a slow host is asked less often. */
        g_usleep(step = MAX(RUN_POLL, waited / 8));
        if (g_cancellable_set_error_if_cancelled(host->exiting, error) ||
            !croft_unit_get_state(host, unit, &state, error))
            return FALSE;
    }
    return state != CROFT_UNIT_FAILED ||
           croft_fail(error, CROFT_ERROR_INTERNAL, "%s failed: \"journalctl -u %s\" says why", unit,
                      unit);
}

GPtrArray *croft_unit_list_instances(CroftHost *host, const char *template, GError **error)
{
    g_autofree char *pattern = g_strconcat(template, "@*", NULL);
    g_autoptr(GVariant) rows = list_units(host, pattern, error);

    if (rows == NULL)
        return NULL;

    GPtrArray *instances = g_ptr_array_new_with_free_func(g_free);
    for (gsize i = 0; i < g_variant_n_children(rows); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(rows, i);
        const char *unit;

        g_variant_get_child(row, 0, "&s", &unit);
        unit += strlen(template) + 1;
        g_ptr_array_add(instances, g_strndup(unit, strcspn(unit, ".")));
    }
    return instances;
}

gboolean croft_unit_set_properties(CroftHost *host, const char *unit, GVariant *properties,
                                   GError **error)
{
    g_autoptr(GVariant) reply =
        call(host, "SetUnitProperties", g_variant_new("(sb@a(sv))", unit, TRUE, properties), "()",
             error);

    return reply != NULL;
}

gboolean croft_unit_start_transient(CroftHost *host, const char *unit, GVariant *properties,
                                    GError **error)
{
    g_autoptr(GVariant) job =
        call(host, "StartTransientUnit",
             g_variant_new("(ss@a(sv)a(sa(sv)))", unit, "fail", properties, NULL), "(o)", error);

    return job != NULL;
}
