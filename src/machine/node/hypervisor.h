/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The only caller of libvirt. Every call blocks, and outlives a restart of the daemon where it can
 * be repeated. Domains are known by their machine's id.
 */
#pragma once

#include "common/error.h"

#define CROFT_DOMAIN_PREFIX "croft-"
/* With this, libvirt asks QEMU for some 400 properties of the processor at each start. */
#define CROFT_PROBE_CAPABILITY "cpu-unavailable-features"

typedef struct CroftHypervisor CroftHypervisor;

typedef enum {
    CROFT_GUEST_POWERED_OFF = 1,
    CROFT_GUEST_REBOOTED,
    CROFT_GUEST_STALLED, /* paused, because its disk could not be written */
} CroftGuestEvent;

/* Called on libvirt's thread. */
typedef void (*CroftGuestEventFunc)(const char *machine, CroftGuestEvent event, gpointer data);

CroftHypervisor *croft_hypervisor_new(const char *uri, CroftGuestEventFunc func, gpointer data);
void croft_hypervisor_free(CroftHypervisor *hypervisor);

/* Asks for events again if the daemon went away. */
void croft_hypervisor_listen(CroftHypervisor *hypervisor);

/* How often events were asked for. Those from before the last time may have been missed. */
int croft_hypervisor_count_subscriptions(CroftHypervisor *hypervisor);

/* As major * 1,000,000 + minor * 1,000 + release. */
CROFT_MUST_USE gboolean croft_hypervisor_get_qemu_version(CroftHypervisor *hypervisor,
                                                          gulong *version, GError **error);

/* Whether libvirt confines QEMU with AppArmor. */
CROFT_MUST_USE gboolean croft_hypervisor_get_apparmor(CroftHypervisor *hypervisor,
                                                      gboolean *is_used, GError **error);

/* TRUE until libvirt has refused a domain for naming CROFT_PROBE_CAPABILITY. */
gboolean croft_hypervisor_can_skip_probe(CroftHypervisor *hypervisor);

/* How many domains it pays to start at a time. */
guint croft_hypervisor_count_starts(guint processors);

/* Starts a transient domain, paused. */
CROFT_MUST_USE gboolean croft_hypervisor_create(CroftHypervisor *hypervisor, const char *xml,
                                                GError **error);

/* A domain that is gone already is a success. */
CROFT_MUST_USE gboolean croft_hypervisor_destroy(CroftHypervisor *hypervisor, const char *machine,
                                                 GError **error);

CROFT_MUST_USE gboolean croft_hypervisor_set_running(CroftHypervisor *hypervisor,
                                                     const char *machine, gboolean running,
                                                     GError **error);

/* Runs a QMP command, with @fd unless it is -1, and returns its whole reply as a{sv}. */
GVariant *croft_hypervisor_monitor(CroftHypervisor *hypervisor, const char *machine,
                                   const char *command, GVariant *arguments, int fd,
                                   GError **error);
