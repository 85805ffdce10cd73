/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A mount is a stream into the guest, which we hand to the volume's server with the word whether it
 * may write. The guest never names a volume, and no byte of one passes through this service.
 */
#include "machine/sandbox/attach.h"

#include <glib-unix.h>
#include <glib/gi18n.h>
#include <unistd.h>

#include "common/file.h"
#include "machine/account/history.h"
#include "machine/account/mounts.h"
#include "machine/node/console.h"
#include "machine/node/guest.h"
#include "machine/node/mount.h"
#include "machine/records/records.h"

/* Our connection to a server, which that closes when the guest's stream has ended. */
typedef struct {
    CroftMachine *machine;
    int control;
    gint round;
} Watch;

static void watch_free(gpointer data)
{
    Watch *watch = data;

    close(watch->control);
    croft_machine_unref(watch->machine);
    g_free(watch);
}

static void ask_to_reconnect(CroftMachine *machine)
{
    g_atomic_int_set(&machine->has_old_volumes, TRUE);
    g_atomic_int_set(&machine->needs_reconcile, TRUE);
}

static gboolean was_refused(int control)
{
    g_autoptr(CroftRecord) end = croft_record_receive(control, 0, NULL);

    return end != NULL && end->type == CROFT_RECORD_END &&
           croft_fields_get_flag(end->fields, "refused");
}

static gboolean on_stream_ended(int fd, GIOCondition condition, gpointer data)
{
    const Watch *watch = data;

    /* An agent from before volumes ends every such stream, and would be asked without end. */
    if (g_atomic_int_get(&watch->machine->volume_round) == watch->round && !was_refused(fd))
        ask_to_reconnect(watch->machine);
    return G_SOURCE_REMOVE;
}

static void add_volume(GByteArray *request, const CroftMountRecord *mount)
{
    g_autofree char *text =
        g_strjoin(":", mount->volume, mount->read_only ? "ro" : "rw", mount->path, NULL);

    croft_fields_add(request, "volume", text);
}

static GByteArray *make_list(const GPtrArray *mounts)
{
    GByteArray *request = croft_request_new("volumes");

    for (guint i = 0; i < mounts->len; i++)
        add_volume(request, mounts->pdata[i]);
    return request;
}

static gboolean connect_mount(CroftMachine *machine, const CroftMountRecord *mount, GError **error)
{
    g_autoptr(GByteArray) to_guest = croft_request_new("volume.serve");

    add_volume(to_guest, mount);

    croft_autofd int stream = croft_guest_open_stream(machine, to_guest, error);
    int control = stream >= 0 ? croft_mount_connect(machine->host, mount, stream, error) : -1;
    if (control < 0)
        return FALSE;

    Watch watch = {croft_machine_ref(machine), control, g_atomic_int_get(&machine->volume_round)};
    g_unix_fd_add_full(G_PRIORITY_DEFAULT, control, G_IO_IN, on_stream_ended,
                       g_memdup2(&watch, sizeof watch), watch_free);
    return TRUE;
}

/* One whose server fails for good leaves @mounts, or whoever used it would wait for ever. */
static gboolean connect_mounts(CroftMachine *machine, GPtrArray *mounts, GError **error)
{
    g_autoptr(GError) first = NULL;
    guint count = mounts->len;

    for (guint i = count; i-- > 0;) {
        g_autoptr(GError) failure = NULL;

        if (connect_mount(machine, mounts->pdata[i], &failure))
            continue;
        if (croft_error_is_transient(failure))
            ask_to_reconnect(machine);
        else
            g_ptr_array_remove_index(mounts, i);
        if (first == NULL)
            first = g_steal_pointer(&failure);
    }

    g_autoptr(GByteArray) rest = make_list(mounts);
    if (mounts->len < count && !croft_guest_send(machine, rest, NULL))
        ask_to_reconnect(machine);
    if (first == NULL)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&first));
    return FALSE;
}

typedef enum {
    RUNS = 1 << 0,
    WAITS = 1 << 1,
} Manner;

