/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/templates-find.h"

#include <glib/gi18n.h>

const char *croft_e2b_template_of(CroftE2bCall *call, GVariant *described)
{
    const char *template = croft_e2b_text(call, described, "source");

    if (template == NULL || g_strcmp0(croft_e2b_text(call, described, "kind"), "steps") != 0)
        return NULL;
    /* "croft image tag" may have given its image another name, which is not for E2B to touch. */
    return croft_e2b_tag_of(call, described) != NULL ? template : NULL;
}

const char *croft_e2b_tag_of(CroftE2bCall *call, GVariant *described)
{
    return croft_e2b_image_tag(croft_e2b_text(call, described, "name"),
                               croft_e2b_text(call, described, "source"));
}

const char *croft_e2b_status_of(CroftE2bCall *call, GVariant *build)
{
    const char *state = croft_e2b_text(call, build, "state");

    if (g_strcmp0(state, "waiting") == 0 || g_strcmp0(state, "ready") == 0)
        return state;
    return g_strcmp0(state, "running") == 0 ? "building" : "error";
}

gboolean croft_e2b_has_ended(CroftE2bCall *call, GVariant *build)
{
    return croft_e2b_text(call, build, "endedAt") != NULL;
}

GVariant *croft_e2b_build_id_of(CroftE2bCall *call, GVariant *described, const char *member)
{
    return g_variant_new_take_string(
        croft_e2b_build_id_format(croft_e2b_text(call, described, member)));
}

static void template_free(gpointer data)
{
    CroftE2bTemplate *template = data;

    g_ptr_array_unref(template->images);
    g_ptr_array_unref(template->builds);
    g_free(template);
}

static CroftE2bTemplate *get_or_add(GPtrArray *templates, GHashTable *by_name, const char *name)
{
    CroftE2bTemplate *template = g_hash_table_lookup(by_name, name);

    if (template == NULL) {
        template = g_new(CroftE2bTemplate, 1);
        *template = (CroftE2bTemplate){name, g_ptr_array_new(), g_ptr_array_new()};
        g_ptr_array_add(templates, template);
        g_hash_table_insert(by_name, (char *)name, template);
    }
    return template;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp((*(CroftE2bTemplate *const *)a)->name, (*(CroftE2bTemplate *const *)b)->name);
}

GPtrArray *croft_e2b_list_templates(CroftE2bCall *call, GError **error)
{
    /* In this order, so that a build which ends in between is in one list or both. */
    GVariant *builds = croft_e2b_call_manager(call, "ListBuilds", NULL, NULL, error);

    /* A key that may only read sees images, and no builds. */
    if (builds == NULL && !g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_FORBIDDEN))
        return NULL;
    g_clear_error(error);

    GVariant *images = croft_e2b_call_manager(call, "ListImages", NULL, NULL, error);
    if (images == NULL)
        return NULL;

    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *templates = g_ptr_array_new_with_free_func(template_free);
    for (gsize i = 0; i < croft_members_count(images); i++) {
        GVariant *image = croft_members_item(&call->read, images, i);
        const char *name = croft_e2b_template_of(call, image);

        if (name != NULL)
            g_ptr_array_add(get_or_add(templates, by_name, name)->images, image);
    }
    for (gsize i = croft_members_count(builds); i-- > 0;) {
        GVariant *build = croft_members_item(&call->read, builds, i);
        const char *name = croft_e2b_template_of(call, build);

        if (name != NULL &&
            (g_hash_table_contains(by_name, name) || !croft_e2b_has_ended(call, build)))
            g_ptr_array_insert(get_or_add(templates, by_name, name)->builds, 0, build);
    }
    g_ptr_array_sort(templates, compare_names);
    return templates;
}

/* The image that stands for one of E2B's own templates, or NULL. */
static const char *image_for(const char *template)
{
    if (g_str_equal(template, "code-interpreter-v1"))
        return "code";
    return g_str_equal(template, "desktop") ? "desktop" : NULL;
}

/* Harbor knows this error by "does not exist". */
static void fail_missing(const char *reference, GError **error)
{
    g_autofree char *quoted = croft_quote(reference);

    if (image_for(reference) != NULL) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("Template %s does not exist: the administrator can make it with \"croftctl "
                     "image build %s\""),
                   quoted, image_for(reference));
        return;
    }
    croft_fail(error, CROFT_ERROR_NOT_FOUND,
               _("Template %s does not exist, or its build has not finished: \"croft image list\" "
                 "shows what you can use"),
               quoted);
}

