/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The checks of "croftctl doctor". Each finding that is not ok comes with its fix. */
#include <fcntl.h>
#include <glib/gi18n.h>
#include <pwd.h>

#include "common/file.h"
#include "common/finding.h"
#include "edge/doctor.h"
#include "machine/account/budget.h"
#include "machine/admin/admin.h"
#include "machine/admin/hosts.h"
#include "machine/base/peer.h"
#include "machine/image/builder.h"
#include "machine/node/capacity.h"
#include "machine/node/guest.h"
#include "machine/node/hardware.h"
#include "machine/node/pool/pool.h"
#include "machine/node/saved-memory.h"
#include "machine/sandbox/streams.h"

#define QEMU_VERSION_MIN 7002000
#define COMMAND_TIMEOUT (60 * G_TIME_SPAN_SECOND)

typedef struct {
    CroftHost *host;
    GVariantBuilder findings;
} Doctor;

/* Returns whether the level is short of an error. */
G_GNUC_PRINTF(5, 6)
static gboolean report(Doctor *doctor, const char *check, const char *level, const char *fix,
                       const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);

    croft_finding_add(&doctor->findings, check, level, fix, "%s", text);
    return !g_str_equal(level, "error");
}

static gboolean check_kvm(Doctor *doctor)
{
    const char *why = croft_hardware()->no_kvm_reason;

    if (croft_hardware()->kvm)
        return report(doctor, "kvm", "ok", NULL, _("Guests run on KVM"));
    if (doctor->host->settings.allow_emulation)
        return report(doctor, "kvm", "warning",
                      _("Turn virtualization on in the firmware, or nested virtualization in the "
                        "hypervisor above"),
                      _("Guests are emulated, which is slow and is not a security boundary: %s"),
                      why);
    return report(doctor, "kvm", "error",
                  _("Turn virtualization on, or set AllowEmulation=yes in /etc/croft/croft.conf to "
                    "try Croft with code that you trust"),
                  _("There is no KVM: %s"), why);
}

static gboolean check_libvirt(Doctor *doctor)
{
    g_autoptr(GError) error = NULL;
    gulong version;

    if (!croft_hypervisor_get_qemu_version(doctor->host->hypervisor, &version, &error))
        return report(doctor, "libvirt", "error",
                      _("apt install libvirt-daemon-system qemu-system-x86; systemctl start "
                        "libvirtd.socket"),
                      "%s", error->message);
    return report(doctor, "libvirt", version >= QEMU_VERSION_MIN ? "ok" : "error",
                  version >= QEMU_VERSION_MIN ? NULL : _("Install QEMU 7.2 or later"),
                  _("libvirt answers, and has QEMU %lu.%lu"), version / 1000000,
                  version / 1000 % 1000);
}

static void check_apparmor(Doctor *doctor)
{
    gboolean is_used;

    /* A libvirt that does not answer has its own finding, and so has a profile that fails. */
    if (croft_hypervisor_get_apparmor(doctor->host->hypervisor, &is_used, NULL))
        report(doctor, "apparmor", "ok", NULL, "%s",
               is_used ? _("AppArmor confines each QEMU to its own files")
                       : _("AppArmor does not confine QEMU on this host"));
}

/* Known only once a machine has been started. */
static void check_probe(Doctor *doctor)
{
    if (!croft_hypervisor_can_skip_probe(doctor->host->hypervisor))
        report(doctor, "starts", "warning", _("Look for a newer Croft that knows this libvirt"),
               _("libvirt cannot skip its probe of the processor, so a machine takes about "
                 "twice as long to start"));
}

static void check_users(Doctor *doctor)
{
    static GMutex passwd_lock;
    const CroftSettings *settings = &doctor->host->settings;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&passwd_lock);
    gint64 first = settings->qemu_user_first, last = first + settings->qemu_user_count - 1;
    const struct passwd *user;

    setpwent();
    while ((user = getpwent()) != NULL && (user->pw_uid < first || user->pw_uid > last))
        continue;
    if (user != NULL)
        report(doctor, "users", "error", _("Set QemuUserFirst in croft.conf to a free range"),
               _("The user %s has an id that a QEMU may be given"), user->pw_name);
    else
        report(doctor, "users", "ok", NULL, _("Each QEMU gets a user id of its own, from %u to %u"),
               (guint)first, (guint)last);
    endpwent();
}

static void check_budgets(Doctor *doctor)
{
    g_autoptr(GError) error = NULL;

    if (!croft_budget_check_all(doctor->host, &error))
        report(doctor, "budgets", "error", _("Set a price, or turn the budget off"), "%s",
               error->message);
}

