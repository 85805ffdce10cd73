/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lists, describes and deletes templates. */
#include <glib/gi18n.h>

#include "common/quantity.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/templates-find.h"

static void add_number(CroftE2bCall *call, GVariantDict *answer, const char *name,
                       GVariant *described, const char *member, gint64 unit)
{
    g_variant_dict_insert(answer, name, "x",
                          croft_members_integer(&call->read, described, member, 0, G_MAXINT64, 0) /
                              unit);
}

static GVariant *find_default(CroftE2bCall *call, const CroftE2bTemplate *template)
{
    for (guint i = 0; i < template->images->len; i++) {
        if (g_str_equal(croft_e2b_tag_of(call, template->images->pdata[i]), CROFT_E2B_DEFAULT_TAG))
            return template->images->pdata[i];
    }
    return NULL;
}

/* @made is a build, or an image, which outlives its build's record. */
static const char *build_of(CroftE2bCall *call, GVariant *made)
{
    return croft_e2b_text(call, made, croft_e2b_text(call, made, "state") != NULL ? "id" : "build");
}

static const char *status_of(CroftE2bCall *call, GVariant *made)
{
    return croft_e2b_text(call, made, "state") != NULL ? croft_e2b_status_of(call, made) : "ready";
}

static const char *updated_at(CroftE2bCall *call, GVariant *made)
{
    return croft_e2b_text(call, made, croft_e2b_has_ended(call, made) ? "endedAt" : "createdAt");
}

/* Its size is 0 unless one of its images is left. */
static void add_build(CroftE2bCall *call, const CroftE2bTemplate *template, GVariant *made,
                      GVariantDict *answer)
{
    GVariant *image = NULL;

    for (guint i = 0; image == NULL && i < template->images->len; i++) {
        if (g_str_equal(build_of(call, template->images->pdata[i]), build_of(call, made)))
            image = template->images->pdata[i];
    }
    g_variant_dict_insert_value(
        answer, "buildID",
        g_variant_new_take_string(croft_e2b_build_id_format(build_of(call, made))));
    g_variant_dict_insert(answer, "createdAt", "s", croft_e2b_text(call, made, "createdAt"));
    g_variant_dict_insert(answer, "updatedAt", "s", updated_at(call, made));
    g_variant_dict_insert(answer, "envdVersion", "s", CROFT_E2B_ENVD_VERSION);
    add_number(call, answer, "cpuCount", image, "cpus", 1);
    add_number(call, answer, "memoryMB", image, "memory", CROFT_MIB);
    add_number(call, answer, "diskSizeMB", image, "size", CROFT_MIB);
}

static GVariant *tags_of(CroftE2bCall *call, const CroftE2bTemplate *template, GVariant *made)
{
    GVariantBuilder tags = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

    if (!g_str_equal(status_of(call, made), "ready"))
        g_variant_builder_add(&tags, "s", croft_e2b_tag_of(call, made));
    for (guint i = 0; i < template->images->len; i++) {
        if (g_str_equal(build_of(call, template->images->pdata[i]), build_of(call, made)))
            g_variant_builder_add(&tags, "s", croft_e2b_tag_of(call, template->images->pdata[i]));
    }
    return croft_members_hold(&call->read, g_variant_builder_end(&tags));
}

static GVariant *describe_build(CroftE2bCall *call, const CroftE2bTemplate *template,
                                GVariant *made)
{
    g_auto(GVariantDict) answer = G_VARIANT_DICT_INIT(NULL);
    const char *status = status_of(call, made);

    add_build(call, template, made, &answer);
    g_variant_dict_insert(&answer, "status", "s", status);
    g_variant_dict_insert_value(&answer, "tags", tags_of(call, template, made));
    if (g_str_equal(status, "ready") || g_str_equal(status, "error"))
        g_variant_dict_insert(&answer, "finishedAt", "s", updated_at(call, made));
    return g_variant_dict_end(&answer);
}

