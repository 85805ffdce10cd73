/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/vm/machine.h"

#include <errno.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/names.h"
#include "common/notice.h"
#include "machine/network/card.h"
#include "machine/vm/domain-xml.h"
#include "machine/vm/footprint.h"
#include "machine/vm/guest.h"
#include "machine/vm/hardware.h"
#include "machine/vm/shares.h"

#define EXIT_TIMEOUT (30 * G_TIME_SPAN_SECOND)
#define START_ATTEMPTS 3
#define START_RETRY_DELAY (500 * G_TIME_SPAN_MILLISECOND)

struct CroftMachines {
    CroftJobFunc on_exit;
    GMutex lock; /* over the rest */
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

CroftMachines *croft_machines_new(CroftJobFunc on_exit)
{
    CroftMachines *machines = g_new0(CroftMachines, 1);

    machines->on_exit = on_exit;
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
        g_atomic_int_set(&machine->unsettled, TRUE);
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
    return ((CroftMachine *)machine)->user == GPOINTER_TO_UINT(user);
}

/* Goes round the range, so that an id rests as long as it can. Returns 0 if all are taken. */
static uid_t choose_user(CroftHost *host)
{
    CroftMachines *machines = host->machines;

    for (gint64 tried = 0; tried < host->settings.qemu_user_count; tried++) {
        uid_t user =
            host->settings.qemu_user_first + machines->next_user++ % host->settings.qemu_user_count;
        if (g_hash_table_find(machines->by_id, has_user, GUINT_TO_POINTER(user)) == NULL)
            return user;
    }
    return 0;
}

/* @id is NULL for a new machine. */
static CroftMachine *machine_new(CroftHost *host, const char *id, const CroftSize *size,
                                 const char *disk_id, const char *base_id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->machines->lock);
    CroftMachine *machine = g_atomic_rc_box_new0(CroftMachine);

    machine->host = host;
    machine->id = id != NULL ? g_strdup(id) : croft_id_new();
    machine->user = id != NULL ? croft_footprint_user(id) : choose_user(host);
    if (size != NULL)
        machine->size = *size;
    machine->disk_id = g_strdup(disk_id);
    machine->base_id = g_strdup(base_id);
    machine->pidfd = -1;
    g_hash_table_insert(host->machines->by_id, machine->id, croft_machine_ref(machine));
    return machine;
}

static gboolean on_process_exit(int fd, GIOCondition condition, gpointer data)
{
    CroftMachine *machine = data;

    if (!g_atomic_int_get(&machine->discarded))
        croft_host_defer(machine->host, machine->host->machines->on_exit, machine->id);
    return G_SOURCE_REMOVE;
}

/* The process is watched rather than the domain, because libvirt's daemon may be away. */
static void find_process(CroftMachine *machine)
{
    pid_t pid = croft_footprint_pid(machine->id);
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
    CroftMachine *machine = machine_new(host, id, size, disk_id, base_id);

    machine->boots = base_id == NULL;
    machine->unsettled = TRUE;
    find_process(machine);
    return machine;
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
        croft_footprint_remove_unborn_domain(id);
        find_process(machine);
    }
    croft_card_unplug(machine);
    if (!croft_hypervisor_destroy(host->hypervisor, id, &error))
        g_message("Machine %s is ended by force: %s", id, error->message);
    g_clear_error(&error);
    /* Also for a QEMU that libvirt lost when it died during the start. */
    croft_machine_kill(machine);
    croft_guest_stop_link(machine);
    if (!croft_machine_await_exit(machine, EXIT_TIMEOUT))
        croft_alarm(CROFT_NOTICE_QEMU_STUCK,
                    "The QEMU of machine %s will not end, so its files are left", id);
    else if (!croft_footprint_remove(id, &error))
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

static GStrv link_disks(CroftMachine *machine, GError **error)
{
    const char **chain = machine->disk->chain;
    g_auto(GStrv) paths = g_new0(char *, g_strv_length((char **)chain) + 1);

    for (guint i = 0; chain[i] != NULL; i++) {
        g_autofree char *name =
            g_strdup_printf("disk-%u.%s", i, chain[i + 1] != NULL ? "qcow2" : "raw");
        if ((paths[i] = croft_footprint_add(machine->id, chain[i], name, error)) == NULL)
            return NULL;
    }
    return g_steal_pointer(&paths);
}

static gboolean copy_boot_files(CroftMachine *machine, char **kernel, char **initrd, GError **error)
{
    g_autofree char *stored_kernel = NULL, *stored_initrd = NULL;

    return croft_store_get_boot_files(machine->host->store, machine->disk_id, &stored_kernel,
                                      &stored_initrd, error) &&
           (*kernel = croft_footprint_add_copy(machine->id, stored_kernel, "vmlinuz", error)) !=
               NULL &&
           (*initrd = croft_footprint_add_copy(machine->id, stored_initrd, "initrd", error)) !=
               NULL;
}

