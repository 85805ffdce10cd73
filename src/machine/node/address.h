/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A sandbox's address index, which is its host number in the subnet. In a cluster a host keeps a
 * queue of free ones from its blocks, so that taking one seldom waits for etcd.
 */
#pragma once

#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"

/* Gives the machine an index that no sandbox has, if one is left. */
void croft_address_reserve(CroftMachine *machine);

/*
 * The index for a sandbox that has none and is to run on @machine, or 0. It is another than was
 * reserved if that was before a join, or while etcd was out of reach.
 */
gint64 croft_address_claim(CroftMachine *machine, GError **error);

/* For a machine whose sandbox has an index already. */
void croft_address_cancel(CroftMachine *machine);

/* Lets a host that has left take blocks again. */
void croft_address_join(void);

/* Records another index for @sandbox, from the cluster's blocks. */
CROFT_MUST_USE gboolean croft_address_replace(CroftSandbox *sandbox, GError **error);

/* Gives back the blocks that this host hardly uses. */
CROFT_MUST_USE gboolean croft_address_release_spare(CroftHost *host, GError **error);

/* Gives back all blocks, and takes no more. */
CROFT_MUST_USE gboolean croft_address_leave(CroftHost *host, GError **error);
