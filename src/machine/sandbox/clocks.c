/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/clocks.h"

#include "machine/node/systemd.h"
#include "machine/records/instance.h"
#include "machine/records/records.h"
#include "machine/records/sandbox-spec.h"
#include "machine/records/selection.h"

/* A longer gap between two advances means that this process or the whole host was suspended. */
#define GAP_MAX (3 * G_TIME_SPAN_SECOND)
#define CHECK_INTERVAL (2 * G_TIME_SPAN_SECOND)
#define WRITE_INTERVAL (5 * G_TIME_SPAN_SECOND)

static const char *const units[] = {"croft-gatewayd.socket", "croft-gatewayd-edge.socket",
                                    "croft-edge.service"};

struct CroftClocks {
    CroftHost *host;
    gint64 advanced_at;
    GTimeSpan paused_for; /* paused time that is not in the records yet */
    gboolean was_active[G_N_ELEMENTS(units)];
    gint unit_is_down;
    GThread *watcher;
    GAsyncQueue *stop;
};

static gboolean postpone(gpointer data, GError **error)
{
    const CroftClocks *clocks = data;

    return croft_records_postpone_deletions(clocks->host, clocks->paused_for, clocks->advanced_at,
                                            error) &&
           croft_records_note_alive(clocks->host, error);
}

gboolean croft_clocks_advance(CroftClocks *clocks)
{
    CroftHost *host = clocks->host;
    gboolean serves = !croft_host_is_closed(host, CROFT_CLOSED_AT_ALL) &&
                      g_atomic_int_get(&host->restoring) == 0 &&
                      !g_atomic_int_get(&clocks->unit_is_down);
    gint64 now = g_get_real_time();
    g_autoptr(GError) error = NULL;

    if (!serves || now - clocks->advanced_at > GAP_MAX)
        clocks->paused_for += MAX(now - clocks->advanced_at, 0);
    clocks->advanced_at = now;
    if (clocks->paused_for > (serves ? 0 : WRITE_INTERVAL)) {
        if (croft_records_transact(host, CROFT_COMMIT_LAZY, postpone, clocks, &error))
            clocks->paused_for = 0;
        else
            g_debug("Deletions were not postponed yet: %s", error->message);
    }
    return serves && clocks->paused_for == 0;
}

static gboolean is_down(CroftClocks *clocks, gsize index)
{
    CroftUnitState state;

    if (!croft_unit_get_state(clocks->host, units[index], &state, NULL))
        return FALSE;
    clocks->was_active[index] |= state == CROFT_UNIT_ACTIVE;
    /* A host need not use the edge at all. */
    return state == CROFT_UNIT_INACTIVE ? clocks->was_active[index] : state != CROFT_UNIT_ACTIVE;
}

static void check_units(CroftClocks *clocks)
{
    g_autoptr(GPtrArray) any =
        croft_records_select(clocks->host, CROFT_SELECT_ONE_TIMED_DELETION, NULL);
    const char *down = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(units); i++) {
        if (any == NULL || any->len == 0)
            clocks->was_active[i] = FALSE;
        else if (is_down(clocks, i))
            down = units[i];
    }
    if (down != NULL && !g_atomic_int_get(&clocks->unit_is_down))
        g_message("Leases and times of deletion are paused until %s is active", down);
    g_atomic_int_set(&clocks->unit_is_down, down != NULL);
}

/* On its own thread, because systemd can be slow to answer. */
static gpointer watch_units(gpointer data)
{
    CroftClocks *clocks = data;

    do
        check_units(clocks);
    while (g_async_queue_timeout_pop(clocks->stop, CHECK_INTERVAL) == NULL);
    return NULL;
}

CroftClocks *croft_clocks_new(CroftHost *host)
{
    gint64 now = g_get_real_time(), alive_at = croft_records_get_alive_at(host);
    CroftClocks *clocks = g_new(CroftClocks, 1);

    *clocks = (CroftClocks){host, now, alive_at > 0 ? MAX(now - alive_at, 0) : 0};
    clocks->stop = g_async_queue_new();
    clocks->watcher = g_thread_new("clocks", watch_units, clocks);
    return clocks;
}

void croft_clocks_free(CroftClocks *clocks)
{
    g_async_queue_push(clocks->stop, clocks);
    g_thread_join(clocks->watcher);
    g_async_queue_unref(clocks->stop);
    g_free(clocks);
}
