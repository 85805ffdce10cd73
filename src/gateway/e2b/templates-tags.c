/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Assigns, lists and removes the tags of templates. */
#include <glib/gi18n.h>

#include "gateway/e2b/handlers.h"
#include "gateway/e2b/templates-find.h"

static const char *name_of(CroftE2bCall *call, GVariant *image)
{
    return croft_members_text(&call->read, image, "name");
}

gboolean croft_e2b_get_tags(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) tags = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    const CroftE2bTemplate *template =
        croft_e2b_find_template(call, call->request->captures[0], error);

    for (guint i = 0; template != NULL && i < template->images->len; i++) {
        GVariant *image = template->images->pdata[i];

        g_variant_builder_add_parsed(&tags, "{'tag': <%s>, 'buildID': %v, 'createdAt': <%s>}",
                                     croft_e2b_tag_of(call, image),
                                     croft_e2b_build_id_of(call, image, "build"),
                                     croft_members_text(&call->read, image, "createdAt"));
    }
    return template != NULL && croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_builder_end(&tags));
}

static gboolean add_names(CroftE2bCall *call, GVariant *image, GVariant *names, GError **error)
{
    g_autofree const char **list = g_variant_get_strv(names, NULL);

    for (const char **name = list; *name != NULL; name++) {
        GVariant *other = croft_e2b_call_manager(call, "DescribeImage", *name, NULL, error);

        if (!croft_e2b_check_answered(error))
            return FALSE;
        if (croft_members_flag(&call->read, other, "own", FALSE) &&
            croft_e2b_template_of(call, other) == NULL)
            return croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                              _("Your image \"%s\" was not built through E2B's SDK: choose "
                                "another name, or delete it with \"croft image rm\""),
                              *name);
    }
    for (const char **name = list; *name != NULL; name++) {
        if (!croft_e2b_call_manager(call, "TagImage", name_of(call, image),
                                    g_variant_new_parsed("{'name': <%s>}", *name), error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_e2b_assign_tags(CroftE2bCall *call, GError **error)
{
    const char *target = croft_members_need_text(&call->read, call->body, "target");
    GVariant *tags = croft_members_strings(&call->read, call->body, "tags");
    GVariant *image =
        croft_members_check(&call->read, error) ? croft_e2b_find_image(call, target, error) : NULL;

    if (image == NULL)
        return FALSE;

    const char *template = croft_e2b_template_of(call, image);
    if (template == NULL)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("That image was not built through E2B's SDK: use \"croft image tag\""));

    GVariant *names = croft_e2b_name_tags(call, template, tags, &tags, error);
    return names != NULL && add_names(call, image, names, error) &&
           croft_e2b_reply(call, SOUP_STATUS_CREATED,
                           g_variant_new_parsed("{'tags': %v, 'buildID': %v}", tags,
                                                croft_e2b_build_id_of(call, image, "build")));
}

gboolean croft_e2b_remove_tags(CroftE2bCall *call, GError **error)
{
    const char *name = croft_members_need_text(&call->read, call->body, "name");
    GVariant *tags = croft_members_strings(&call->read, call->body, "tags");
    const CroftE2bTemplate *template =
        croft_members_check(&call->read, error) ? croft_e2b_find_template(call, name, error) : NULL;

    if (template == NULL || croft_e2b_name_tags(call, template->name, tags, &tags, error) == NULL)
        return FALSE;

    g_autofree const char **unwanted = g_variant_get_strv(tags, NULL);
    for (guint i = 0; i < template->images->len; i++) {
        GVariant *image = template->images->pdata[i];

        if (g_strv_contains(unwanted, croft_e2b_tag_of(call, image)) &&
            croft_e2b_call_manager(call, "DeleteImage", name_of(call, image), NULL, error) == NULL)
            return FALSE;
    }
    return croft_e2b_reply_empty(call);
}
