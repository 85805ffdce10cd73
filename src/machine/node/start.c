/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/start.h"

#include "machine/node/address.h"
#include "machine/node/apparmor.h"
#include "machine/node/domain-xml.h"
#include "machine/node/drive.h"
#include "machine/node/files.h"
#include "machine/node/guest.h"
#include "machine/node/hardware.h"
#include "machine/node/identity.h"
#include "machine/node/link.h"
#include "machine/node/nic.h"
#include "machine/node/shares.h"

#define START_ATTEMPTS 3
#define START_RETRY_DELAY (500 * G_TIME_SPAN_MILLISECOND)

static gboolean copy_boot_files(CroftMachine *machine, char **kernel, char **initrd, GError **error)
{
    g_autofree char *stored_kernel = NULL, *stored_initrd = NULL;

    return croft_store_get_boot_files(machine->host->store, machine->disk_id, &stored_kernel,
                                      &stored_initrd, error) &&
           (*kernel = croft_machine_files_add_copy(machine->id, stored_kernel, "vmlinuz", error)) !=
               NULL &&
           (*initrd = croft_machine_files_add_copy(machine->id, stored_initrd, "initrd", error)) !=
               NULL;
}

static gboolean link_ram(CroftMachine *machine, char **ram, GError **error)
{
    g_autofree char *stored = g_build_filename(machine->base->directory, "ram", NULL);

    return (*ram = croft_machine_files_add(machine->id, stored, "ram", error)) != NULL;
}

static gboolean tell_libvirt(CroftMachine *machine, CroftDomain *domain, GError **error)
{
    CroftHypervisor *hypervisor = machine->host->hypervisor;
    g_autoptr(GError) failure = NULL;

    domain->skips_probe = croft_hypervisor_can_skip_probe(hypervisor);

    g_autofree char *xml = croft_domain_xml(domain);
    if (croft_hypervisor_create(hypervisor, xml, &failure))
        return TRUE;
    /* At once: a daemon that died is back, and has read it, within a fifth of a second. */
    croft_machine_files_remove_stale_status(machine->id);
    /* Another attempt does without the switch that libvirt lacks, or has another profile. */
    if (domain->skips_probe && !croft_hypervisor_can_skip_probe(hypervisor))
        failure->code = CROFT_ERROR_UNAVAILABLE;
    if (domain->profile_uuid != NULL && strstr(failure->message, domain->profile_uuid) != NULL) {
        croft_apparmor_forget(machine->user);
        failure->code = CROFT_ERROR_UNAVAILABLE;
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean find_profile(CroftMachine *machine, char **uuid, GError **error)
{
    gboolean has_apparmor;

    return croft_hypervisor_get_apparmor(machine->host->hypervisor, &has_apparmor, error) &&
           (!has_apparmor ||
            (*uuid = croft_apparmor_prepare(machine->host, machine->user, error)) != NULL);
}

static gboolean create_domain(CroftMachine *machine, GBytes *log, GError **error)
{
    const CroftHardware *hardware = croft_hardware();
    CroftLayout layout =
        machine->base != NULL ? croft_layout_of(machine->base->properties) : CROFT_LAYOUT_CURRENT;
    g_autofree char *channel = croft_machine_files_channel(machine->id);
    g_autofree char *console = croft_machine_files_console(machine->id);
    g_autofree char *kernel = NULL, *initrd = NULL, *ram = NULL, *uuid = NULL;
    g_auto(GStrv) disks = croft_drive_link(machine, error);

    machine->needs = croft_hardware_describe(hardware, layout);
    if (disks == NULL || (machine->boots && !copy_boot_files(machine, &kernel, &initrd, error)) ||
        (machine->base != NULL && !link_ram(machine, &ram, error)) ||
        !croft_machine_files_write_needs(machine->id, machine->needs, error) ||
        !find_profile(machine, &uuid, error))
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
        .layout = layout,
        .user = machine->user,
        .profile_uuid = uuid,
        .disks = (const char *const *)disks,
        .channel = channel,
        .console = console,
        .kernel = kernel,
        .initrd = initrd,
        .incoming = !machine->boots,
        .ram = ram,
    };
    return tell_libvirt(machine, &domain, error);
}

static gpointer make_identity(gpointer data)
{
    CroftMachine *machine = data;
    GError *error = NULL;

    croft_address_reserve(machine);
    machine->fresh = croft_identity_new(machine->id, &error);
    return error;
}

static gboolean bring_up(CroftMachine *machine, GBytes *console, GError **error)
{
    if (!croft_machine_files_create(machine->id, machine->user, error) ||
        !croft_link_unit_start(machine->host, machine->id, error))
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

    croft_machine_find_process(machine);
    if (machine->pidfd < 0)
        return croft_fail(error, CROFT_ERROR_INTERNAL,
                          "The QEMU of machine %s is not in /run/libvirt/qemu", machine->id);
    croft_host_defer(machine->host, croft_shares_give, machine->id);
    return croft_nic_attach(machine->host, machine->id, error);
}

static CroftPendingMachine *start(CroftHost *host, const CroftSize *size, CroftStoreItem *disk,
                                  CroftStoreItem *base, gboolean boot, GBytes *console,
                                  GError **error)
{
    if (!croft_hardware_check_allowed(host, error))
        return NULL;
    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) failure = NULL;

        croft_machines_await_discarded(host, disk->id);
        g_autoptr(CroftPendingMachine) machine = croft_machine_new(host, size, disk, base, error);
        if (machine == NULL)
            return NULL;
        machine->boots = boot;
        /* A link that does not come up would not do so for another machine either. */
        if (bring_up(machine, console, &failure))
            return croft_guest_attach(machine, error) ? g_steal_pointer(&machine) : NULL;
        if (attempt == START_ATTEMPTS ||
            !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_UNAVAILABLE)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        g_usleep(START_RETRY_DELAY);
    }
}

CroftPendingMachine *croft_machine_start_boot(CroftHost *host, const CroftSize *size,
                                              CroftStoreItem *disk, GError **error)
{
    return start(host, size, disk, NULL, TRUE, NULL, error);
}

CroftPendingMachine *croft_machine_start_blank(CroftHost *host, const CroftSize *size,
                                               CroftStoreItem *disk, CroftStoreItem *base,
                                               GBytes *console, GError **error)
{
    return start(host, size, disk, base, FALSE, console, error);
}
