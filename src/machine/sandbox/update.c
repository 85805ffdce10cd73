/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/update.h"

#include "machine/records/instance.h"
#include "machine/records/pairs.h"
#include "machine/records/transits.h"
#include "machine/records/usage.h"

typedef struct {
    CroftHost *host;
    const char *id;
    const CroftChanges *changes;
} Update;

static gboolean update(gpointer data, GError **error)
{
    const Update *work = data;
    const CroftChanges *changes = work->changes;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(work->host, work->id, error);

    return sandbox != NULL && croft_sandbox_write_times(work->host, work->id, changes, error) &&
           ((changes->delete_after <= 0 && changes->retention <= 0) ||
            croft_records_note_alive(work->host, error)) &&
           (changes->labels == NULL ||
            (croft_pairs_clear(work->host, work->id, CROFT_LABELS, error) &&
             croft_pairs_add(work->host, work->id, CROFT_LABELS, changes->labels, error) &&
             croft_usage_note_labels(work->host, work->id, error)));
}

gboolean croft_sandbox_update(CroftHost *host, const char *id, const CroftChanges *changes,
                              GError **error)
{
    Update work = {host, id, changes};

    return croft_records_change_sandbox(host, id, update, &work, error);
}
