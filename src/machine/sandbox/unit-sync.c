/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * When an administrator starts or stops the unit, it calls Resume or Stop. When the unit only
 * follows the sandbox, a mark in /run/croft/units tells it not to: by the time its call arrived,
 * the owner might have asked for the opposite.
 */
#include "machine/sandbox/unit-sync.h"

#include <unistd.h>

#include "common/paths.h"
#include "machine/node/systemd.h"
#include "machine/records/sandboxes.h"
#include "machine/records/selection.h"

/* A first command has the processors to itself, and a brief sandbox never needs its unit. */
#define DELAY (250 * G_TIME_SPAN_MILLISECOND)

struct CroftUnitSync {
    CroftHost *host;
    GThread *thread;
    GMutex lock; /* guards the fields below */
    GCond changed;
    GHashTable *due; /* from an id to the time of its next check, as gint64 */
    gboolean stopping;
};

void croft_unit_sync_note(CroftUnitSync *units, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&units->lock);
    gint64 time = g_get_monotonic_time() + DELAY;

    g_hash_table_insert(units->due, g_strdup(id), g_memdup2(&time, sizeof time));
    g_cond_signal(&units->changed);
}

static gboolean follow(CroftUnitSync *units, const char *id, GError **error)
{
    g_autofree char *unit = g_strdup_printf("croft-sandbox@%s.service", id);
    g_autofree char *start_mark = croft_path(CROFT_RUN_DIR "/units/%s.start", id);
    g_autofree char *stop_mark = croft_path(CROFT_RUN_DIR "/units/%s.stop", id);
    CroftUnitState state;

    if (!croft_unit_get_state(units->host, unit, &state, error))
        return FALSE;
    if (state == CROFT_UNIT_CHANGING) {
        croft_unit_sync_note(units, id);
        return TRUE;
    }
    unlink(start_mark);
    unlink(stop_mark);

    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(units->host, id, NULL);
    if (sandbox != NULL && (sandbox->state == CROFT_STARTING || sandbox->state == CROFT_STOPPING))
        return TRUE;

    gboolean wanted = sandbox != NULL && sandbox->machine != NULL;
    if (wanted == (state == CROFT_UNIT_ACTIVE))
        return TRUE;
    if (g_file_set_contents_full(wanted ? start_mark : stop_mark, "", 0, G_FILE_SET_CONTENTS_NONE,
                                 0600, error) &&
        (wanted ? croft_unit_start : croft_unit_stop)(units->host, unit, error))
        return TRUE;
    unlink(wanted ? start_mark : stop_mark);
    return FALSE;
}

static void note_all(CroftUnitSync *units)
{
    g_autoptr(GPtrArray) loaded = croft_unit_list_instances(units->host, "croft-sandbox", NULL);
    g_autoptr(GPtrArray) selected =
        croft_records_select(units->host, CROFT_SELECT_WITH_MACHINE, NULL);

    for (guint i = 0; loaded != NULL && i < loaded->len; i++)
        croft_unit_sync_note(units, loaded->pdata[i]);
    for (guint i = 0; selected != NULL && i < selected->len; i++)
        croft_unit_sync_note(units, ((const CroftSandboxSummary *)selected->pdata[i])->id);
}

/* NULL when the service exits. */
static char *await_due(CroftUnitSync *units)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&units->lock);

    while (!units->stopping) {
        gint64 now = g_get_monotonic_time(), next = now + G_TIME_SPAN_HOUR;
        gpointer id, time;
        GHashTableIter iter;

        for (g_hash_table_iter_init(&iter, units->due);
             g_hash_table_iter_next(&iter, &id, &time);) {
            if (*(gint64 *)time <= now) {
                g_hash_table_iter_steal(&iter);
                g_free(time);
                return id;
            }
            next = MIN(next, *(gint64 *)time);
        }
        g_cond_wait_until(&units->changed, &units->lock, next);
    }
    return NULL;
}

static gpointer run(gpointer data)
{
    CroftUnitSync *units = data;

    note_all(units);
    for (char *id; (id = await_due(units)) != NULL; g_free(id)) {
        g_autoptr(GError) error = NULL;

        if (!follow(units, id, &error))
            g_message("The unit of sandbox %s does not show its state: %s", id, error->message);
    }
    return NULL;
}

CroftUnitSync *croft_unit_sync_new(CroftHost *host)
{
    CroftUnitSync *units = g_new0(CroftUnitSync, 1);

    units->host = host;
    units->due = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_mutex_init(&units->lock);
    g_cond_init(&units->changed);
    units->thread = g_thread_new("units", run, units);
    return units;
}

void croft_unit_sync_free(CroftUnitSync *units)
{
    g_mutex_lock(&units->lock);
    units->stopping = TRUE;
    g_cond_signal(&units->changed);
    g_mutex_unlock(&units->lock);
    g_thread_join(units->thread);
    g_hash_table_unref(units->due);
    g_mutex_clear(&units->lock);
    g_cond_clear(&units->changed);
    g_free(units);
}
