/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A connection to the system bus on which a message with too many values is refused before GDBus
 * sees it. GDBus expands all that it reads, in the one thread that serves all callers, and
 * has no hook before that. So it talks to a socket of ours, and two threads relay its messages.
 */
#pragma once

#include <gio/gio.h>

typedef struct CroftBusFilter CroftBusFilter;

CroftBusFilter *croft_bus_filter_new(GError **error);
GDBusConnection *croft_bus_filter_bus(CroftBusFilter *filter);

/* Closes the connection, after passing on all that was sent. */
void croft_bus_filter_free(CroftBusFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftBusFilter, croft_bus_filter_free)
