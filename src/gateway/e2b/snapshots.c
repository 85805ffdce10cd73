/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Snapshots, which E2B counts among its templates. E2B lets a name be reused, so that name is a
 * label: the new snapshot is complete before the old one is deleted.
 */
#include <glib/gi18n.h>

#include "common/names.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/templates-find.h"

#define DEFAULT_TAG ":" CROFT_E2B_DEFAULT_TAG
#define NAME_DIGITS 12

static char *without_tag(const char *template)
{
    gsize tag = g_str_has_suffix(template, DEFAULT_TAG) ? strlen(DEFAULT_TAG) : 0;

    return g_strndup(template, strlen(template) - tag);
}

static GVariant *labels_of(const char *name)
{
    if (name == NULL)
        return g_variant_new_parsed("{%s: %s}", CROFT_E2B_LABEL_FORMAT, CROFT_E2B_FORMAT);
    return g_variant_new_parsed("{%s: %s, %s: %s}", CROFT_E2B_LABEL_FORMAT, CROFT_E2B_FORMAT,
                                CROFT_E2B_LABEL_TEMPLATE, name);
}

/* The snapshots made through this API, oldest first: all, or those of one template. */
static GVariant *find(CroftE2bCall *call, const char *template, GError **error)
{
    g_autofree char *name = template != NULL ? without_tag(template) : NULL;

    return croft_e2b_call_manager(call, "ListSnapshots", NULL,
                                  g_variant_new_parsed("{'labels': %v}", labels_of(name)), error);
}

static const char *id_at(CroftE2bCall *call, GVariant *snapshots, gsize index)
{
    return croft_members_text(&call->read, croft_members_item(&call->read, snapshots, index), "id");
}

/* A guest could otherwise name its snapshot after an image, and so replace that. */
static gboolean is_owners_snapshot(CroftE2bCall *call, const char *name, GError **error)
{
    GVariant *snapshot = croft_e2b_call_manager(call, "DescribeSnapshot", name, NULL, error);

    return snapshot != NULL &&
           (croft_id_is_valid(name) ||
            g_strcmp0(croft_members_text(&call->read, snapshot, "madeBy"), "owner") == 0);
}

gboolean croft_e2b_add_source(CroftE2bCall *call, const char *template, GVariantDict *options,
                              GError **error)
{
    g_autofree char *name = without_tag(template);

    if (g_str_equal(name, CROFT_E2B_BASE_TEMPLATE))
        return TRUE;

    GVariant *snapshots = find(call, template, error);
    gsize count = croft_members_count(snapshots);
    if (snapshots == NULL)
        return FALSE;
    if (count > 0 || is_owners_snapshot(call, name, error)) {
        g_variant_dict_insert(options, "fromSnapshot", "s",
                              count > 0 ? id_at(call, snapshots, count - 1) : name);
        return TRUE;
    }

    GVariant *image =
        croft_e2b_check_answered(error) ? croft_e2b_find_image(call, name, error) : NULL;
    if (image == NULL)
        return FALSE;
    g_variant_dict_insert(options, "image", "s", croft_members_text(&call->read, image, "name"));
    g_variant_dict_insert(options, "pull", "b", FALSE);
    return TRUE;
}

static GVariant *describe(CroftE2bCall *call, GVariant *snapshot)
{
    const char *name = croft_e2b_label(call, snapshot, CROFT_E2B_LABEL_TEMPLATE);
    g_autofree char *tagged = g_strconcat(name != NULL ? name : "", DEFAULT_TAG, NULL);

    return g_variant_new_parsed("{'snapshotID': <%s>, 'names': <[%s]>}", tagged, tagged);
}

static gboolean delete_all(CroftE2bCall *call, GVariant *snapshots, GError **error)
{
    for (gsize i = 0; i < croft_members_count(snapshots); i++) {
        if (!croft_e2b_call_manager(call, "DeleteSnapshot", id_at(call, snapshots, i), NULL, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_e2b_snapshot(CroftE2bCall *call, GError **error)
{
    const char *given = croft_members_text(&call->read, call->body, "name");
    gboolean memory = croft_members_flag(&call->read, call->body, "memory", TRUE);
    g_autofree char *digits = croft_random_hex(NAME_DIGITS);
    g_autofree char *own_name = g_strconcat("e2b-", digits, NULL);
    g_autofree char *name = without_tag(given != NULL ? given : own_name);

    if (!croft_members_check(&call->read, error))
        return FALSE;
    if (*name == '\0' || g_str_equal(name, CROFT_E2B_BASE_TEMPLATE))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A snapshot's name cannot be empty or \"%s\": choose another"),
                          CROFT_E2B_BASE_TEMPLATE);

    GVariant *older = croft_e2b_describe(call, error) != NULL ? find(call, name, error) : NULL;
    if (older == NULL)
        return FALSE;

    GVariant *snapshot =
        croft_e2b_call_sandbox(call, call->request->captures[0], "Snapshot",
                               g_variant_new_parsed("{'name': <%s>, 'memory': <%b>, 'labels': %v}",
                                                    own_name, memory, labels_of(name)),
                               error);
    if (snapshot == NULL)
        return FALSE;
    /* One that cannot be deleted now is hidden by the newer, and is deleted with it. */
    delete_all(call, older, NULL);
    return croft_e2b_reply(call, SOUP_STATUS_CREATED, describe(call, snapshot));
}

/* Newest first. A page's token is the time and id of its last row, which may since be deleted. */
gboolean croft_e2b_list_snapshots(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) page = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    const char *sandbox = croft_e2b_query(call, "sandboxID");
    const char *token = croft_e2b_query(call, "nextToken");
    g_autofree char *last = NULL;
    gint64 room = CROFT_E2B_PAGE_MAX;

    if (!croft_e2b_query_number(call, "limit", 1, CROFT_E2B_PAGE_MAX, &room, error))
        return FALSE;

    GVariant *snapshots = find(call, croft_e2b_query(call, "name"), error);
    for (gsize i = croft_members_count(snapshots); i-- > 0;) {
        GVariant *snapshot = croft_members_item(&call->read, snapshots, i);
        const char *source = croft_members_text(&call->read, snapshot, "sandbox");
        g_autofree char *sort_key =
            g_strconcat(croft_members_text(&call->read, snapshot, "createdAt"),
                        id_at(call, snapshots, i), NULL);

        if ((sandbox != NULL && g_strcmp0(source, sandbox) != 0) ||
            (token != NULL && strcmp(sort_key, token) >= 0))
            continue;
        if (room-- == 0) {
            croft_http_request_set_header(call->request, CROFT_E2B_NEXT_HEADER, last);
            break;
        }
        g_variant_builder_add_value(&page, describe(call, snapshot));
        g_free(last);
        last = g_steal_pointer(&sort_key);
    }
    return snapshots != NULL && croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_builder_end(&page));
}

gboolean croft_e2b_delete_snapshot(CroftE2bCall *call, GError **error)
{
    GVariant *snapshots = find(call, call->request->captures[0], error);

    if (snapshots != NULL && croft_members_count(snapshots) == 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("No template or snapshot of that name was made through E2B's SDK"));
    return snapshots != NULL && delete_all(call, snapshots, error) && croft_e2b_reply_empty(call);
}
