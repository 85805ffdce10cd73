/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The real croft-machined and croft-snapshotd, with libvirt's test driver. There is no systemd, so
 * no machine can start.
 */
#pragma once

#include "support/snapshotd.h"
#include "support/suite.h"

#define MACHINED "org.croft.Machine1"
#define MANAGER "/org/croft/Machine1"
#define ON_SANDBOX(id) MANAGER "/sandbox/" id

/* The fixture. Each test starts the service itself, with lines to add to its settings. */
void machined_up(void);
void machined_down(void);
void machined_start(const char *settings);

/* Records a sandbox of this user's, whose name is its state. @machine and @disk may be NULL. */
void machined_record(const char *id, const char *state, const char *machine, const char *disk);

/* Runs one statement on its records. */
void machined_write(const char *sql);

/* @parameters is GVariant text. Returns the reply's first value, or "()" if it has none. */
GVariant *machined_call(const char *path, const char *method, const char *parameters,
                        GError **error);
void machined_assert_refused(const char *path, const char *method, const char *parameters,
                             CroftError code, const char *part);
