/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/address.h"

#include <glib/gi18n.h>

#include "common/network.h"
#include "machine/cluster/addresses.h"
#include "machine/cluster/cluster.h"
#include "machine/node/nic.h"
#include "machine/records/resources.h"

/* An address waits behind this many in the queue before it is given again. */
#define QUEUE_LOW (CROFT_BLOCK_SIZE / 2)
#define QUEUE_FULL (CROFT_BLOCK_SIZE - CROFT_INDEX_FIRST)
#define SPARE_MAX (4 * CROFT_BLOCK_SIZE)
#define PRUNE_INTERVAL (10 * G_TIME_SPAN_MINUTE)

static struct {
    GMutex refill_lock; /* held while etcd is asked; guards the next three, and comes first */
    GHashTable *pruned; /* the blocks whose pins were checked in this interval */
    gint64 pruned_since;
    gboolean has_left;

    GMutex lock; /* guards the rest, and each machine's fresh_address */
    gboolean is_refill_due;
    GQueue free;
    GHashTable *issued; /* the indexes that came from the queue */
} self;

/* Machines come first: an index passes from one to a record, and never back. */
static gboolean is_free(CroftHost *host, GPtrArray *machines, gint64 index)
{
    for (guint i = 0; i < machines->len; i++) {
        if (((CroftMachine *)machines->pdata[i])->fresh_address == index)
            return FALSE;
    }
    return croft_records_address_is_free(host, index);
}

static gint64 find_in_subnet(CroftHost *host)
{
    static guint32 next;
    g_autoptr(GPtrArray) machines = croft_machines_list(host);
    gint64 count = croft_network_last_index(&host->settings) - CROFT_INDEX_FIRST + 1;

    /* Round robin from a random start, so that an address is not reused soon. */
    if (next == 0)
        next = g_random_int();
    for (gint64 tried = 0; tried < count; tried++) {
        gint64 index = CROFT_INDEX_FIRST + next++ % count;

        if (is_free(host, machines, index))
            return index;
    }
    return 0;
}

/* What this host uses of each block, with a bit for each address. */
typedef struct {
    GArray *blocks;
    GPtrArray *records;
    guint64 *reserved; /* in the queue, or by a machine */
    guint64 *recorded;
} Usage;

static void usage_clear(Usage *usage)
{
    g_clear_pointer(&usage->blocks, g_array_unref);
    g_clear_pointer(&usage->records, g_ptr_array_unref);
    g_free(usage->reserved);
    g_free(usage->recorded);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Usage, usage_clear)

static void mark(const Usage *usage, guint64 *bits, gint64 index)
{
    if (index > 0 && index / CROFT_BLOCK_SIZE < usage->blocks->len)
        bits[index / CROFT_BLOCK_SIZE] |= G_GUINT64_CONSTANT(1) << index % CROFT_BLOCK_SIZE;
}

/* An index passes from the queue to a machine, a record and a pin: they are read in that order. */
static gboolean read_usage(CroftHost *host, Usage *usage, GError **error)
{
    if ((usage->blocks = croft_blocks_list(host, error)) == NULL)
        return FALSE;
    usage->reserved = g_new0(guint64, usage->blocks->len);
    usage->recorded = g_new0(guint64, usage->blocks->len);

    g_mutex_lock(&self.lock);
    g_autoptr(GPtrArray) machines = croft_machines_list(host);
    for (GList *each = self.free.head; each != NULL; each = each->next)
        mark(usage, usage->reserved, GPOINTER_TO_UINT(each->data));
    for (guint i = 0; i < machines->len; i++)
        mark(usage, usage->reserved, ((CroftMachine *)machines->pdata[i])->fresh_address);
    g_mutex_unlock(&self.lock);

    usage->records = croft_records_list_addresses(host, error);
    for (guint i = 0; usage->records != NULL && i < usage->records->len; i++)
        mark(usage, usage->recorded, ((CroftAddressRecord *)usage->records->pdata[i])->index);
    return usage->records != NULL;
}

static guint count_queued(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    return self.free.length;
}

static gboolean is_prune_due(gint64 number)
{
    if (self.pruned == NULL || g_get_monotonic_time() - self.pruned_since > PRUNE_INTERVAL) {
        g_clear_pointer(&self.pruned, g_hash_table_unref);
        self.pruned = g_hash_table_new(NULL, NULL);
        self.pruned_since = g_get_monotonic_time();
    }
    return g_hash_table_add(self.pruned, GUINT_TO_POINTER(number));
}

static gboolean queue_block(CroftHost *host, const Usage *usage, const CroftBlock *block,
                            GError **error)
{
    guint64 used = usage->reserved[block->number] | usage->recorded[block->number], pinned;

    if (used == G_MAXUINT64 && block->is_ours)
        return TRUE;
    if (!croft_block_take(host, block, is_prune_due(block->number), &pinned, error))
        return FALSE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    for (guint bit = 0; bit < CROFT_BLOCK_SIZE; bit++) {
        gint64 index = block->number * CROFT_BLOCK_SIZE + bit;

        if (((used | pinned) >> bit & 1) == 0 && croft_address_is_valid(host, index))
            g_queue_push_tail(&self.free, GUINT_TO_POINTER(index));
    }
    return TRUE;
}

