/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * When an administrator starts or stops the unit, it calls Resume or Stop. When the unit only
 * follows the sandbox, a mark in /run/croft/units tells it not to: by the time its call arrived,
 * the owner might have asked for the opposite.
 */
#include "machine/sandbox/unit-sync.h"

#include <unistd.h>

#include "common/paths.h"
#include "machine/account/events.h"
#include "machine/node/systemd.h"
#include "machine/records/sandboxes.h"
#include "machine/sandbox/wake.h"

/* A first command has the processors to itself, and a brief sandbox never needs its unit. */
#define DELAY (250 * G_TIME_SPAN_MILLISECOND)

struct CroftUnitSync {
    CroftHost *host;
    GThread *thread;
    GMutex lock; /* over the rest */
    GCond changed;
    GHashTable *due; /* from id to the time for a look, as gint64 */
    gboolean stopping;
};

static void look_later(CroftUnitSync *mirror, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
    gint64 time = g_get_monotonic_time() + DELAY;

    g_hash_table_insert(mirror->due, g_strdup(id), g_memdup2(&time, sizeof time));
    g_cond_signal(&mirror->changed);
}

void croft_unit_sync_note(CroftUnitSync *mirror, const char *id)
{
    look_later(mirror, id);
    croft_events_announce(mirror->host);
    croft_wake_note_change(id);
}

static gboolean follow(CroftUnitSync *mirror, const char *id, GError **error)
{
    g_autofree char *unit = g_strdup_printf("croft-sandbox@%s.service", id);
    g_autofree char *start_mark = croft_path(CROFT_RUN_DIR "/units/%s.start", id);
    g_autofree char *stop_mark = croft_path(CROFT_RUN_DIR "/units/%s.stop", id);
    CroftUnitState state;

    if (!croft_unit_get_state(mirror->host, unit, &state, error))
        return FALSE;
    if (state == CROFT_UNIT_CHANGING) {
        look_later(mirror, id);
        return TRUE;
    }
    unlink(start_mark);
    unlink(stop_mark);

    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(mirror->host, id, NULL);
    if (sandbox != NULL && (sandbox->state == CROFT_STARTING || sandbox->state == CROFT_STOPPING))
        return TRUE;

    gboolean wanted = sandbox != NULL && sandbox->machine != NULL;
    if (wanted == (state == CROFT_UNIT_ACTIVE))
        return TRUE;
    if (g_file_set_contents_full(wanted ? start_mark : stop_mark, "", 0, G_FILE_SET_CONTENTS_NONE,
                                 0600, error) &&
        (wanted ? croft_unit_start : croft_unit_stop)(mirror->host, unit, error))
        return TRUE;
    unlink(wanted ? start_mark : stop_mark);
    return FALSE;
}

static void note_all(CroftUnitSync *mirror)
{
    g_autoptr(GPtrArray) units = croft_unit_list_instances(mirror->host, "croft-sandbox", NULL);
    g_autoptr(GPtrArray) rows = croft_database_query(
        mirror->host->records, NULL, "SELECT id FROM sandboxes WHERE machine NOT NULL", "");

    for (guint i = 0; units != NULL && i < units->len; i++)
        look_later(mirror, units->pdata[i]);
    for (guint i = 0; rows != NULL && i < rows->len; i++)
        look_later(mirror, croft_row_text(rows->pdata[i], "id"));
}

/* NULL when the mirror stops. */
static char *await_due(CroftUnitSync *mirror)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);

    while (!mirror->stopping) {
        gint64 now = g_get_monotonic_time(), next = now + G_TIME_SPAN_HOUR;
        gpointer id, time;
        GHashTableIter iter;

        for (g_hash_table_iter_init(&iter, mirror->due);
             g_hash_table_iter_next(&iter, &id, &time);) {
            if (*(gint64 *)time <= now) {
                g_hash_table_iter_steal(&iter);
                g_free(time);
                return id;
            }
            next = MIN(next, *(gint64 *)time);
        }
        g_cond_wait_until(&mirror->changed, &mirror->lock, next);
    }
    return NULL;
}

static gpointer run(gpointer data)
{
    CroftUnitSync *mirror = data;

    note_all(mirror);
    for (char *id; (id = await_due(mirror)) != NULL; g_free(id)) {
        g_autoptr(GError) error = NULL;

        if (!follow(mirror, id, &error))
            g_message("The unit of sandbox %s does not show its state: %s", id, error->message);
    }
    return NULL;
}

CroftUnitSync *croft_unit_sync_new(CroftHost *host)
{
    CroftUnitSync *mirror = g_new0(CroftUnitSync, 1);

    mirror->host = host;
    mirror->due = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_mutex_init(&mirror->lock);
    g_cond_init(&mirror->changed);
    mirror->thread = g_thread_new("mirror", run, mirror);
    return mirror;
}

void croft_unit_sync_free(CroftUnitSync *mirror)
{
    g_mutex_lock(&mirror->lock);
    mirror->stopping = TRUE;
    g_cond_signal(&mirror->changed);
    g_mutex_unlock(&mirror->lock);
    g_thread_join(mirror->thread);
    g_hash_table_unref(mirror->due);
    g_mutex_clear(&mirror->lock);
    g_cond_clear(&mirror->changed);
    g_free(mirror);
}
