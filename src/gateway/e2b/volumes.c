/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Volumes. The SDK can mount and use any of the owner's, but lists and destroys only those that it
 * made, so a script that cleans up after itself cannot take a dataset with it.
 */
#include <glib/gi18n.h>

#include "gateway/e2b/handlers.h"

static gboolean is_for_e2b(CroftE2bCall *call, GVariant *volume)
{
    return croft_members_flag(&call->read, volume, "forE2b", FALSE);
}

static gboolean reply_with_token(CroftE2bCall *call, guint status, GVariant *volume, GError **error)
{
    const char *id = croft_e2b_text(call, volume, "id");
    /* At the other endpoints the connection itself identifies the caller. */
    const char *token = "unused";

    if (call->request->endpoint == CROFT_HTTP_ENDPOINT_EDGE) {
        GVariant *key = croft_e2b_call_manager(call, "DeriveVolumeKey", id, NULL, error);

        if (key == NULL)
            return FALSE;
        token = croft_e2b_text(call, key, "key");
    }
    return croft_e2b_reply(call, status,
                           g_variant_new_parsed("{'volumeID': %s, 'name': %s, 'token': %s}", id,
                                                croft_e2b_text(call, volume, "name"), token));
}

gboolean croft_e2b_create_volume(CroftE2bCall *call, GError **error)
{
    const char *name = croft_members_need_text(&call->read, call->body, "name");

    if (!croft_members_check(&call->read, error))
        return FALSE;

    GVariant *volume = croft_e2b_call_manager(
        call, "CreateVolume", NULL, g_variant_new_parsed("{'name': <%s>, 'forE2b': <true>}", name),
        error);
    return volume != NULL && reply_with_token(call, SOUP_STATUS_CREATED, volume, error);
}

gboolean croft_e2b_list_volumes(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{ss}"));
    GVariant *volumes = croft_e2b_call_manager(call, "ListVolumes", NULL, NULL, error);

    for (gsize i = 0; i < croft_members_count(volumes); i++) {
        GVariant *volume = croft_members_item(&call->read, volumes, i);

        if (is_for_e2b(call, volume))
            g_variant_builder_add_parsed(&list, "{'volumeID': %s, 'name': %s}",
                                         croft_e2b_text(call, volume, "id"),
                                         croft_e2b_text(call, volume, "name"));
    }
    return volumes != NULL && croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_builder_end(&list));
}

static GVariant *find(CroftE2bCall *call, GError **error)
{
    return croft_e2b_call_manager(call, "GetVolume", call->request->captures[0], NULL, error);
}

gboolean croft_e2b_get_volume(CroftE2bCall *call, GError **error)
{
    GVariant *volume = find(call, error);

    return volume != NULL && reply_with_token(call, SOUP_STATUS_OK, volume, error);
}

gboolean croft_e2b_delete_volume(CroftE2bCall *call, GError **error)
{
    GVariant *volume = find(call, error);

    if (volume == NULL)
        return FALSE;
    if (!is_for_e2b(call, volume))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("That volume was not made through E2B's SDK: \"croft volume rm\" "
                            "deletes it"));
    return croft_e2b_call_manager(call, "DeleteVolume", croft_e2b_text(call, volume, "id"), NULL,
                                  error) != NULL &&
           croft_e2b_reply_empty(call);
}

gboolean croft_e2b_read_mounts(CroftE2bCall *call, GVariantDict *options, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    GVariant *mounts = croft_members_array(&call->read, call->body, "volumeMounts");

    for (gsize i = 0; i < croft_members_count(mounts); i++) {
        GVariant *mount = croft_members_item(&call->read, mounts, i);
        const char *name = croft_members_need_text(&call->read, mount, "name");
        const char *path = croft_members_need_text(&call->read, mount, "path");

        if (!croft_members_check(&call->read, error))
            return FALSE;
        if (strchr(name, ':') != NULL || strchr(path, ':') != NULL)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("A name or a path in \"volumeMounts\" cannot have a colon"));
        g_variant_builder_add_value(&list, g_variant_new_printf("%s:%s", name, path));
    }
    if (croft_members_count(mounts) > 0)
        g_variant_dict_insert_value(options, "volumes", g_variant_builder_end(&list));
    return TRUE;
}

void croft_e2b_describe_mounts(CroftE2bCall *call, GVariant *sandbox, GVariantDict *answer)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{ss}"));
    GVariant *mounts = croft_members_array(&call->read, sandbox, "volumes");

    for (gsize i = 0; i < croft_members_count(mounts); i++) {
        GVariant *mount = croft_members_item(&call->read, mounts, i);

        g_variant_builder_add_parsed(&list, "{'name': %s, 'path': %s}",
                                     croft_e2b_text(call, mount, "name"),
                                     croft_e2b_text(call, mount, "path"));
    }
    g_variant_dict_insert_value(answer, "volumeMounts", g_variant_builder_end(&list));
}