static gboolean link_ram(CroftMachine *machine, char **ram, GError **error)
{
    g_autofree char *stored = g_build_filename(machine->base->directory, "ram", NULL);

    return (*ram = croft_footprint_add(machine->id, stored, "ram", error)) != NULL;
}

static gboolean create_domain(CroftMachine *machine, GBytes *log, GError **error)
{
    const CroftHardware *hardware = croft_hardware();
    g_autofree char *channel = croft_footprint_channel(machine->id);
    g_autofree char *console = croft_footprint_console(machine->id);
    g_autofree char *kernel = NULL, *initrd = NULL, *ram = NULL;
    g_auto(GStrv) disks = link_disks(machine, error);
    gulong version;

    if (disks == NULL || (machine->boots && !copy_boot_files(machine, &kernel, &initrd, error)) ||
        (machine->base != NULL && !link_ram(machine, &ram, error)) ||
        !croft_hypervisor_get_qemu_version(machine->host->hypervisor, &version, error))
        return FALSE;
    if (log != NULL && !g_file_set_contents_full(console, g_bytes_get_data(log, NULL),
                                                 (gssize)g_bytes_get_size(log),
                                                 G_FILE_SET_CONTENTS_NONE, 0600, error))
        return FALSE;

    CroftDomain domain = {
        .machine = machine->id,
        .size = machine->size,
        .kvm = hardware->kvm,
        .nesting = hardware->nesting,
        .qemu_version = version,
        .user = machine->user,
        .disks = (const char *const *)disks,
        .channel = channel,
        .console = console,
        .kernel = kernel,
        .initrd = initrd,
        .incoming = !machine->boots,
        .ram = ram,
    };
    g_autofree char *xml = croft_domain_xml(&domain);
    if (croft_hypervisor_create(machine->host->hypervisor, xml, error))
        return TRUE;
    /* At once: a daemon that died is back, and has read it, within a fifth of a second. */
    croft_footprint_remove_unborn_domain(machine->id);
    return FALSE;
}

static gpointer make_identity(gpointer data)
{
    CroftMachine *machine = data;
    GError *error = NULL;

    croft_card_reserve_place(machine);
    machine->fresh = croft_identity_new(machine->id, &error);
    return error;
}

static gboolean bring_up(CroftMachine *machine, GBytes *console, GError **error)
{
    if (machine->user == 0)
        return croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                          _("Every user id for QEMU is taken: raise QemuUserCount in croft.conf"));
    if (!croft_footprint_create(machine->id, machine->user, error) ||
        !croft_guest_start_link(machine, error))
        return FALSE;

    GThread *beside = g_thread_new("identity", make_identity, machine);
    gboolean created = create_domain(machine, console, error);
    g_autoptr(GError) no_identity = g_thread_join(beside);
    if (!created)
        return FALSE;
    if (no_identity != NULL) {
        g_propagate_error(error, g_steal_pointer(&no_identity));
        return FALSE;
    }

    find_process(machine);
    if (machine->pidfd < 0)
        return croft_fail(error, CROFT_ERROR_INTERNAL,
                          "The QEMU of machine %s is not in /run/libvirt/qemu", machine->id);
    croft_host_defer(machine->host, croft_shares_give, machine->id);
    return croft_card_plug_in(machine, error) && croft_guest_attach(machine, error);
}

static CroftLooseMachine *start(CroftHost *host, const CroftSize *size, CroftItem *disk,
                                CroftItem *base, gboolean boot, GBytes *console, GError **error)
{
    if (!croft_hardware_check_allowed(host, error))
        return NULL;
    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) failure = NULL;

        croft_machines_await_discarded(host, disk->id);
        g_autoptr(CroftLooseMachine) machine =
            machine_new(host, NULL, size, disk->id, base != NULL ? base->id : NULL);
        machine->boots = boot;
        machine->disk = croft_item_ref(disk);
        machine->base = croft_item_ref(base);
        if (bring_up(machine, console, &failure))
            return g_steal_pointer(&machine);
        if (attempt == START_ATTEMPTS || croft_host_is_closed(host, CROFT_CLOSED_FOR_SHUTDOWN) ||
            !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_UNAVAILABLE)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        g_usleep(START_RETRY_DELAY);
    }
}

CroftLooseMachine *croft_machine_start_boot(CroftHost *host, const CroftSize *size, CroftItem *disk,
                                            GError **error)
{
    return start(host, size, disk, NULL, TRUE, NULL, error);
}

CroftLooseMachine *croft_machine_start_blank(CroftHost *host, const CroftSize *size,
                                             CroftItem *disk, CroftItem *base, GBytes *console,
                                             GError **error)
{
    return start(host, size, disk, base, FALSE, console, error);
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
