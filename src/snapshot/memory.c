/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/memory.h"

#include "common/file.h"
#include "snapshot/item.h"

CroftItem *croft_memory_create(CroftStore *store, const char *holder, const char *parent,
                               GError **error)
{
    if (!croft_holder_check(holder, error))
        return NULL;

    g_autoptr(CroftItem) memory = croft_item_begin(store, CROFT_KIND_MEMORY, error);
    if (memory == NULL)
        return NULL;
    if (parent[0] != '\0' &&
        (memory->parent = croft_item_open(store, parent, CROFT_KIND_MEMORY, error)) == NULL)
        return NULL;
    if (!croft_items_record((CroftItem *[]){memory, NULL}, holder, error))
        return NULL;
    return g_steal_pointer(&memory);
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GStrv croft_memory_list(const CroftItem *memory, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(memory->directory, 0, error);
    const char *name;

    if (folder == NULL)
        return NULL;

    GPtrArray *names = g_ptr_array_new();
    while ((name = g_dir_read_name(folder)) != NULL)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

gboolean croft_memory_seal_files(const CroftItem *memory, GError **error)
{
    g_auto(GStrv) names = croft_memory_list(memory, error);

    for (guint i = 0; names != NULL && names[i] != NULL; i++) {
        if (!croft_item_seal_file(memory, names[i], error))
            return FALSE;
    }
    return names != NULL && croft_file_sync(memory->directory, error);
}

gboolean croft_memory_seal(const CroftItem *memory, GVariant *properties, GError **error)
{
    g_autofree char *text = g_variant_print(properties, FALSE);

    return croft_memory_seal_files(memory, error) &&
           croft_database_write(croft_store_records(memory->store), CROFT_COMMIT_DURABLE, error,
                                "UPDATE items SET sealed = 1, properties = ? WHERE id = ?", "ss",
                                text, memory->id);
}