static gboolean apply(CroftMachine *machine, GPtrArray *mounts, Manner manner, GError **error)
{
    g_autoptr(GByteArray) list = make_list(mounts);

    g_atomic_int_inc(&machine->volume_round);
    g_atomic_int_set(&machine->has_old_volumes, FALSE);

    /* The servers start while the guest mounts. */
    croft_autofd int stream = manner & RUNS ? croft_guest_run_with(machine, list, error)
                                            : croft_guest_open_stream(machine, list, error);
    if (stream < 0) {
        ask_to_reconnect(machine);
        return FALSE;
    }
    if (!connect_mounts(machine, mounts, error))
        return FALSE;
    if (!(manner & WAITS))
        return croft_guest_watch(machine, g_steal_fd(&stream), error);

    gboolean is_mounted = croft_guest_await_end(machine, stream, list, error);
    g_atomic_int_set(&machine->lacks_volumes, !is_mounted && mounts->len > 0);
    return is_mounted;
}

static gboolean apply_record(CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    g_autoptr(GPtrArray) mounts = croft_records_list_mounts(sandbox->host, sandbox->id, error);

    return mounts != NULL &&
           apply(machine, mounts, sandbox->state == CROFT_RUNNING ? WAITS : 0, error);
}

static void note_failure(CroftSandbox *sandbox, CroftMachine *machine, const GError *failure)
{
    croft_sandbox_log(sandbox, "it lacks a volume: %s", failure->message);
    if (croft_error_is_transient(failure))
        return;
    croft_history_add(sandbox->host, sandbox->id, "fail", failure->message);
    g_atomic_int_set(&machine->lacks_volumes, TRUE);
}

gboolean croft_sandbox_start_volumes(CroftSandbox *sandbox, CroftMachine *machine, gboolean waits,
                                     GByteArray *identity, GError **error)
{
    g_autoptr(GPtrArray) mounts = croft_records_list_mounts(sandbox->host, sandbox->id, error);
    g_autoptr(GError) failure = NULL;

    /* Its memory may be that of a sandbox that had some. */
    if (mounts == NULL || mounts->len == 0) {
        croft_fields_add_flag(identity, "noVolumes", TRUE);
        return mounts != NULL;
    }
    /* A filesystem that the boot mounted later would hide a volume in it. */
    if (machine->boots &&
        !(croft_machine_run(machine, error) && croft_guest_await_boot(machine, error))) {
        croft_console_explain(machine->id, error);
        return FALSE;
    }
    if (apply(machine, mounts, RUNS | (waits ? WAITS : 0), &failure))
        return TRUE;
    if (croft_error_is_interruption(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    note_failure(sandbox, machine, failure);
    return TRUE;
}

gboolean croft_sandbox_check_volumes(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);

    return (!g_atomic_int_get(&machine->lacks_volumes) &&
            !g_atomic_int_get(&machine->has_old_volumes)) ||
           apply_record(sandbox, machine, error);
}

gboolean croft_sandbox_catch_up_volumes(CroftSandbox *sandbox, CroftMachine *machine,
                                        GError **error)
{
    if (!g_atomic_int_get(&machine->has_old_volumes))
        return TRUE;

    g_autoptr(GPtrArray) mounts = croft_records_list_mounts(sandbox->host, sandbox->id, error);
    g_autoptr(GError) failure = NULL;
    if (mounts == NULL)
        return FALSE;
    g_atomic_int_set(&machine->has_old_volumes, FALSE);
    if (mounts->len > 0 && !apply(machine, mounts, 0, &failure))
        note_failure(sandbox, machine, failure);
    return TRUE;
}

static void mark_mounts(CroftSandbox *sandbox, gboolean keeps, gboolean also_remote)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) mounts = croft_records_list_mounts(sandbox->host, sandbox->id, &error);

    for (guint i = 0; mounts != NULL && i < mounts->len; i++) {
        const CroftMountRecord *mount = mounts->pdata[i];
        g_autoptr(GError) failure = NULL;

        if (!mount->read_only && (also_remote || !mount->is_remote) &&
            !croft_mount_keep_locks(sandbox->host, mount, keeps, &failure))
            croft_sandbox_log(sandbox, "%s", failure->message);
    }
    if (error != NULL)
        croft_sandbox_log(sandbox, "%s", error->message);
}

void croft_sandbox_keep_locks(CroftSandbox *sandbox, gboolean keeps)
{
    mark_mounts(sandbox, keeps, TRUE);
}

void croft_sandbox_note_unsaved(CroftSandbox *sandbox)
{
    mark_mounts(sandbox, FALSE, FALSE);
}

