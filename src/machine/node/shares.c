/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Through systemd, which applies what the host has controllers for. libvirt would refuse to start.
 */
#include "machine/node/shares.h"

#include <systemd/sd-login.h>

#include "common/notice.h"
#include "machine/node/machine.h"
#include "machine/node/systemd.h"

#define WEIGHT_OF_A_PROCESSOR 100
#define WEIGHT_MAX 10000
#define QEMU_OWN_BYTES (512 * CROFT_MIB)

static void add_shares(GVariantBuilder *properties, const CroftSize *size)
{
    guint64 weight = MIN(WEIGHT_OF_A_PROCESSOR * size->cpus, WEIGHT_MAX);
    guint64 memory = size->memory + size->memory / 8 + QEMU_OWN_BYTES;

    g_variant_builder_add_parsed(properties, "('CPUWeight', <%t>)", weight);
    g_variant_builder_add_parsed(properties, "('IOWeight', <%t>)", weight);
    /* Past this a QEMU is slowed, where a hard limit would kill it. */
    g_variant_builder_add_parsed(properties, "('MemoryHigh', <%t>)", memory);
}

static gboolean give(CroftMachine *machine, GError **error)
{
    GVariantBuilder properties = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sv)"));
    g_autofree char *current = NULL;

    add_shares(&properties, &machine->size);
    if (sd_pid_get_unit(machine->pid, &current) >= 0 && strstr(current, machine->id) != NULL)
        return croft_unit_set_properties(machine->host, current, g_variant_builder_end(&properties),
                                         error);

    /* On a host without controllers, libvirt makes no scope. */
    g_autofree char *scope = g_strdup_printf("machine-croft-%s.scope", machine->id);
    g_variant_builder_add_parsed(&properties, "('PIDs', <[%u]>)", (guint32)machine->pid);
    g_variant_builder_add_parsed(&properties, "('Slice', <%s>)", CROFT_SLICE);
    g_variant_builder_add_parsed(&properties, "('CollectMode', <'inactive-or-failed'>)");
    g_variant_builder_add_parsed(&properties, "('Before', <['croft-sandboxes.service']>)");
    return croft_unit_start_transient(machine->host, scope, g_variant_builder_end(&properties),
                                      error);
}

void croft_shares_give(CroftHost *host, const char *id)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(host, id);
    g_autoptr(GError) error = NULL;

    if (machine != NULL && croft_machine_is_alive(machine) && !give(machine, &error) &&
        croft_machine_is_alive(machine))
        croft_notice(CROFT_NOTICE_NO_SHARES, "Machine %s has no shares of its own: %s", id,
                     error->message);
}
