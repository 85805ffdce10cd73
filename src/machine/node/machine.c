/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/machine.h"

#include <errno.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/notice.h"
#include "common/vardict.h"
#include "machine/node/apparmor.h"
#include "machine/node/files.h"
#include "machine/node/hardware.h"
#include "machine/node/identity.h"
#include "machine/node/link.h"
#include "machine/node/nic.h"

#define EXIT_TIMEOUT (30 * G_TIME_SPAN_SECOND)

struct CroftMachines {
    GMutex lock; /* guards the fields below */
    GCond removed;
    GHashTable *by_id;
    gint64 next_user; /* counted from QemuUserFirst */
};

static void machine_clear(gpointer data)
{
    CroftMachine *machine = data;

    g_free(machine->id);
    g_free(machine->disk_id);
    g_free(machine->base_id);
    g_clear_pointer(&machine->disk, croft_item_unref);
    g_clear_pointer(&machine->base, croft_item_unref);
    g_clear_pointer(&machine->needs, g_variant_unref);
    g_clear_pointer(&machine->fresh, croft_identity_free);
    croft_fd_clear(&machine->pidfd);
}

CroftMachine *croft_machine_ref(CroftMachine *machine)
{
    return g_atomic_rc_box_acquire(machine);
}

void croft_machine_unref(CroftMachine *machine)
{
    g_atomic_rc_box_release_full(machine, machine_clear);
}

CroftMachines *croft_machines_new(void)
{
    CroftMachines *machines = g_new0(CroftMachines, 1);

    machines->by_id =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)croft_machine_unref);
    g_mutex_init(&machines->lock);
    g_cond_init(&machines->removed);
    return machines;
}

void croft_machines_free(CroftMachines *machines)
{
    g_hash_table_unref(machines->by_id);
    g_mutex_clear(&machines->lock);
    g_cond_clear(&machines->removed);
    g_free(machines);
}

CroftMachine *croft_machines_find(CroftHost *host, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->machines->lock);
    CroftMachine *machine = id != NULL ? g_hash_table_lookup(host->machines->by_id, id) : NULL;

    return machine != NULL ? croft_machine_ref(machine) : NULL;
}

GPtrArray *croft_machines_list(CroftHost *host)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->machines->lock);
    g_autoptr(GList) values = g_hash_table_get_values(host->machines->by_id);
    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)croft_machine_unref);

    for (GList *value = values; value != NULL; value = value->next)
        g_ptr_array_add(list, croft_machine_ref(value->data));
    return list;
}

void croft_machines_note_event(const char *id, CroftGuestEvent event, gpointer host)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(host, id);

    if (machine != NULL && event == CROFT_GUEST_STALLED)
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
    else if (machine != NULL)
        g_atomic_int_set(&machine->last_event, event);
}

static gboolean is_leaving_with_disk(gpointer id, gpointer value, gpointer disk_id)
{
    CroftMachine *machine = value;

    /* One that was found without a record could have any disk open. */
    return g_atomic_int_get(&machine->discarded) &&
           (disk_id == NULL || machine->disk_id == NULL || g_str_equal(machine->disk_id, disk_id));
}

void croft_machines_await_discarded(CroftHost *host, const char *disk_id)
{
    CroftMachines *machines = host->machines;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machines->lock);

    while (g_hash_table_find(machines->by_id, is_leaving_with_disk, (gpointer)disk_id) != NULL)
        g_cond_wait(&machines->removed, &machines->lock);
}

static gboolean has_user(gpointer id, gpointer machine, gpointer user)
{
    return ((CroftMachine *)machine)->user == GPOINTER_TO_UINT(user) ||
           croft_slot_is_of(id, GPOINTER_TO_UINT(user));
}

/* Round robin, so that an id is reused as late as possible. Returns 0 if all are taken. */
static uid_t find_free_user(CroftHost *host, gboolean needs_profile)
{
    CroftMachines *machines = host->machines;

    for (gint64 tried = 0; tried < host->settings.qemu_user_count; tried++) {
        uid_t user =
            host->settings.qemu_user_first + machines->next_user++ % host->settings.qemu_user_count;
        if ((!needs_profile || croft_apparmor_is_loaded(user)) &&
            g_hash_table_find(machines->by_id, has_user, GUINT_TO_POINTER(user)) == NULL)
            return user;
    }
    return 0;
}

/* Takes @id. */
static CroftMachine *add_locked(CroftHost *host, char *id, uid_t user, const CroftSize *size,
                                const char *disk_id, const char *base_id)
{
    CroftMachine *machine = g_atomic_rc_box_new0(CroftMachine);

    machine->host = host;
    machine->id = id;
    machine->user = user;
    if (size != NULL)
        machine->size = *size;
    machine->disk_id = g_strdup(disk_id);
    machine->base_id = g_strdup(base_id);
    machine->pidfd = -1;
    g_hash_table_insert(host->machines->by_id, machine->id, croft_machine_ref(machine));
    return machine;
}

CroftPendingMachine *croft_machine_new(CroftHost *host, const CroftSize *size, CroftStoreItem *disk,
                                       CroftStoreItem *base, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->machines->lock);
    uid_t user = find_free_user(host, TRUE);

    if (user == 0 && (user = find_free_user(host, FALSE)) == 0) {
        croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                   _("Every user id for QEMU is taken: raise QemuUserCount in croft.conf"));
        return NULL;
    }

    CroftMachine *machine = add_locked(host, croft_slot_make_id(user), user, size, disk->id,
                                       base != NULL ? base->id : NULL);
    machine->disk = croft_item_ref(disk);
    machine->base = croft_item_ref(base);
    return machine;
}

