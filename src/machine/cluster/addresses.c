/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/addresses.h"

#include "common/network.h"
#include "machine/cluster/directory.h"

/* NUMBER follows, and the value has "host". */
#define BLOCKS "network/blocks/"
/* NUMBER/INDEX follows, and the value has "sandbox". */
#define PINS "network/addresses/"

static char *block_key(gint64 number)
{
    return g_strdup_printf(BLOCKS "%" G_GINT64_FORMAT, number);
}

static char *pin_key(gint64 index)
{
    return g_strdup_printf(PINS "%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT, index / CROFT_BLOCK_SIZE,
                           index);
}

static gint64 last_number(const CroftEtcdEntry *entry)
{
    return g_ascii_strtoll(strrchr(entry->key, '/') + 1, NULL, 10);
}

static gboolean has_text(const CroftEtcdEntry *entry, const char *name, const char *text)
{
    return g_strcmp0(croft_vardict_text(entry->value, name), text) == 0;
}

static void add_pin(CroftEtcdTxn *txn, const char *id, gint64 index)
{
    g_autofree char *key = pin_key(index);

    croft_etcd_txn_put(txn, key, g_variant_new_parsed("{'sandbox': <%s>}", id), 0);
}

static GPtrArray *list_pins(CroftHost *host, gint64 number, GError **error)
{
    g_autofree char *prefix = g_strdup_printf(PINS "%" G_GINT64_FORMAT "/", number);

    return croft_etcd_list(croft_cluster_get_etcd(host), prefix, CROFT_ETCD_CURRENT, NULL, error);
}

gboolean croft_addresses_pin(CroftHost *host, const char *id, gint64 address_index, GError **error)
{
    if (address_index == 0 || !croft_cluster_is_member(host))
        return TRUE;

    CroftEtcd *etcd = croft_cluster_get_etcd(host);
    g_autofree char *key = pin_key(address_index);
    gint64 revision = 0;

    while (revision == 0) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(CroftEtcdEntry) pin = croft_etcd_get(etcd, key, CROFT_ETCD_CURRENT, &failure);
        g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

        if (pin == NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        if (pin != NULL && has_text(pin, "sandbox", id))
            return TRUE;
        /* If it takes effect late, it must not replace the pin of the address's next sandbox. */
        croft_etcd_txn_expect(txn, key, pin != NULL ? pin->revision : 0);
        add_pin(txn, id, address_index);
        revision = croft_etcd_commit(etcd, txn, error);
    }
    return revision > 0;
}

