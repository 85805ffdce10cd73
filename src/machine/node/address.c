/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/address.h"

#include "common/network.h"
#include "machine/records/resources.h"

/* Machines come first: an index passes from one to a record, and never back. */
static gboolean is_free(CroftHost *host, GPtrArray *machines, gint64 index)
{
    for (guint i = 0; i < machines->len; i++) {
        if (((CroftMachine *)machines->pdata[i])->fresh_address == index)
            return FALSE;
    }
    return croft_records_address_is_free(host, index);
}

void croft_address_reserve(CroftMachine *machine)
{
    static GMutex lock;
    static guint32 next;
    CroftHost *host = machine->host;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_autoptr(GPtrArray) machines = croft_machines_list(host);
    gint64 count = croft_network_last_index(&host->settings) - CROFT_INDEX_FIRST + 1;

    /* Round robin from a random start, so that an address is not reused soon. */
    if (next == 0)
        next = g_random_int();
    for (gint64 tried = 0; tried < count && machine->fresh_address == 0; tried++) {
        gint64 index = CROFT_INDEX_FIRST + next++ % count;

        if (is_free(host, machines, index))
            machine->fresh_address = index;
    }
}
