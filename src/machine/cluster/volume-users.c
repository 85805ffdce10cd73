/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/volume-users.h"

#include <glib/gi18n.h>

#include "machine/base/queue.h"
#include "machine/cluster/elsewhere.h"
#include "machine/records/pairs.h"

typedef struct {
    CroftOwner owner;
    char *asked;
    CroftHome *home;
    gboolean is_granted;
} Claim;

struct CroftVolumeClaims {
    GSList *own;
};

static GMutex lock;
static GSList *all_claims;

static void claim_free(gpointer data)
{
    Claim *claim = data;

    g_mutex_lock(&lock);
    all_claims = g_slist_remove(all_claims, claim);
    g_mutex_unlock(&lock);
    croft_home_free(claim->home);
    g_free(claim->asked);
    g_free(claim);
}

void croft_volume_claims_free(CroftVolumeClaims *claims)
{
    g_slist_free_full(claims->own, claim_free);
    g_free(claims);
}

/* It is listed before its host hears of it, so a deletion finds either it or its mount. */
static gboolean claim_one(CroftHost *host, const CroftOwner *owner, const char *name,
                          CroftVolumeClaims *claims, GError **error)
{
    CroftHome *home = croft_home_find_elsewhere(host, CROFT_KIND_VOLUME, owner->id, name, error);

    if (home == NULL)
        return FALSE;

    Claim *claim = g_memdup2(&(Claim){*owner, g_strdup(name), home}, sizeof(Claim));
    claims->own = g_slist_prepend(claims->own, claim);
    g_mutex_lock(&lock);
    all_claims = g_slist_prepend(all_claims, claim);
    g_mutex_unlock(&lock);

    CroftRemoteRequest request = {
        CROFT_VOLUMES_CLAIM,
        g_variant_new_parsed("{'volume': <%s>, 'maker': <%s>, 'sandbox': <%s>}", home->id,
                             owner->maker, owner->sandbox)};
    g_autoptr(GVariant) answer = croft_remote_call(host, home->host, &request, error);
    g_atomic_int_set(&claim->is_granted, answer != NULL);
    return answer != NULL;
}

CroftVolumeClaims *croft_volumes_claim(CroftHost *host, const CroftOwner *owner,
                                       const char *const *names, GError **error)
{
    g_autoptr(CroftVolumeClaims) claims = g_new0(CroftVolumeClaims, 1);

    for (; croft_cluster_is_member(host) && *names != NULL; names++) {
        g_autofree CroftVolumeRecord *here = croft_records_find_volume(host, owner, *names, NULL);
        g_autoptr(GError) failure = NULL;

        if (here != NULL || claim_one(host, owner, *names, claims, &failure))
            continue;
        /* It may have moved while the claim waited for it. */
        if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
            g_clear_error(&failure);
            claim_one(host, owner, *names, claims, &failure);
        }
        if (failure != NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
    return g_steal_pointer(&claims);
}

CroftMountRecord *croft_volume_find_claimed(const CroftOwner *owner, const char *name)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    for (GSList *each = all_claims; each != NULL; each = each->next) {
        Claim *claim = each->data;

        if (g_atomic_int_get(&claim->is_granted) && g_str_equal(claim->asked, name) &&
            claim->owner.id == owner->id && g_str_equal(claim->owner.maker, owner->maker) &&
            g_str_equal(claim->owner.sandbox, owner->sandbox))
            return croft_mount_copy(&(CroftMountRecord){.volume = claim->home->id,
                                                        .volume_name = claim->home->name,
                                                        .volume_host = claim->home->host});
    }
    return NULL;
}

GVariant *croft_volume_serve_claim(CroftRemoteCall *call, GError **error)
{
    const char *id = croft_vardict_text(call->arguments, "volume");
    g_autoptr(CroftLock) held =
        croft_lock_acquire(call->host->queues, id, CROFT_PRIORITY_NORMAL, error);
    g_autofree CroftVolumeRecord *volume =
        held != NULL ? croft_records_get_volume(call->host, id, error) : NULL;

    if (volume == NULL)
        return NULL;
    if (!croft_records_volume_is_here(call->host, id)) {
        croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                   _("The volume is moving to another host: try again"));
        return NULL;
    }

    CroftOwner owner = {volume->owner};
    g_strlcpy(owner.maker, croft_vardict_text(call->arguments, "maker"), sizeof owner.maker);
    g_strlcpy(owner.sandbox, croft_vardict_text(call->arguments, "sandbox"), sizeof owner.sandbox);

    g_autofree CroftVolumeRecord *reached =
        croft_records_find_volume(call->host, &owner, id, error);
    return reached != NULL &&
                   croft_records_set_volume_host(call->host, id, call->origin, TRUE, error)
               ? g_variant_new("a{sv}", NULL)
               : NULL;
}