const CroftE2bTemplate *croft_e2b_find_template(CroftE2bCall *call, const char *text,
                                                GError **error)
{
    g_auto(CroftE2bName) name = {0};

    if (croft_e2b_name_parse(&name, text, NULL) && name.tag == NULL) {
        g_autoptr(GPtrArray) templates = croft_e2b_list_templates(call, error);

        if (templates == NULL)
            return NULL;
        for (guint i = 0; i < templates->len; i++) {
            if (g_str_equal(((CroftE2bTemplate *)templates->pdata[i])->name, name.template)) {
                g_clear_pointer(&call->state, call->state_free);
                call->state_free = template_free;
                return call->state = g_ptr_array_steal_index(templates, i);
            }
        }
    }
    fail_missing(text, error);
    return NULL;
}

/* These two give NULL without an error if there is none. */
static GVariant *look_up(CroftE2bCall *call, const char *name, GError **error)
{
    GVariant *image = croft_e2b_call_manager(call, "DescribeImage", name, NULL, error);

    if (g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND) ||
        g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_INVALID_REQUEST))
        g_clear_error(error);
    return image;
}

static GVariant *look_up_build(CroftE2bCall *call, const char *template, const char *build,
                               GError **error)
{
    GVariant *images = croft_e2b_call_manager(call, "ListImages", NULL, NULL, error);

    for (gsize i = 0; i < croft_members_count(images); i++) {
        GVariant *image = croft_members_item(&call->read, images, i);

        if (g_strcmp0(croft_e2b_template_of(call, image), template) == 0 &&
            g_strcmp0(croft_e2b_text(call, image, "build"), build) == 0)
            return image;
    }
    return NULL;
}

GVariant *croft_e2b_find_image(CroftE2bCall *call, const char *reference, GError **error)
{
    g_auto(CroftE2bName) name = {0};
    g_autofree char *tagged = NULL;
    GVariant *image = NULL;

    if (croft_e2b_name_parse(&name, reference, NULL)) {
        g_autofree char *build = name.tag != NULL ? croft_e2b_build_id_parse(name.tag) : NULL;

        tagged = croft_e2b_image_name(name.template, name.tag);
        image = build != NULL ? look_up_build(call, name.template, build, error)
                              : look_up(call, tagged, error);
    }
    if (image == NULL && *error == NULL && g_strcmp0(tagged, reference) != 0) {
        image = look_up(call, reference, error);
        if (croft_e2b_template_of(call, image) != NULL)
            image = NULL;
    }
    if (image == NULL && *error == NULL && image_for(reference) != NULL)
        image = look_up(call, image_for(reference), error);
    if (image == NULL && *error == NULL)
        fail_missing(reference, error);
    return image;
}

GVariant *croft_e2b_name_tags(CroftE2bCall *call, const char *template, GVariant *tags,
                              GVariant **parsed, GError **error)
{
    g_autoptr(GPtrArray) unique = g_ptr_array_new_with_free_func(g_free);
    g_auto(GVariantBuilder) names = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

    if (croft_members_count(tags) == 0 || croft_members_count(tags) > CROFT_STEPS_NAMES_MAX) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Give from 1 to %d tags at once"),
                   (int)CROFT_STEPS_NAMES_MAX);
        return NULL;
    }
    for (gsize i = 0; i < croft_members_count(tags); i++) {
        g_autofree char *tag = croft_e2b_tag_parse(
            g_variant_get_string(croft_members_item(&call->read, tags, i), NULL), error);

        if (tag == NULL)
            return NULL;
        if (g_ptr_array_find_with_equal_func(unique, tag, g_str_equal, NULL))
            continue;
        g_variant_builder_add_value(&names,
                                    g_variant_new_take_string(croft_e2b_image_name(template, tag)));
        g_ptr_array_add(unique, g_steal_pointer(&tag));
    }
    *parsed = croft_members_hold(
        &call->read, g_variant_new_strv((const char *const *)unique->pdata, unique->len));
    return croft_members_hold(&call->read, g_variant_builder_end(&names));
}
