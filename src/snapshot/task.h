/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Has a throwaway croft-job do what root must not: read a disk or an archive. */
#pragma once

#include "job/message.h"
#include "snapshot/store.h"

typedef struct CroftTask CroftTask;

CroftTask *croft_task_new(const char *name);
void croft_task_free(CroftTask *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftTask, croft_task_free)

void croft_task_set(CroftTask *task, const char *name, GVariant *value);

/* These add to the list of descriptors in the field @name. A failure is reported by _run(). */
void croft_task_add_fd(CroftTask *task, const char *name, int fd);
void croft_task_add_file(CroftTask *task, const char *name, const char *path, int flags);
void croft_task_add_item_file(CroftTask *task, const char *name, const CroftItem *item,
                              const char *file, int flags);

/* Adds the chain from @item down to, but without, @end, which may be NULL. */
void croft_task_add_chain(CroftTask *task, const CroftItem *item, const CroftItem *end);

/* Lets @cancellable end the wait for the answer. The job itself runs on. */
void croft_task_set_cancellable(CroftTask *task, GCancellable *cancellable);

/*
 * Waits for the job's answer. Nothing in it is more trustworthy than what the job has read. If the
 * job asks for more, the task is filled and run again.
 */
GVariant *croft_task_run(CroftTask *task, GError **error);

/* croft_fd_copy(), refused if it would leave less free than the setting DiskReserve. */
CROFT_MUST_USE gboolean croft_copy_within_reserve(int from, int to, GError **error);

/* The setting DiskReserve, as it is now. */
gint64 croft_disk_reserve(void);
