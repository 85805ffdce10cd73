/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A private bus that stands in for the system's, and a scratch $CROFT_ROOT, for the real services.
 */
#pragma once

#include <gio/gio.h>

typedef struct {
    char *root;
    GSubprocess *daemon;
    GDBusConnection *connection;
} CroftTestBus;

/* Sets $CROFT_ROOT and $DBUS_SYSTEM_BUS_ADDRESS for this process and its children. */
void croft_test_bus_up(CroftTestBus *bus);
void croft_test_bus_down(CroftTestBus *bus);

/* Starts a program of the build folder, and waits until it has @bus_name unless that is NULL. */
GSubprocess *croft_test_bus_start(CroftTestBus *bus, const char *program, const char *bus_name);

/* Sends SIGTERM, and fails unless the program ends cleanly: no warning, no leak. Clears @process.
 */
void croft_test_bus_stop(GSubprocess **process);

/* Sends SIGKILL and waits. Clears @process. */
void croft_test_bus_kill(GSubprocess **process);