/* One for each build, newest first. */
static GPtrArray *list_builds(CroftE2bCall *call, const CroftE2bTemplate *template)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *list = g_ptr_array_new();

    for (guint i = template->builds->len; i-- > 0;) {
        g_hash_table_add(seen, (char *)build_of(call, template->builds->pdata[i]));
        g_ptr_array_add(list, template->builds->pdata[i]);
    }
    for (guint i = 0; i < template->images->len; i++) {
        if (g_hash_table_add(seen, (char *)build_of(call, template->images->pdata[i])))
            g_ptr_array_add(list, template->images->pdata[i]);
    }
    return list;
}

/* With the members of both versions of E2B's API. Croft does not count a template's sandboxes. */
static GVariant *describe(CroftE2bCall *call, const CroftE2bTemplate *template)
{
    g_auto(GVariantDict) answer = G_VARIANT_DICT_INIT(NULL);
    g_autoptr(GPtrArray) builds = list_builds(call, template);
    GVariant *newest = builds->pdata[0], *image = find_default(call, template);
    GVariant *null = croft_members_hold(&call->read, g_variant_new("mv", NULL));

    add_build(call, template, image != NULL ? image : newest, &answer);
    g_variant_dict_insert(&answer, "templateID", "s", template->name);
    g_variant_dict_insert_value(&answer, "names", g_variant_new_strv(&template->name, 1));
    g_variant_dict_insert_value(&answer, "aliases", g_variant_new_strv(&template->name, 1));
    g_variant_dict_insert(&answer, "createdAt", "s",
                          croft_e2b_text(call, builds->pdata[builds->len - 1], "createdAt"));
    g_variant_dict_insert(&answer, "updatedAt", "s", updated_at(call, newest));
    g_variant_dict_insert(&answer, "buildStatus", "s", status_of(call, newest));
    g_variant_dict_insert(&answer, "buildCount", "u", builds->len);
    g_variant_dict_insert(&answer, "spawnCount", "i", 0);
    g_variant_dict_insert(&answer, "public", "b", FALSE);
    g_variant_dict_insert(&answer, "isDefault", "b", FALSE);
    g_variant_dict_insert_value(&answer, "createdBy", null);
    g_variant_dict_insert_value(&answer, "lastSpawnedAt", null);
    if (image != NULL)
        g_variant_dict_insert_value(&answer, "defaultBuild", describe_build(call, template, image));
    return g_variant_dict_end(&answer);
}

/* A page's token is the name of its last template. The older route has no pages. */
gboolean croft_e2b_get_templates(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) page = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    const char *last = croft_e2b_query(call, "nextToken");
    gint64 room =
        g_str_has_prefix(call->request->route->pattern, "/v2/") ? CROFT_E2B_PAGE_MAX : G_MAXINT64;

    if (!croft_e2b_query_number(call, "limit", 1, CROFT_E2B_PAGE_MAX, &room, error))
        return FALSE;

    g_autoptr(GPtrArray) templates = croft_e2b_list_templates(call, error);
    for (guint i = 0; templates != NULL && i < templates->len; i++) {
        const CroftE2bTemplate *template = templates->pdata[i];

        if (last != NULL && strcmp(template->name, last) <= 0)
            continue;
        if (room-- == 0) {
            croft_http_request_set_header(call->request, CROFT_E2B_NEXT_HEADER, last);
            break;
        }
        g_variant_builder_add_value(&page, describe(call, template));
        last = template->name;
    }
    return templates != NULL && croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_builder_end(&page));
}

gboolean croft_e2b_get_template(CroftE2bCall *call, GError **error)
{
    const CroftE2bTemplate *template =
        croft_e2b_find_template(call, call->request->captures[0], error);

    return template != NULL && croft_e2b_reply(call, SOUP_STATUS_OK, describe(call, template));
}

