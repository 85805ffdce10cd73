/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/voters.h"

#include <glib/gi18n.h>

#include "cluster/member/address.h"
#include "cluster/member/etcd-unit.h"
#include "cluster/member/roster.h"

/* etcd has one learner at a time, so one that never catches up must make room. */
#define LEARNER_TIME_MAX (5 * G_TIME_SPAN_MINUTE)

static char *format_peers(const CroftMembership *membership, GPtrArray *members)
{
    GString *peers = g_string_new(NULL);

    for (guint i = 0; i < members->len; i++) {
        const CroftEtcdMember *member = members->pdata[i];
        g_autofree char *url = croft_host_address_to_url(member->address, CROFT_ETCD_PEER_PORT);

        /* etcd matches the others by their URLs, and one that has just started has no name yet. */
        if (g_str_equal(member->address, membership->address))
            g_string_append_printf(peers, "%s=%s,", membership->name, url);
        else
            g_string_append_printf(peers, "peer.%s=%s,", member->id, url);
    }
    return g_string_free(g_string_truncate(peers, peers->len - 1), FALSE);
}

static gboolean is_stuck(const CroftEtcdMember *learner)
{
    static char id[sizeof "18446744073709551615"];
    static gint64 first_seen;

    if (!g_str_equal(id, learner->id)) {
        g_strlcpy(id, learner->id, sizeof id);
        first_seen = g_get_monotonic_time();
    }
    return g_get_monotonic_time() - first_seen > LEARNER_TIME_MAX;
}

static gboolean become_learner(CroftDaemon *daemon, const CroftMembership *membership,
                               CroftEtcd *etcd, GPtrArray *members, GError **error)
{
    for (guint i = 0; i < members->len; i++) {
        const CroftEtcdMember *member = members->pdata[i];

        if (member->is_learner)
            return !is_stuck(member) || croft_etcd_member_remove(etcd, member, error);
    }

    g_autoptr(GPtrArray) with_own =
        croft_etcd_members_add_learner(etcd, membership->address, error);
    g_autofree char *peers = with_own != NULL ? format_peers(membership, with_own) : NULL;
    return peers != NULL && croft_etcd_unit_create(daemon, membership, peers, error);
}

gboolean croft_voters_sweep(CroftEtcd *etcd, GPtrArray *members, GError **error)
{
    /* Read after the members, since a host has its entry before it adds itself to them. */
    g_autoptr(GPtrArray) hosts = croft_roster_list(etcd, error);

    for (guint i = 0; hosts != NULL && i < members->len; i++) {
        const CroftEtcdMember *member = members->pdata[i];

        if (croft_roster_find(hosts, "address", member->address) == NULL &&
            !croft_etcd_member_remove(etcd, member, error))
            return FALSE;
    }
    return hosts != NULL;
}

static gboolean answers(const CroftMembership *membership, const char *url)
{
    g_autoptr(GVariant) status = croft_etcd_member_get_status(membership, url, NULL);

    return status != NULL;
}

gboolean croft_voters_step(CroftDaemon *daemon, const CroftMembership *membership, CroftEtcd *etcd,
                           GPtrArray *members, gboolean *is_settled, GError **error)
{
    const CroftEtcdMember *own = croft_etcd_members_find(members, membership->address);
    gboolean has_room = croft_etcd_members_count_voters(members) < CROFT_ETCD_VOTERS;

    if (own == NULL) {
        if (!croft_etcd_unit_remove(daemon, error))
            return FALSE;
        if (!has_room || !membership->is_confirmed || !croft_etcd_unit_check_installed(NULL))
            return TRUE;
        *is_settled = FALSE;
        return become_learner(daemon, membership, etcd, members, error);
    }
    if (!own->is_learner && croft_etcd_unit_exists())
        return croft_etcd_unit_end_force(daemon, error) && croft_voters_sweep(etcd, members, error);

    *is_settled = FALSE;
    /* A member that has lost its data must come back as a new one. */
    if (!has_room || !croft_etcd_unit_exists())
        return croft_etcd_member_remove(etcd, own, error);

    /* A voter gets every host's requests, and it is by its name that a dead one is forgotten. */
    g_autofree char *url = croft_etcd_member_url(own->address);
    if (own->name[0] == '\0' || !answers(membership, url))
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("its member has not reached the others"));
    if (!croft_etcd_member_promote(etcd, own, error))
        return FALSE;
    g_message("This host is now a member of etcd");
    return TRUE;
}

