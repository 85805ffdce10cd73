/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/refusals.h"

#include "common/quantity.h"

typedef struct {
    const char *kind, *reason; /* interned */
    char *target;
    guint port;
    gint64 count;
    gint64 time;
} Refusal;

struct CroftRefusals {
    GMutex lock;
    GHashTable *by_sandbox; /* to a GArray of Refusal, oldest first and never empty */
};

static void clear_refusal(gpointer refusal)
{
    g_free(((Refusal *)refusal)->target);
}

CroftRefusals *croft_refusals_new(void)
{
    CroftRefusals *refusals = g_new0(CroftRefusals, 1);

    g_mutex_init(&refusals->lock);
    refusals->by_sandbox =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    return refusals;
}

void croft_refusals_free(CroftRefusals *refusals)
{
    g_hash_table_unref(refusals->by_sandbox);
    g_mutex_clear(&refusals->lock);
    g_free(refusals);
}

static void forget_quietest(GHashTable *by_sandbox)
{
    gpointer sandbox, quietest = NULL;
    gint64 earliest = G_MAXINT64;
    GHashTableIter each;
    GArray *list;

    g_hash_table_iter_init(&each, by_sandbox);
    while (g_hash_table_iter_next(&each, &sandbox, (gpointer *)&list)) {
        gint64 time = g_array_index(list, Refusal, list->len - 1).time;

        if (time < earliest) {
            earliest = time;
            quietest = sandbox;
        }
    }
    g_hash_table_remove(by_sandbox, quietest);
}

static GArray *list_of(GHashTable *by_sandbox, const char *sandbox)
{
    GArray *list = g_hash_table_lookup(by_sandbox, sandbox);

    if (list != NULL)
        return list;
    if (g_hash_table_size(by_sandbox) == CROFT_REFUSALS_SANDBOXES_MAX)
        forget_quietest(by_sandbox);
    list = g_array_new(FALSE, FALSE, sizeof(Refusal));
    g_array_set_clear_func(list, clear_refusal);
    g_hash_table_insert(by_sandbox, g_strdup(sandbox), list);
    return list;
}

void croft_refusals_add(CroftRefusals *refusals, const char *sandbox, const char *kind,
                        const char *target, guint port, const char *reason)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&refusals->lock);
    GArray *list = list_of(refusals->by_sandbox, sandbox);
    Refusal refusal = {.kind = g_intern_string(kind),
                       .reason = g_intern_string(reason),
                       .target = g_strdup(target),
                       .port = port,
                       .count = 1,
                       .time = g_get_real_time()};

    for (guint i = 0; i < list->len; i++) {
        const Refusal *other = &g_array_index(list, Refusal, i);

        if (other->kind == refusal.kind && other->reason == refusal.reason && other->port == port &&
            g_str_equal(other->target, target)) {
            refusal.count += other->count;
            g_array_remove_index(list, i);
            break;
        }
    }
    if (list->len == CROFT_REFUSALS_MAX)
        g_array_remove_index(list, 0);
    g_array_append_val(list, refusal);
}

GVariant *croft_refusals_describe(CroftRefusals *refusals, const char *sandbox)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&refusals->lock);
    GArray *list = g_hash_table_lookup(refusals->by_sandbox, sandbox);
    GVariantBuilder all = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    for (guint i = 0; list != NULL && i < list->len; i++) {
        const Refusal *refusal = &g_array_index(list, Refusal, i);
        g_autofree char *time = croft_time_format(refusal->time);

        g_variant_builder_open(&all, G_VARIANT_TYPE_VARDICT);
        g_variant_builder_add_parsed(&all, "{'time', <%s>}", time);
        g_variant_builder_add_parsed(&all, "{'kind', <%s>}", refusal->kind);
        g_variant_builder_add_parsed(&all, "{'target', <%s>}", refusal->target);
        if (refusal->port != 0)
            g_variant_builder_add_parsed(&all, "{'port', <%x>}", (gint64)refusal->port);
        g_variant_builder_add_parsed(&all, "{'reason', <%s>}", refusal->reason);
        g_variant_builder_add_parsed(&all, "{'count', <%x>}", refusal->count);
        g_variant_builder_close(&all);
    }
    return g_variant_builder_end(&all);
}