/* With the refill's lock. The blocks that it holds come first, and then others. */
static gboolean refill(CroftHost *host, GError **error)
{
    g_auto(Usage) usage = {0};

    if (self.has_left || count_queued() >= QUEUE_LOW)
        return TRUE;
    if (!read_usage(host, &usage, error))
        return FALSE;

    guint count = usage.blocks->len, start = g_random_int() % count;
    for (guint i = 0; i < 2 * count && count_queued() < QUEUE_FULL; i++) {
        const CroftBlock *block = &g_array_index(usage.blocks, CroftBlock, (start + i) % count);

        if ((i < count ? block->is_ours : block->revision == 0) &&
            !queue_block(host, &usage, block, error))
            return FALSE;
    }
    /* Nothing is left, so the next search looks at every pin. */
    if (count_queued() == 0)
        g_clear_pointer(&self.pruned, g_hash_table_unref);
    return TRUE;
}

static gboolean refill_if_quorum(CroftHost *host, GError **error)
{
    if (!croft_cluster_check_quorum(host, error))
        return FALSE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.refill_lock);
    return refill(host, error);
}

static void refill_in_background(CroftHost *host, const char *unused)
{
    g_autoptr(GError) error = NULL;

    if (!refill_if_quorum(host, &error))
        g_debug("No more addresses were taken: %s", error->message);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    self.is_refill_due = FALSE;
}

static gint64 take_queued(CroftHost *host)
{
    gpointer index = g_queue_pop_head(&self.free);

    if (index == NULL)
        return 0;
    if (self.issued == NULL)
        self.issued = g_hash_table_new(NULL, NULL);
    g_hash_table_add(self.issued, index);
    if (self.free.length < QUEUE_LOW && !self.is_refill_due) {
        self.is_refill_due = TRUE;
        croft_host_defer(host, refill_in_background, NULL);
    }
    return GPOINTER_TO_UINT(index);
}

/* Returns whether there is nothing more to try. */
static gboolean reserve_at_hand(CroftMachine *machine)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    CroftHost *host = machine->host;

    machine->fresh_address =
        croft_cluster_is_member(host) ? take_queued(host) : find_in_subnet(host);
    return machine->fresh_address != 0 || !croft_cluster_is_member(host);
}

static gboolean reserve(CroftMachine *machine, GError **error)
{
    if (reserve_at_hand(machine))
        return TRUE;
    if (!croft_cluster_check_quorum(machine->host, error))
        return FALSE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.refill_lock);
    if (!refill(machine->host, error))
        return FALSE;
    reserve_at_hand(machine);
    return TRUE;
}

void croft_address_reserve(CroftMachine *machine)
{
    g_autoptr(GError) error = NULL;

    if (!reserve(machine, &error))
        g_debug("Machine %s has no address yet: %s", machine->id, error->message);
}

static gboolean is_reservation_good(CroftMachine *machine)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    return !croft_cluster_is_member(machine->host) ||
           (self.issued != NULL &&
            g_hash_table_contains(self.issued, GUINT_TO_POINTER(machine->fresh_address)));
}

static gboolean fail_full(GError **error)
{
    return croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                      _("Every address is taken: delete sandboxes, or widen Subnet in croft.conf"));
}

gint64 croft_address_claim(CroftMachine *machine, GError **error)
{
    if (!is_reservation_good(machine)) {
        machine->has_fresh = FALSE;
        if (!reserve(machine, error))
            return 0;
    }
    if (machine->fresh_address == 0)
        fail_full(error);
    return machine->fresh_address;
}

void croft_address_cancel(CroftMachine *machine)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    machine->fresh_address = 0;
}

void croft_address_join(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.refill_lock);

    self.has_left = FALSE;
}

/* No refill can run between the queue and the record, and find the index in neither. */
gboolean croft_address_replace(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.refill_lock);

    if (!refill(sandbox->host, error))
        return FALSE;
    g_mutex_lock(&self.lock);
    gint64 index = take_queued(sandbox->host);
    g_mutex_unlock(&self.lock);
    return index != 0 ? croft_sandbox_set_address(sandbox, index, error) : fail_full(error);
}

static guint count_unused(const Usage *usage, guint number)
{
    return __builtin_popcountll(~(usage->reserved[number] | usage->recorded[number]));
}

gboolean croft_address_release_spare(CroftHost *host, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.refill_lock);
    g_auto(Usage) usage = {0};
    guint spare = 0;

    if (!read_usage(host, &usage, error))
        return FALSE;
    for (guint i = 0; i < usage.blocks->len; i++) {
        const CroftBlock *block = &g_array_index(usage.blocks, CroftBlock, i);

        if (!block->is_ours || (spare += count_unused(&usage, i)) <= SPARE_MAX)
            continue;
        if (usage.reserved[i] == 0 && count_unused(&usage, i) >= CROFT_BLOCK_SIZE / 2 &&
            !croft_block_release(host, block, usage.records, error))
            return FALSE;
    }
    return TRUE;
}

/* Its sandboxes are pinned, in case the rest of the leave fails. */
gboolean croft_address_leave(CroftHost *host, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.refill_lock);
    g_auto(Usage) usage = {0};

    self.has_left = TRUE;
    g_mutex_lock(&self.lock);
    g_queue_clear(&self.free);
    g_clear_pointer(&self.issued, g_hash_table_unref);
    g_mutex_unlock(&self.lock);

    if (!read_usage(host, &usage, error))
        return FALSE;
    for (guint i = 0; i < usage.blocks->len; i++) {
        const CroftBlock *block = &g_array_index(usage.blocks, CroftBlock, i);

        if (block->is_ours && !croft_block_release(host, block, usage.records, error))
            return FALSE;
    }
    return TRUE;
}
