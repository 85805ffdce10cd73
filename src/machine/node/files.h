/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A machine's files on the host. Its folder is made first and removed last, so the folders list
 * every domain that is ours. QEMU cannot enter the store: the folder has hard links to what it
 * needs.
 */
#pragma once

#include "common/error.h"

char *croft_machine_files_folder(const char *machine);
char *croft_machine_files_channel(const char *machine);
char *croft_machine_files_link(const char *machine);
char *croft_machine_files_console(const char *machine);
/* Where QEMU writes its device state. */
char *croft_machine_files_devices(const char *machine);

CROFT_MUST_USE gboolean croft_machine_files_create(const char *machine, uid_t user, GError **error);

/* Returns the path at which the machine finds @file. */
char *croft_machine_files_add(const char *machine, const char *file, const char *name,
                              GError **error);

/* The same for a file that libvirt will give to the QEMU's user id, which could then change it. */
char *croft_machine_files_add_copy(const char *machine, const char *file, const char *name,
                                   GError **error);

/* What the machine's memory needs of the hardware, as a{ss}. The second gives NULL if unknown. */
CROFT_MUST_USE gboolean croft_machine_files_write_needs(const char *machine, GVariant *needs,
                                                        GError **error);
GVariant *croft_machine_files_read_needs(const char *machine);

/* The user id of its QEMU, or 0 if the machine has no folder. */
uid_t croft_machine_files_user(const char *machine);

/* Told by its files in /run, since a container or a soft reboot keeps the kernel's boot id. */
gboolean croft_machine_files_is_of_this_boot(const char *machine);
/* The process id that libvirt noted for its QEMU, or 0. */
pid_t croft_machine_files_pid(const char *machine);

/*
 * libvirt writes a domain's status once before it has a QEMU. If it dies then, every later daemon
 * takes that for a start in progress, which no call can end. This removes such a status.
 */
void croft_machine_files_remove_stale_status(const char *machine);

CROFT_MUST_USE gboolean croft_machine_files_remove(const char *machine, GError **error);

/* The ids of all machines that have one. */
GPtrArray *croft_machine_files_list(GError **error);

/* libvirt's logs may be on another filesystem, so a power cut can keep one and lose its folder. */
void croft_machine_files_remove_stray_logs(void);
