/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/pool/template-fetch.h"

#include "machine/node/fetch.h"
#include "machine/node/hardware.h"
#include "machine/records/templates.h"

GVariant *croft_template_serve_find(CroftRemoteCall *call, GError **error)
{
    GVariant *asked = call->arguments;
    CroftTemplateRecord wanted = {croft_vardict_text(asked, "item"),
                                  {croft_vardict_number(asked, "cpus"),
                                   croft_vardict_number(asked, "memory"),
                                   croft_vardict_number(asked, "disk")},
                                  croft_vardict_text(asked, "initrd")};
    g_autofree CroftTemplateRecord *found = croft_records_find_template(call->host, &wanted);

    if (found == NULL)
        return g_variant_new("a{sv}", NULL);

    g_autoptr(CroftStoreItem) memory =
        croft_store_get(call->host->store, found->memory_item, error);
    return memory != NULL ? g_variant_new_parsed("{'disk': <%s>, 'memory': <%s>, 'needs': %v}",
                                                 found->disk_item, memory->id, memory->properties)
                          : NULL;
}

static gboolean fetch(CroftHost *host, const char *source, const char *item, const CroftSize *size,
                      GError **error)
{
    g_autofree char *kernel = NULL, *initrd = NULL;

    /* Its path is the same on hosts that have the same agent. */
    if (!croft_store_get_boot_files(host->store, item, &kernel, &initrd, error))
        return FALSE;

    CroftTemplateRecord template = {item, *size, initrd};
    g_autofree CroftTemplateRecord *own = croft_records_find_template(host, &template);
    if (own != NULL)
        return TRUE;

    CroftRemoteRequest request = {
        CROFT_TEMPLATE_FIND,
        g_variant_new_parsed(
            "{'item': <%s>, 'cpus': <%x>, 'memory': <%x>, 'disk': <%x>, 'initrd': <%s>}", item,
            size->cpus, size->memory, size->disk, initrd)};
    g_autoptr(GVariant) found = croft_remote_call(host, source, &request, error);
    g_autoptr(GVariant) needs =
        found != NULL ? g_variant_lookup_value(found, "needs", G_VARIANT_TYPE("a{ss}")) : NULL;
    if (needs == NULL || !croft_hardware_meets(croft_hardware(), needs))
        return found != NULL;

    g_autoptr(CroftStoreItem) disk = NULL, memory = NULL;
    template.disk_item = croft_vardict_text(found, "disk");
    template.memory_item = croft_vardict_text(found, "memory");
    if ((disk = croft_fetch_item(host, source, template.disk_item, error)) == NULL ||
        (memory = croft_fetch_item(host, source, template.memory_item, error)) == NULL)
        return FALSE;
    template.disk_used = disk->disk_used + memory->disk_used;
    return croft_records_put_template(host, &template, error);
}

void croft_template_fetch(CroftHost *host, const char *source, const char *item,
                          const CroftSize *size)
{
    g_autoptr(GError) error = NULL;

    if (host->settings.fast_path && !fetch(host, source, item, size, &error))
        g_message("The template of %s was not fetched from %s: %s", item, source, error->message);
}