/* Sets *@exists, unless etcd cannot tell. */
static gboolean check_exists(CroftHost *host, const CroftEtcdEntry *pin, gboolean *exists,
                             GError **error)
{
    const char *id = croft_vardict_text(pin->value, "sandbox");
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftHome) home =
        croft_directory_get(host, id != NULL ? id : "", CROFT_ETCD_CURRENT, &failure);

    *exists = home != NULL;
    if (home != NULL || g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static const CroftEtcdEntry *find_pin(const GPtrArray *pins, gint64 index)
{
    for (guint i = 0; i < pins->len; i++) {
        if (last_number(pins->pdata[i]) == index)
            return pins->pdata[i];
    }
    return NULL;
}

/* For the records of one block. Returns as croft_etcd_commit() does. */
static gint64 import_block(CroftHost *host, const CroftBlock *block,
                           CroftAddressRecord *const *records, guint count, GPtrArray *clashes,
                           GError **error)
{
    g_autoptr(GPtrArray) pins = list_pins(host, block->number, error);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_autofree char *holder = block_key(block->number);

    if (pins == NULL)
        return -1;
    croft_etcd_txn_expect(txn, holder, block->revision);
    for (guint i = 0; i < count; i++) {
        const CroftEtcdEntry *pin = find_pin(pins, records[i]->index);
        gboolean is_taken = block->revision != 0 && !block->is_ours;
        g_autofree char *key = pin_key(records[i]->index);

        if (pin != NULL && has_text(pin, "sandbox", records[i]->sandbox))
            continue;
        if (pin != NULL && !is_taken && !check_exists(host, pin, &is_taken, error))
            return -1;
        if (is_taken) {
            g_ptr_array_add(clashes, g_strdup(records[i]->sandbox));
            continue;
        }
        croft_etcd_txn_expect(txn, key, pin != NULL ? pin->revision : 0);
        add_pin(txn, records[i]->sandbox, records[i]->index);
    }
    return croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
}

gboolean croft_addresses_import(CroftHost *host, const GPtrArray *records, GPtrArray *clashes,
                                GError **error)
{
    CroftAddressRecord *const *all = (CroftAddressRecord *const *)records->pdata;
    g_autoptr(GArray) blocks = croft_blocks_list(host, error);

    for (guint first = 0, end; blocks != NULL && first < records->len; first = end) {
        gint64 number = all[first]->index / CROFT_BLOCK_SIZE;
        guint known = clashes->len;

        for (end = first; end < records->len && all[end]->index / CROFT_BLOCK_SIZE == number;)
            end++;
        /* These are from a wider Subnet, and get new addresses when they start. */
        if (number >= blocks->len)
            break;

        gint64 revision = import_block(host, &g_array_index(blocks, CroftBlock, number),
                                       all + first, end - first, clashes, error);
        if (revision < 0)
            return FALSE;
        if (revision > 0)
            continue;
        g_ptr_array_set_size(clashes, (int)known);
        g_array_unref(blocks);
        blocks = croft_blocks_list(host, error);
        end = first;
    }
    return blocks != NULL;
}

static GPtrArray *list_holders(CroftHost *host, GError **error)
{
    return croft_etcd_list(croft_cluster_get_etcd(host), BLOCKS, CROFT_ETCD_CURRENT, NULL, error);
}

GArray *croft_blocks_list(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) holders = list_holders(host, error);
    gint64 count = croft_network_last_index(&host->settings) / CROFT_BLOCK_SIZE + 1;

    if (holders == NULL)
        return NULL;

    GArray *blocks = g_array_sized_new(FALSE, FALSE, sizeof(CroftBlock), count);
    for (CroftBlock block = {0}; block.number < count; block.number++)
        g_array_append_val(blocks, block);
    for (guint i = 0; i < holders->len; i++) {
        const CroftEtcdEntry *entry = holders->pdata[i];
        gint64 number = last_number(entry);

        if (number >= 0 && number < count)
            g_array_index(blocks, CroftBlock, number) = (CroftBlock){
                number, entry->revision, has_text(entry, "host", croft_cluster_get_name(host))};
    }
    return blocks;
}

static gint64 remove_unless_changed(CroftHost *host, const CroftEtcdEntry *entry, GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    croft_etcd_txn_expect(txn, entry->key, entry->revision);
    croft_etcd_txn_delete(txn, entry->key);
    return croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
}

gboolean croft_block_take(CroftHost *host, const CroftBlock *block, gboolean prune, guint64 *pinned,
                          GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_autofree char *key = block_key(block->number);

    croft_etcd_txn_expect(txn, key, block->revision);
    croft_etcd_txn_put(txn, key,
                       g_variant_new_parsed("{'host': <%s>}", croft_cluster_get_name(host)), 0);
    *pinned = G_MAXUINT64;

    gint64 revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
    if (revision <= 0)
        return revision == 0;

    g_autoptr(GPtrArray) pins = list_pins(host, block->number, error);
    *pinned = 0;
    for (guint i = 0; pins != NULL && i < pins->len; i++) {
        gboolean exists = TRUE;

        if ((prune && !check_exists(host, pins->pdata[i], &exists, error)) ||
            (!exists && (revision = remove_unless_changed(host, pins->pdata[i], error)) < 0))
            return FALSE;
        if (exists || revision == 0)
            *pinned |= G_GUINT64_CONSTANT(1)
                       << (guint64)last_number(pins->pdata[i]) % CROFT_BLOCK_SIZE;
    }
    return pins != NULL;
}

gboolean croft_block_release(CroftHost *host, const CroftBlock *block, const GPtrArray *records,
                             GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_autofree char *key = block_key(block->number);

    croft_etcd_txn_expect(txn, key, block->revision);
    croft_etcd_txn_delete(txn, key);
    for (guint i = 0; i < records->len; i++) {
        const CroftAddressRecord *record = records->pdata[i];

        if (record->index / CROFT_BLOCK_SIZE == block->number)
            add_pin(txn, record->sandbox, record->index);
    }
    return croft_etcd_commit(croft_cluster_get_etcd(host), txn, error) >= 0;
}

gboolean croft_blocks_forget(CroftHost *host, const char *name, GError **error)
{
    g_autoptr(GPtrArray) holders = list_holders(host, error);

    for (guint i = 0; holders != NULL && i < holders->len; i++) {
        if (has_text(holders->pdata[i], "host", name) &&
            remove_unless_changed(host, holders->pdata[i], error) < 0)
            return FALSE;
    }
    return holders != NULL;
}
