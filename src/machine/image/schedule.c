/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/schedule.h"

static gssize choose(const CroftScheduled *builds, gsize count, gint64 at_once, gboolean pulls)
{
    g_autoptr(GHashTable) of_owner = g_hash_table_new(g_int64_hash, g_int64_equal);
    guint running = 0, fewest = G_MAXUINT;
    gssize chosen = -1;

    for (const CroftScheduled *each = builds; each < builds + count; each++) {
        guint before = GPOINTER_TO_UINT(g_hash_table_lookup(of_owner, &each->owner));

        if (each->phase != CROFT_PHASE_RUNNING || each->is_pull != pulls)
            continue;
        running++;
        g_hash_table_insert(of_owner, (gpointer)&each->owner, GUINT_TO_POINTER(before + 1));
    }
    for (const CroftScheduled *each = builds; each < builds + count; each++) {
        guint theirs = GPOINTER_TO_UINT(g_hash_table_lookup(of_owner, &each->owner));

        if (each->phase == CROFT_PHASE_QUEUED && each->is_pull == pulls && theirs < fewest) {
            fewest = theirs;
            chosen = each - builds;
        }
    }
    return running < at_once || fewest == 0 ? chosen : -1;
}

gssize croft_schedule_choose(const CroftScheduled *builds, gsize count, gint64 at_once)
{
    gssize pull = choose(builds, count, at_once, TRUE);

    return pull >= 0 ? pull : choose(builds, count, at_once, FALSE);
}
