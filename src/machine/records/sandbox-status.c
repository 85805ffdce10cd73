/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/sandbox-status.h"

#include "machine/base/size-request.h"
#include "machine/records/sandboxes-private.h"

gboolean croft_sandbox_set_state(CroftSandbox *sandbox, CroftState state, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_LAZY, error, "state = ?", "s",
                             croft_state_name(state));
}

gboolean croft_sandbox_set_state_and_cause(CroftSandbox *sandbox, CroftCommit commit,
                                           CroftState state, CroftCause cause, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, commit, error, "state = ?, stop_cause = ?", "ss",
                             croft_state_name(state), croft_cause_name(cause));
}

gboolean croft_sandbox_write_starting(const CroftSandbox *sandbox, const CroftSize *size,
                                      gint64 expires_at, GError **error)
{
    return croft_database_write(
        sandbox->host->records, CROFT_COMMIT_LAZY, error,
        "UPDATE sandboxes SET state = 'starting', cpus = ?, memory = ?, disk = ?,"
        " memory_item = ?, expires_at = nullif(?, 0) WHERE id = ?",
        "xxxsxs", size->cpus, size->memory, size->disk,
        croft_size_equal(size, &sandbox->size) ? sandbox->memory_item : NULL, expires_at,
        sandbox->id);
}

gboolean croft_sandbox_set_placement(CroftSandbox *sandbox, const CroftPlacement *placement,
                                     GError **error)
{
    const CroftIdentity *identity = placement->identity;
    const CroftSize *size = &placement->size;
    /*
     * Old memory over a newer disk corrupts the filesystem, so it is dropped before anything runs.
     */
    CroftCommit commit = sandbox->memory_item != NULL ? CROFT_COMMIT_DURABLE : CROFT_COMMIT_LAZY;

    return CROFT_SANDBOX_SET(
        sandbox, commit, error,
        "state = 'starting', machine = ?, disk_item = ?, base_item = ?, memory_item = NULL,"
        " cpus = ?, memory = ?, disk = ?,"
        " guest_id = ?, host_key = ?, host_key_public = ?, mac = ?, place = ?",
        "sssxxxssssx", placement->machine, placement->disk_item, placement->base_item, size->cpus,
        size->memory, size->disk, identity->guest_id, identity->host_key, identity->host_key_public,
        identity->mac, placement->address_index);
}

gboolean croft_sandbox_set_started(CroftSandbox *sandbox, GError **error)
{
    return CROFT_SANDBOX_SET(
        sandbox, CROFT_COMMIT_LAZY, error,
        "state = 'running', stop_cause = NULL, reason = NULL, last_activity = ?", "x",
        g_get_real_time());
}

gboolean croft_sandbox_set_unsuspended(CroftSandbox *sandbox, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_LAZY, error,
                             "state = 'running', last_activity = ?, resume_reason = NULL,"
                             " stop_cause = NULL, resumes = coalesce(resumes, 0) + 1",
                             "x", g_get_real_time());
}

gboolean croft_sandbox_note_resume(CroftSandbox *sandbox, const char *reason, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_LAZY, error,
                             "resume_reason = ?, resumes = coalesce(resumes, 0) + 1", "s", reason);
}

gboolean croft_sandbox_set_stopping(CroftSandbox *sandbox, CroftCause cause, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_LAZY, error,
                             "state = 'stopping', stop_cause = ?, stopped_unfrozen = FALSE,"
                             " stopped_starting = state = 'starting'",
                             "s", croft_cause_name(cause));
}

gboolean croft_sandbox_note_unfrozen(CroftSandbox *sandbox, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_LAZY, error, "stopped_unfrozen = TRUE", "");
}

gboolean croft_sandbox_clear_machine(CroftSandbox *sandbox, CroftState state, CroftCause cause,
                                     const char *memory_item, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_DURABLE, error,
                             "state = ?, stop_cause = ?, memory_item = ?, reason = NULL,"
                             " machine = NULL, base_item = NULL",
                             "sss", croft_state_name(state), croft_cause_name(cause), memory_item);
}

gboolean croft_sandbox_set_failed(CroftSandbox *sandbox, const char *reason, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_DURABLE, error,
                             "state = 'failed', reason = ?, stop_cause = NULL,"
                             " machine = NULL, base_item = NULL",
                             "s", reason);
}

gboolean croft_sandbox_set_disk_item(CroftSandbox *sandbox, const char *disk_item, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_DURABLE, error, "disk_item = ?", "s", disk_item);
}

gboolean croft_sandbox_reserve_size(CroftSandbox *sandbox, const CroftSize *size, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_LAZY, error, "next_memory = ?, next_disk = ?",
                             "xx", size->memory, size->disk);
}

gboolean croft_records_release_sizes(CroftHost *host, GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "UPDATE sandboxes SET next_memory = 0, next_disk = 0 WHERE next_memory > 0", "");
}

gboolean croft_sandbox_note_activity(CroftSandbox *sandbox, gint64 time, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_LAZY, error,
                             "last_activity = max(last_activity, ?)", "x", time);
}

static gboolean write_activity(CroftSandbox *sandbox, CroftCommit commit, GError **error)
{
    sandbox->last_activity = g_get_real_time();
    return croft_database_write(sandbox->host->records, commit, error,
                                "UPDATE sandboxes SET last_activity = ? WHERE id = ?", "xs",
                                sandbox->last_activity, sandbox->id);
}

void croft_sandbox_touch(CroftSandbox *sandbox)
{
    g_autoptr(GError) error = NULL;

    if (!write_activity(sandbox, CROFT_COMMIT_LAZY, &error))
        croft_sandbox_log(sandbox, "its activity was not noted: %s", error->message);
}

gboolean croft_sandbox_touch_durably(CroftSandbox *sandbox, GError **error)
{
    return write_activity(sandbox, CROFT_COMMIT_DURABLE, error);
}
