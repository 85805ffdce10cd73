/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Loading device state while libvirt's daemon dies. The monitor here stands in for QEMU's. */
#include <libvirt/libvirt-qemu.h>

#include "machine/node/devices.h"
#include "machine/node/hypervisor.h"
#include "support/suite.h"

#define MACHINE "0123456789abcdef0123"
#define DONE "{\"return\": {}}"
#define REFUSAL(text) "{\"error\": {\"class\": \"GenericError\", \"desc\": \"" text "\"}}"

static const char *const commands[] = {"getfd", "migrate-incoming", "query-status"};

static struct {
    const char *dies_after; /* QEMU runs this command, and its reply is lost */
    gboolean dead, refuses, loaded;
} monitor;

static const char *answer(const char *command)
{
    if (strstr(command, "query-status") != NULL)
        return monitor.loaded ? "{\"return\": {\"status\": \"paused\"}}" : DONE;
    if (strstr(command, "migrate-incoming") == NULL)
        return DONE;
    if (monitor.refuses)
        return REFUSAL("No such descriptor");
    if (monitor.loaded)
        return REFUSAL("The incoming migration has already been started");
    monitor.loaded = TRUE;
    return DONE;
}

int virDomainQemuMonitorCommand(virDomainPtr domain, const char *cmd, char **result,
                                unsigned int flags)
{
    const char *reply = answer(cmd);

    monitor.dead = monitor.dies_after != NULL && strstr(cmd, monitor.dies_after) != NULL;
    if (monitor.dead) {
        monitor.dies_after = NULL;
        return -1;
    }
    *result = g_strdup(reply);
    return 0;
}

int virDomainQemuMonitorCommandWithFiles(virDomainPtr domain, const char *cmd,
                                         unsigned int ninfiles, int *infiles,
                                         unsigned int *noutfiles, int **outfiles, char **result,
                                         unsigned int flags)
{
    return virDomainQemuMonitorCommand(domain, cmd, result, flags);
}

int virConnectNumOfDomains(virConnectPtr conn)
{
    return monitor.dead ? -1 : 1;
}

static gboolean load(GError **error)
{
    CroftHost host = {.hypervisor = croft_hypervisor_new("test:///default", NULL, NULL)};
    CroftMachine machine = {.host = &host, .id = (char *)MACHINE};
    g_autoptr(GBytes) devices = g_bytes_new_static("state", 5);

    /* libvirt's test driver cannot start a domain paused, as Croft would. */
    virConnect *connection = virConnectOpen("test:///default");
    virDomain *domain =
        virDomainCreateXML(connection,
                           "<domain type='test'><name>" CROFT_DOMAIN_PREFIX MACHINE "</name>"
                           "<memory>1024</memory><os><type>hvm</type></os></domain>",
                           0);
    ck_assert_ptr_nonnull(domain);

    gboolean loaded = croft_devices_load(&machine, devices, error);
    croft_hypervisor_free(host.hypervisor);
    virDomainFree(domain);
    virConnectClose(connection);
    return loaded;
}

START_TEST(any_reply_may_be_lost)
{
    for (gsize i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autoptr(GError) error = NULL;

        monitor.loaded = FALSE;
        monitor.dies_after = commands[i];
        croft_assert_ok(load(&error), error);
        ck_assert_ptr_null(monitor.dies_after);
    }
}
END_TEST

START_TEST(another_refusal_is_an_error)
{
    g_autoptr(GError) error = NULL;

    monitor.refuses = TRUE;
    ck_assert(!load(&error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "No such descriptor");
}
END_TEST

CROFT_TEST_MAIN(any_reply_may_be_lost, another_refusal_is_an_error)
