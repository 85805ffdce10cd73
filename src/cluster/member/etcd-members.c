/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/etcd-members.h"

#include "cluster/member/address.h"
#include "cluster/member/etcd-unit.h"

static void member_free(gpointer data)
{
    CroftEtcdMember *member = data;

    g_free(member->id);
    g_free(member->name);
    g_free(member->address);
    g_free(member);
}

static char *parse_address(GVariant *object)
{
    g_autoptr(GVariant) urls = g_variant_lookup_value(object, "peerURLs", G_VARIANT_TYPE("av"));
    g_autoptr(GVariant) url = NULL;
    char *address = NULL;

    if (urls != NULL && g_variant_n_children(urls) > 0)
        g_variant_get_child(urls, 0, "v", &url);
    if (url != NULL && g_variant_is_of_type(url, G_VARIANT_TYPE_STRING))
        g_uri_split_network(g_variant_get_string(url, NULL), G_URI_FLAGS_NONE, NULL, &address, NULL,
                            NULL);
    return address;
}

static GPtrArray *call(CroftEtcd *etcd, const char *path, GVariant *request, GError **error)
{
    g_autoptr(GVariant) answer = croft_etcd_call(etcd, path, request, error);

    if (answer == NULL)
        return NULL;

    g_autoptr(GVariant) list = g_variant_lookup_value(answer, "members", G_VARIANT_TYPE("av"));
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(member_free);
    for (gsize i = 0; list != NULL && i < g_variant_n_children(list); i++) {
        CroftEtcdMember *member = g_new0(CroftEtcdMember, 1);
        g_autoptr(GVariant) object = NULL;

        g_ptr_array_add(members, member);
        g_variant_get_child(list, i, "v", &object);
        if (!g_variant_is_of_type(object, G_VARIANT_TYPE_VARDICT) ||
            !g_variant_lookup(object, "ID", "s", &member->id) ||
            (member->address = parse_address(object)) == NULL) {
            croft_fail(error, CROFT_ERROR_INTERNAL, "etcd lists a member without an id or a URL");
            return NULL;
        }
        if (!g_variant_lookup(object, "name", "s", &member->name))
            member->name = g_strdup("");
        g_variant_lookup(object, "isLearner", "b", &member->is_learner);
    }
    return g_steal_pointer(&members);
}

GPtrArray *croft_etcd_members_list(CroftEtcd *etcd, GError **error)
{
    return call(etcd, "cluster/member/list", g_variant_new("a{sv}", NULL), error);
}

const CroftEtcdMember *croft_etcd_members_find(GPtrArray *members, const char *address)
{
    for (guint i = 0; i < members->len; i++) {
        const CroftEtcdMember *member = members->pdata[i];

        if (g_strcmp0(member->address, address) == 0)
            return member;
    }
    return NULL;
}

guint croft_etcd_members_count_voters(GPtrArray *members)
{
    guint voters = 0;

    for (guint i = 0; i < members->len; i++)
        voters += !((const CroftEtcdMember *)members->pdata[i])->is_learner;
    return voters;
}

GPtrArray *croft_etcd_members_add_learner(CroftEtcd *etcd, const char *address, GError **error)
{
    g_autofree char *url = croft_host_address_to_url(address, CROFT_ETCD_PEER_PORT);

    return call(etcd, "cluster/member/add",
                g_variant_new_parsed("{'peerURLs': <[%s]>, 'isLearner': <true>}", url), error);
}

static gboolean change(CroftEtcd *etcd, const char *path, const CroftEtcdMember *member,
                       GError **error)
{
    g_autoptr(GVariant) answer =
        croft_etcd_call(etcd, path, g_variant_new_parsed("{'ID': <%s>}", member->id), error);

    return answer != NULL;
}

gboolean croft_etcd_member_promote(CroftEtcd *etcd, const CroftEtcdMember *member, GError **error)
{
    return change(etcd, "cluster/member/promote", member, error);
}

gboolean croft_etcd_member_remove(CroftEtcd *etcd, const CroftEtcdMember *member, GError **error)
{
    return change(etcd, "cluster/member/remove", member, error);
}

GVariant *croft_etcd_member_call(const CroftMembership *membership, const char *url,
                                 const char *path, GVariant *request, GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(request);
    CroftMembership only = *membership;

    only.etcd_urls = (char *[]){(char *)url, NULL};

    g_autoptr(CroftEtcdHttp) etcd = croft_etcd_http_new(&only, error);
    return etcd != NULL ? croft_etcd_call(etcd, path, held, error) : NULL;
}

GVariant *croft_etcd_member_get_status(const CroftMembership *membership, const char *url,
                                       GError **error)
{
    return croft_etcd_member_call(membership, url, "maintenance/status",
                                  g_variant_new("a{sv}", NULL), error);
}

char *croft_etcd_member_url(const char *address)
{
    return croft_host_address_to_url(address, CROFT_ETCD_CLIENT_PORT);
}