static gboolean is_claimed(const char *volume)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    for (GSList *each = all_claims; each != NULL; each = each->next) {
        if (g_str_equal(((Claim *)each->data)->home->id, volume))
            return TRUE;
    }
    return FALSE;
}

static GPtrArray *list_here(CroftHost *host, const char *maker, const char *volume, GError **error)
{
    GPtrArray *users = croft_records_list_volume_users(host, volume, error);

    for (guint i = users != NULL ? users->len : 0; maker[0] != '\0' && i-- > 0;) {
        if (!croft_pairs_have_maker(host, ((CroftMountRecord *)users->pdata[i])->sandbox, maker))
            g_ptr_array_remove_index(users, i);
    }
    return users;
}

GVariant *croft_volume_serve_users(CroftRemoteCall *call, GError **error)
{
    const char *volume = croft_vardict_text(call->arguments, "volume");
    /* Before the mounts, which are recorded before their claims end. */
    gboolean claimed = is_claimed(volume);
    g_autoptr(GPtrArray) users =
        list_here(call->host, croft_vardict_text(call->arguments, "maker"), volume, error);

    return users != NULL ? g_variant_new_parsed("{'claimed': <%b>, 'mounts': %v}", claimed,
                                                croft_mounts_encode(users))
                         : NULL;
}

static GPtrArray *ask_users(CroftHost *host, const char *other, const char *maker,
                            const char *volume, gboolean *claimed, GError **error)
{
    CroftRemoteRequest request = {
        CROFT_VOLUMES_USERS,
        g_variant_new_parsed("{'volume': <%s>, 'maker': <%s>}", volume, maker)};
    g_autoptr(GVariant) answer = croft_remote_call(host, other, &request, error);

    if (answer == NULL)
        return NULL;

    g_autoptr(GVariant) mounts = g_variant_lookup_value(answer, "mounts", NULL);
    g_autoptr(GPtrArray) users = croft_mounts_decode(mounts);
    g_variant_lookup(answer, "claimed", "b", claimed);
    return users->len > 0 || *claimed || maker[0] != '\0' ||
                   croft_records_set_volume_host(host, volume, other, FALSE, error)
               ? g_steal_pointer(&users)
               : NULL;
}

static gboolean is_other_member(CroftHost *host, const char *name)
{
    g_autoptr(CroftClusterHost) member =
        croft_cluster_is_member(host) ? croft_cluster_find_host(host, name, NULL) : NULL;

    return member != NULL && !g_str_equal(name, croft_cluster_get_name(host));
}

GPtrArray *croft_volume_list_users(CroftHost *host, const CroftOwner *viewer, const char *volume,
                                   GError **error)
{
    g_auto(GStrv) others = croft_records_list_volume_hosts(host, volume, error);
    GPtrArray *users = others != NULL ? list_here(host, viewer->maker, volume, error) : NULL;

    for (char **other = others; users != NULL && *other != NULL; other++) {
        gboolean claimed = FALSE;
        GPtrArray *theirs = is_other_member(host, *other)
                                ? ask_users(host, *other, viewer->maker, volume, &claimed, NULL)
                                : NULL;

        if (theirs != NULL)
            g_ptr_array_extend_and_steal(users, theirs);
    }
    return users;
}

gboolean croft_volume_fail_attached(const char *volume, const char *sandbox, GError **error)
{
    return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("Volume \"%s\" is attached to sandbox \"%s\": detach it with \"croft "
                        "volume detach\", or delete that sandbox"),
                      volume, sandbox);
}

/* By etcd's word, since this host may not have heard of a member yet. */
static gboolean check_unused_on(CroftHost *host, const char *other, const CroftVolumeRecord *volume,
                                GError **error)
{
    gboolean claimed = FALSE, is_gone = FALSE;

    if (!croft_host_check_gone(host, other, &is_gone, error) || is_gone)
        return is_gone;

    g_autoptr(GPtrArray) users = ask_users(host, other, "", volume->id, &claimed, NULL);
    if (users == NULL || (users->len == 0 && claimed))
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("Host \"%s\" cannot say yet whether its sandboxes have volume \"%s\": "
                            "try again later"),
                          other, volume->name);
    return users->len == 0 ||
           croft_volume_fail_attached(volume->name,
                                      ((CroftMountRecord *)users->pdata[0])->sandbox_name, error);
}

gboolean croft_volume_check_unused_elsewhere(CroftHost *host, const CroftVolumeRecord *volume,
                                             GError **error)
{
    if (!croft_cluster_is_member(host))
        return TRUE;

    g_auto(GStrv) others = croft_cluster_check_quorum(host, error)
                               ? croft_records_list_volume_hosts(host, volume->id, error)
                               : NULL;
    for (char **other = others; other != NULL && *other != NULL; other++) {
        if (!check_unused_on(host, *other, volume, error))
            return FALSE;
    }
    return others != NULL;
}