static gboolean check_capacity(Doctor *doctor)
{
    g_autoptr(GError) error = NULL;
    CroftCapacity capacity;

    if (!croft_capacity_admit(doctor->host, 1, &doctor->host->settings.default_size, TRUE,
                              &error) ||
        !croft_capacity_read(doctor->host, &capacity, &error))
        return report(doctor, "capacity", "error",
                      _("Make room, or change the limits and DefaultSize in croft.conf"), "%s",
                      error->message);

    g_autofree char *memory = croft_bytes_format(capacity.memory.available);
    g_autofree char *disk = croft_bytes_format(capacity.disk.available);
    return report(doctor, "capacity", "ok", NULL, _("%s of memory and %s of disk are free"), memory,
                  disk);
}

static void check_reflinks(Doctor *doctor)
{
    if (croft_store_has_reflinks())
        report(doctor, "reflinks", "ok", NULL, _("Disks are copied by reflink"));
    else
        report(doctor, "reflinks", "ok", NULL,
               _("The filesystem has no reflinks, so large disks are shared in layers"));
}

static gboolean check_network(Doctor *doctor)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) findings =
        croft_peer_get(doctor->host->networkd, "Diagnose", NULL, "aa{sv}", &error);

    if (findings == NULL)
        return report(doctor, "network", "error",
                      _("Fix what \"journalctl -u croft-networkd\" shows"), "%s", error->message);
    croft_findings_add_all(&doctor->findings, findings);
    return TRUE;
}

static gboolean run_true(CroftMachine *clone, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("exec");

    croft_fields_add(request, "arg", "true");
    croft_fields_add_flag(request, "noStdin", TRUE);
    if (!croft_guest_continue(clone, error))
        return FALSE;

    croft_autofd int stream = croft_guest_open_stream(clone, request, error);
    GVariant *floating = stream >= 0
                             ? croft_stream_collect(clone->host, stream,
                                                    g_get_monotonic_time() + COMMAND_TIMEOUT, error)
                             : NULL;
    if (floating == NULL)
        return FALSE;

    g_autoptr(GVariant) result = g_variant_ref_sink(floating);
    gint32 status;
    g_variant_get_child(result, 0, "i", &status);
    return status == 0 ||
           croft_fail(error, CROFT_ERROR_INTERNAL, "\"true\" ended with status %d", status);
}

static gboolean save_memory(CroftMachine *clone, GError **error)
{
    g_autoptr(CroftStoreItem) memory = croft_memory_prepare(clone, error);

    return memory != NULL && croft_machine_pause(clone, error) &&
           croft_memory_save(clone, memory, error);
}

static void check_clone(Doctor *doctor, CroftPool *pool)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftPendingMachine) clone = croft_pool_try_clone(pool, &error);

    if (clone != NULL && run_true(clone, &error) && save_memory(clone, &error))
        report(doctor, "clone", "ok", NULL,
               _("A clone of the template ran a command, and its memory was saved"));
    else if (!doctor->host->settings.fast_path)
        report(doctor, "clone", "error", _("Remove FastPath=no from croft.conf"),
               _("Every sandbox boots from disk: %s"), error->message);
    else
        report(doctor, "clone", "error",
               _("Fix that cause, for which \"journalctl -u croft-machined -u libvirtd\" may help, "
                 "and run doctor again"),
               _("No clone can be made, so sandboxes boot from disk if they can: %s"),
               error->message);
}

static void check_builder(Doctor *doctor)
{
    g_autoptr(GError) error = NULL;

    if (croft_builder_check_image(doctor->host, &error))
        report(doctor, "builder", "ok", NULL, _("Owners can pull and build images"));
    else
        report(doctor, "builder", "warning", "croftctl image build " CROFT_BUILDER_IMAGE, "%s",
               error->message);
}

GVariant *croft_admin_diagnose(CroftHost *host)
{
    Doctor doctor = {host, G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"))};
    g_autoptr(GError) error = NULL;
    gboolean can_run = check_kvm(&doctor);

    can_run &= check_libvirt(&doctor);
    check_apparmor(&doctor);
    check_users(&doctor);
    check_budgets(&doctor);
    can_run &= check_capacity(&doctor);
    check_reflinks(&doctor);
    can_run &= check_network(&doctor);
    g_variant_builder_add_value(&doctor.findings,
                                croft_edge_diagnose(croft_service_bus(host->service)));
    croft_hosts_diagnose(host, &doctor.findings);

    /* Pools that failed try again, since the cause may have been fixed. */
    croft_pools_retire_failed(host->pools);
    g_autoptr(CroftPool) pool = croft_pools_get_default(host->pools, &error);
    g_autofree char *build =
        g_strdup_printf("croftctl image build %s", host->settings.default_image);
    if (pool != NULL)
        report(&doctor, "image", "ok", NULL, _("The default image, %s, is there"),
               host->settings.default_image);
    else
        report(&doctor, "image", "error", build, "%s", error->message);
    check_builder(&doctor);
    if (can_run && pool != NULL)
        check_clone(&doctor, pool);
    check_probe(&doctor);
    return g_variant_builder_end(&doctor.findings);
}