/* The other voters that answer. */
static GPtrArray *list_successors(const CroftMembership *membership, GPtrArray *members)
{
    GPtrArray *successors = g_ptr_array_new();

    for (guint i = 0; i < members->len; i++) {
        CroftEtcdMember *member = members->pdata[i];
        g_autofree char *url = croft_etcd_member_url(member->address);

        if (!member->is_learner && !g_str_equal(member->address, membership->address) &&
            answers(membership, url))
            g_ptr_array_add(successors, member);
    }
    return successors;
}

gboolean croft_voters_check_resign(const CroftMembership *membership, CroftEtcd *etcd,
                                   GError **error)
{
    g_autoptr(GPtrArray) members = croft_etcd_members_list(etcd, error);

    if (members == NULL)
        return FALSE;

    const CroftEtcdMember *own = croft_etcd_members_find(members, membership->address);
    if (own == NULL || own->is_learner)
        return TRUE;

    g_autoptr(GPtrArray) successors = list_successors(membership, members);
    return successors->len > (croft_etcd_members_count_voters(members) - 1) / 2 ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("Without this host, etcd would have no quorum: first bring back or forget "
                        "the hosts that \"croftctl host list\" shows as down"));
}

gboolean croft_voters_resign(const CroftMembership *membership, CroftEtcd *etcd, GError **error)
{
    g_autoptr(GPtrArray) members = croft_etcd_members_list(etcd, error);
    const CroftEtcdMember *own =
        members != NULL ? croft_etcd_members_find(members, membership->address) : NULL;

    if (own == NULL)
        return members != NULL;

    g_autoptr(GPtrArray) successors = list_successors(membership, members);
    if (successors->len == 0)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("No other member of etcd answers"));

    /* This spares the others an election. It fails, and need not work, unless this host leads. */
    const CroftEtcdMember *next = successors->pdata[0];
    g_autofree char *own_url = croft_etcd_member_url(own->address);
    g_autoptr(GVariant) transferred =
        croft_etcd_member_call(membership, own_url, "maintenance/transfer-leadership",
                               g_variant_new_parsed("{'targetID': <%s>}", next->id), NULL);
    /* A member that removes itself stops before it answers. */
    g_autofree char *next_url = croft_etcd_member_url(next->address);
    g_autoptr(GVariant) removed =
        croft_etcd_member_call(membership, next_url, "cluster/member/remove",
                               g_variant_new_parsed("{'ID': <%s>}", own->id), error);
    return removed != NULL;
}

gboolean croft_voters_take_over(CroftDaemon *daemon, const CroftMembership *membership,
                                const char *lost, gboolean force, GError **error)
{
    g_autofree char *own_url = croft_etcd_member_url(membership->address);
    g_autofree char *voters = g_strjoinv(", ", membership->etcd_hosts);
    const char *const *names = (const char *const *)membership->etcd_hosts;

    if (!g_strv_contains(names, membership->name) || !croft_etcd_unit_exists())
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("etcd has no quorum: run this on one of its members (%s)"), voters);
    if (!g_strv_contains(names, lost))
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("etcd has no quorum: first bring back or forget its members (%s)"),
                          voters);
    for (char **url = membership->etcd_urls; *url != NULL; url++) {
        if (!g_str_equal(*url, own_url) && answers(membership, *url))
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                              _("etcd has no quorum, although its member at %s answers: see "
                                "\"croftctl doctor\""),
                              *url);
    }
    /* One of two voters cannot have gone on without the other. Two of three can. */
    if (g_strv_length(membership->etcd_hosts) > 2 && !force)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("Of etcd's members (%s), only this host answers. If it is merely cut "
                            "off, going on would split the cluster. If the others are really "
                            "down, add --force"),
                          voters);
    g_message("etcd has no quorum without %s, and starts again on this host alone", lost);
    return croft_etcd_unit_force_alone(daemon, error);
}