static gboolean passes_filters(CroftE2bCall *call, const CroftE2bTemplate *template, GVariant *made)
{
    const char *statuses = croft_e2b_query(call, "statuses"), *tags = croft_e2b_query(call, "tags");
    g_autofree const char **own = g_variant_get_strv(tags_of(call, template, made), NULL);
    gboolean has_tag = tags == NULL;

    for (const char **tag = own; !has_tag && *tag != NULL; tag++)
        has_tag = soup_header_contains(tags, *tag);
    return has_tag && (statuses == NULL || soup_header_contains(statuses, status_of(call, made)));
}

/* A page's token is the id of its last build. */
gboolean croft_e2b_get_builds(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) page = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    const char *token = croft_e2b_query(call, "nextToken"), *last = NULL;
    gint64 room = CROFT_E2B_PAGE_MAX;
    const CroftE2bTemplate *template =
        croft_e2b_query_number(call, "limit", 1, CROFT_E2B_PAGE_MAX, &room, error)
            ? croft_e2b_find_template(call, call->request->captures[0], error)
            : NULL;

    if (template == NULL)
        return FALSE;

    g_autoptr(GPtrArray) builds = list_builds(call, template);
    for (guint i = 0; i < builds->len; i++) {
        GVariant *made = builds->pdata[i];

        if (token != NULL) {
            token = g_str_equal(token, build_of(call, made)) ? NULL : token;
        } else if (passes_filters(call, template, made)) {
            if (room-- == 0) {
                croft_http_request_set_header(call->request, CROFT_E2B_NEXT_HEADER, last);
                break;
            }
            g_variant_builder_add_value(&page, describe_build(call, template, made));
            last = build_of(call, made);
        }
    }
    return croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_builder_end(&page));
}

/* Whether a sandbox can be made from it, or from one of its tags. */
gboolean croft_e2b_get_alias(CroftE2bCall *call, GError **error)
{
    const char *id = call->request->captures[0];
    const CroftE2bTemplate *template = croft_e2b_find_template(call, id, error);

    if (template != NULL && template->images->len > 0) {
        id = template->name;
    } else if (template != NULL || g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_auto(GVariantDict) source = G_VARIANT_DICT_INIT(NULL);

        g_clear_error(error);
        if (!croft_e2b_add_source(call, id, &source, error))
            return FALSE;
    } else {
        return FALSE;
    }
    return croft_e2b_reply(call, SOUP_STATUS_OK,
                           g_variant_new_parsed("{'templateID': <%s>, 'public': <false>}", id));
}

gboolean croft_e2b_update_template(CroftE2bCall *call, GError **error)
{
    if (croft_members_flag(&call->read, call->body, "public", FALSE))
        return croft_e2b_fail_unsupported(error, _("public templates"),
                                          _("ask the administrator to add an image for everyone"));

    const CroftE2bTemplate *template =
        croft_members_check(&call->read, error)
            ? croft_e2b_find_template(call, call->request->captures[0], error)
            : NULL;
    return template != NULL &&
           croft_e2b_reply(call, SOUP_STATUS_OK,
                           g_variant_new_parsed("{'names': <[%s]>}", template->name));
}

gboolean croft_e2b_delete_template(CroftE2bCall *call, GError **error)
{
    const char *name = call->request->captures[0];
    const CroftE2bTemplate *template = croft_e2b_find_template(call, name, error);

    if (template == NULL && g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_clear_error(error);
        return croft_e2b_delete_snapshot(call, error);
    }
    if (template == NULL)
        return FALSE;
    for (guint i = 0; i < template->builds->len; i++) {
        GVariant *build = template->builds->pdata[i];

        if (!croft_e2b_has_ended(call, build) &&
            !croft_e2b_call_manager(call, "CancelBuild", croft_e2b_text(call, build, "id"), NULL,
                                    error))
            return FALSE;
    }
    for (guint i = 0; i < template->images->len; i++) {
        if (!croft_e2b_call_manager(call, "DeleteImage",
                                    croft_e2b_text(call, template->images->pdata[i], "name"), NULL,
                                    error))
            return FALSE;
    }
    return croft_e2b_reply_empty(call);
}
