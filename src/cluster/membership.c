/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/membership.h"

#include <glib/gi18n.h>

#include "common/json.h"

#define VALUES_MAX 1024

static void clear(gpointer data)
{
    CroftMembership *membership = data;

    g_free(membership->name);
    g_free(membership->id);
    g_free(membership->address);
    g_free(membership->secret);
    g_strfreev(membership->etcd_urls);
    g_strfreev(membership->etcd_hosts);
    g_free(membership->identity);
    g_free(membership->authority);
    g_free(membership->etcd_identity);
    g_free(membership->etcd_authority);
}

CroftMembership *croft_membership_ref(CroftMembership *membership)
{
    return g_atomic_rc_box_acquire(membership);
}

void croft_membership_unref(CroftMembership *membership)
{
    g_atomic_rc_box_release_full(membership, clear);
}

static gboolean get_flag(GVariant *object, const char *name)
{
    gboolean flag = FALSE;

    g_variant_lookup(object, name, "b", &flag);
    return flag;
}

static GStrv get_texts(GVariant *object, const char *name)
{
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    g_autoptr(GVariant) list = g_variant_lookup_value(object, name, G_VARIANT_TYPE("av"));

    for (gsize i = 0; list != NULL && i < g_variant_n_children(list); i++) {
        g_autoptr(GVariant) text = NULL;

        g_variant_get_child(list, i, "v", &text);
        if (g_variant_is_of_type(text, G_VARIANT_TYPE_STRING))
            g_strv_builder_add(texts, g_variant_get_string(text, NULL));
    }
    return g_strv_builder_end(texts);
}

static GVariant *describe_texts(char **texts)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("av"));

    for (; texts != NULL && *texts != NULL; texts++)
        g_variant_builder_add(&list, "v", g_variant_new_string(*texts));
    return g_variant_builder_end(&list);
}

static void set_paths(CroftMembership *membership, gboolean has_etcd_files)
{
    membership->identity = croft_path(CROFT_CLUSTER_DIR "/" CROFT_IDENTITY_FILE);
    membership->authority = croft_path(CROFT_CLUSTER_DIR "/" CROFT_AUTHORITY_FILE);
    if (membership->has_own_etcd) {
        membership->etcd_identity = g_strdup(membership->identity);
        membership->etcd_authority = g_strdup(membership->authority);
    } else if (has_etcd_files) {
        membership->etcd_identity = croft_path(CROFT_CLUSTER_DIR "/" CROFT_ETCD_IDENTITY_FILE);
        membership->etcd_authority = croft_path(CROFT_CLUSTER_DIR "/" CROFT_ETCD_AUTHORITY_FILE);
    }
}

CroftMembership *croft_membership_parse(GVariant *object, GError **error)
{
    g_autoptr(CroftMembership) membership = g_atomic_rc_box_new0(CroftMembership);
    gint64 version = 0;

    if (!g_variant_is_of_type(object, G_VARIANT_TYPE_VARDICT) ||
        !g_variant_lookup(object, "version", "x", &version) ||
        version != CROFT_MEMBERSHIP_VERSION) {
        croft_fail(error, CROFT_ERROR_INTERNAL,
                   _("This version of Croft does not know its format"));
        return NULL;
    }
    membership->etcd_urls = get_texts(object, "etcdUrls");
    membership->etcd_hosts = get_texts(object, "etcdHosts");
    if (!g_variant_lookup(object, "name", "s", &membership->name) ||
        !g_variant_lookup(object, "id", "s", &membership->id) ||
        !g_variant_lookup(object, "address", "s", &membership->address) ||
        !g_variant_lookup(object, "secret", "s", &membership->secret) ||
        membership->etcd_urls[0] == NULL) {
        croft_fail(error, CROFT_ERROR_INTERNAL, _("A field is missing"));
        return NULL;
    }
    membership->has_own_etcd = get_flag(object, "ownEtcd");
    membership->is_confirmed = get_flag(object, "confirmed");
    membership->is_forgotten = get_flag(object, "forgotten");
    set_paths(membership, get_flag(object, "etcdCertificates"));
    return g_steal_pointer(&membership);
}

GVariant *croft_membership_describe(const CroftMembership *membership)
{
    return g_variant_new_parsed(
        "{'version': <%x>, 'name': <%s>, 'id': <%s>, 'address': <%s>, 'secret': <%s>,"
        " 'etcdUrls': <%@av>, 'etcdHosts': <%@av>, 'ownEtcd': <%b>, 'etcdCertificates': <%b>,"
        " 'confirmed': <%b>, 'forgotten': <%b>}",
        (gint64)CROFT_MEMBERSHIP_VERSION, membership->name, membership->id, membership->address,
        membership->secret, describe_texts(membership->etcd_urls),
        describe_texts(membership->etcd_hosts), membership->has_own_etcd,
        !membership->has_own_etcd && membership->etcd_identity != NULL, membership->is_confirmed,
        membership->is_forgotten);
}

CroftMembership *croft_membership_read(const char *file, GError **error)
{
    g_autofree char *path = croft_path(CROFT_CLUSTER_DIR "/%s", file), *text = NULL;
    g_autoptr(GError) cause = NULL;
    gsize length;

    if (!g_file_get_contents(path, &text, &length, &cause)) {
        if (g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT))
            croft_fail(error, CROFT_ERROR_NOT_FOUND, _("This host is in no cluster"));
        else
            croft_fail(error, CROFT_ERROR_INTERNAL, "%s", cause->message);
        return NULL;
    }

    g_autoptr(GVariant) object = croft_json_parse(text, length, VALUES_MAX, &cause);
    CroftMembership *membership = object != NULL ? croft_membership_parse(object, &cause) : NULL;
    if (membership == NULL)
        croft_fail(error, CROFT_ERROR_INTERNAL, "%s: %s", path, cause->message);
    return membership;
}

CroftMembership *croft_membership_load(GError **error)
{
    return croft_membership_read(CROFT_MEMBERSHIP_FILE, error);
}
