/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A kernel's disk: the bottom of imported images' chains, which has the kernel and its modules. */
#pragma once

#include "snapshot/store.h"

/*
 * Finds or makes the one with the kernel of the image @lender. For NULL it has no kernel. It stays
 * only while it is open, held or a parent.
 */
CroftItem *croft_kernel_disk_get(CroftStore *store, const CroftItem *lender, GError **error);

gboolean croft_item_is_kernel_disk(const CroftItem *item);