/* By its volume's name or id. Succeeds with NULL if it has none. */
static gboolean find_mount(CroftSandbox *sandbox, const char *name, CroftMountRecord **mount,
                           GError **error)
{
    g_autoptr(GPtrArray) mounts = croft_records_list_mounts(sandbox->host, sandbox->id, error);

    for (guint i = 0; mounts != NULL && i < mounts->len && *mount == NULL; i++) {
        const CroftMountRecord *each = mounts->pdata[i];

        if (g_str_equal(each->volume, name) || g_strcmp0(each->volume_name, name) == 0)
            *mount = g_ptr_array_steal_index(mounts, i);
    }
    return mounts != NULL;
}

/* It is cut off first, or after a crash it could keep a volume that its record lacks. */
static gboolean remove_mount(CroftSandbox *sandbox, const CroftMountRecord *mount, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    g_autoptr(GError) failure = NULL;

    if (!croft_mount_cut_off(sandbox->host, mount, machine != NULL, error) ||
        !croft_records_delete_mount(sandbox->host, sandbox->id, mount->volume, error))
        return FALSE;
    if (machine != NULL && !apply_record(sandbox, machine, &failure))
        g_debug("Sandbox %s has not let go of a volume: %s", sandbox->id, failure->message);
    return TRUE;
}

/* Root may call another owner's sandbox, which still gets only its owner's volumes. */
static CroftOwner owner_of(const CroftSandbox *sandbox, const CroftOwner *caller)
{
    CroftOwner owner = *caller;

    owner.id = sandbox->owner;
    return owner;
}

typedef struct {
    CroftSandbox *sandbox;
    CroftOwner owner;
    const CroftMountRecord *wanted;
    char *volume;
    gboolean is_new;
} Attachment;

static gboolean record_attachment(gpointer data, GError **error)
{
    Attachment *work = data;

    work->volume = croft_mount_add(work->sandbox->host, &work->owner, work->sandbox->id,
                                   work->wanted, &work->is_new, error);
    return work->volume != NULL;
}

gboolean croft_sandbox_attach(CroftSandbox *sandbox, const CroftOwner *caller,
                              const CroftMountRecord *wanted, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    Attachment work = {sandbox, owner_of(sandbox, caller), wanted};
    g_autoptr(CroftVolumeClaims) claims = croft_volumes_claim(
        sandbox->host, &work.owner, (const char *[]){wanted->volume_name, NULL}, error);
    gboolean recorded =
        claims != NULL && croft_records_transact(sandbox->host, CROFT_COMMIT_DURABLE,
                                                 record_attachment, &work, error);
    g_autofree char *volume = work.volume;
    g_autofree CroftMountRecord *mount = NULL;
    g_autoptr(GError) kept = NULL;

    g_clear_pointer(&claims, croft_volume_claims_free);
    if (!recorded)
        return FALSE;
    if (machine != NULL && !apply_record(sandbox, machine, error)) {
        if (work.is_new &&
            (!find_mount(sandbox, volume, &mount, &kept) || !remove_mount(sandbox, mount, &kept)))
            croft_sandbox_log(sandbox, "%s", kept->message);
        return FALSE;
    }
    croft_history_add(sandbox->host, sandbox->id, "attach", wanted->volume_name);
    return TRUE;
}

gboolean croft_sandbox_detach(CroftSandbox *sandbox, const CroftOwner *caller, const char *name,
                              GError **error)
{
    CroftOwner owner = owner_of(sandbox, caller);
    g_autofree CroftMountRecord *mount = NULL;

    if (!find_mount(sandbox, name, &mount, error))
        return FALSE;
    /* A caller that reaches only some volumes needs the word of the volume's host. */
    if (mount == NULL || !mount->is_remote || owner.maker[0] != '\0' || owner.sandbox[0] != '\0') {
        g_autoptr(CroftVolumeClaims) claims =
            croft_volumes_claim(sandbox->host, &owner, (const char *[]){name, NULL}, error);
        g_autofree CroftMountRecord *reached =
            claims != NULL ? croft_mount_find_volume(sandbox->host, &owner, name, error) : NULL;

        if (reached == NULL)
            return FALSE;
        if (mount == NULL)
            return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                              _("Sandbox \"%s\" does not have volume \"%s\""), sandbox->name,
                              reached->volume_name);
    }
    if (!remove_mount(sandbox, mount, error))
        return FALSE;
    croft_history_add(sandbox->host, sandbox->id, "detach", mount->volume_name);
    return TRUE;
}