static gboolean on_process_exit(int fd, GIOCondition condition, gpointer data)
{
    CroftMachine *machine = data;

    if (!g_atomic_int_get(&machine->discarded))
        croft_host_defer(machine->host, machine->host->on_machine_exited, machine->id);
    return G_SOURCE_REMOVE;
}

/* The process is watched rather than the domain, because libvirt's daemon may be away. */
void croft_machine_find_process(CroftMachine *machine)
{
    pid_t pid = croft_machine_files_pid(machine->id);
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    croft_autofd int pidfd = pid > 0 ? pidfd_open(pid, 0) : -1;
    struct stat process;

    if (pidfd < 0 || machine->user == 0 || stat(path, &process) < 0 ||
        process.st_uid != machine->user)
        return;
    machine->pid = pid;
    machine->pidfd = g_steal_fd(&pidfd);
    g_unix_fd_add_full(G_PRIORITY_DEFAULT, machine->pidfd, G_IO_IN, on_process_exit,
                       croft_machine_ref(machine), (GDestroyNotify)croft_machine_unref);
}

CroftMachine *croft_machine_adopt(CroftHost *host, const char *id, const CroftSize *size,
                                  const char *disk_id, const char *base_id)
{
    g_mutex_lock(&host->machines->lock);
    CroftMachine *machine =
        add_locked(host, g_strdup(id), croft_machine_files_user(id), size, disk_id, base_id);
    g_mutex_unlock(&host->machines->lock);

    /* Machines that 0.1.0 started have no such file. */
    if ((machine->needs = croft_machine_files_read_needs(id)) == NULL)
        machine->needs = croft_hardware_describe(croft_hardware(), CROFT_LAYOUT_PLAIN);
    machine->boots = base_id == NULL;
    machine->needs_reconcile = machine->has_old_variables = machine->load.is_unknown = TRUE;
    machine->has_old_volumes = TRUE;
    croft_machine_find_process(machine);
    return machine;
}

void croft_machine_set_disk_id(CroftMachine *machine, const char *disk_id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->host->machines->lock);

    g_free(machine->disk_id);
    machine->disk_id = g_strdup(disk_id);
}

gboolean croft_machine_await_exit(CroftMachine *machine, GTimeSpan timeout)
{
    struct pollfd process = {machine->pidfd, POLLIN};
    int ready = 1;

    while (machine->pidfd >= 0 &&
           (ready = poll(&process, 1, (int)(timeout / G_TIME_SPAN_MILLISECOND))) < 0 &&
           errno == EINTR)
        continue;
    return ready > 0;
}

gboolean croft_machine_is_alive(CroftMachine *machine)
{
    return !croft_machine_await_exit(machine, 0);
}

void croft_machine_kill(CroftMachine *machine)
{
    if (machine->pidfd >= 0)
        pidfd_send_signal(machine->pidfd, SIGKILL, NULL, 0);
}

static void tear_down(CroftHost *host, const char *id)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(host, id);
    g_autoptr(GError) error = NULL;

    if (machine->pidfd < 0) {
        croft_machine_files_remove_stale_status(id);
        croft_machine_find_process(machine);
    }
    croft_nic_detach(host, id);
    if (!croft_hypervisor_destroy(host->hypervisor, id, &error))
        g_message("Machine %s is ended by force: %s", id, error->message);
    g_clear_error(&error);
    /* Also for a QEMU that libvirt lost when it died during the start. */
    croft_machine_kill(machine);
    croft_link_unit_stop(host, id);
    if (!croft_machine_await_exit(machine, EXIT_TIMEOUT))
        croft_warning(CROFT_NOTICE_QEMU_STUCK,
                      "The QEMU of machine %s will not end, so its files are left", id);
    else if (!croft_machine_files_remove(id, &error))
        g_warning("%s", error->message);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->machines->lock);
    g_hash_table_remove(host->machines->by_id, id);
    g_cond_broadcast(&host->machines->removed);
}

void croft_machine_discard(CroftMachine *machine)
{
    if (g_atomic_int_compare_and_exchange(&machine->discarded, FALSE, TRUE))
        croft_host_defer(machine->host, tear_down, machine->id);
    croft_machine_unref(machine);
}

static gboolean set_running(CroftMachine *machine, gboolean running, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (croft_hypervisor_set_running(machine->host->hypervisor, machine->id, running, &failure))
        return TRUE;
    if (failure->code == CROFT_ERROR_NOT_FOUND || !croft_machine_is_alive(machine))
        return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The virtual machine has ended"));
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

gboolean croft_machine_run(CroftMachine *machine, GError **error)
{
    return set_running(machine, TRUE, error);
}

gboolean croft_machine_pause(CroftMachine *machine, GError **error)
{
    return set_running(machine, FALSE, error);
}

gboolean croft_machine_is_stalled(CroftMachine *machine)
{
    g_autoptr(GVariant) reply = croft_hypervisor_monitor(machine->host->hypervisor, machine->id,
                                                         "query-status", NULL, -1, NULL);
    g_autoptr(GVariant) status =
        reply != NULL ? g_variant_lookup_value(reply, "return", G_VARIANT_TYPE_VARDICT) : NULL;

    return status != NULL && g_strcmp0(croft_vardict_text(status, "status"), "io-error") == 0;
}
