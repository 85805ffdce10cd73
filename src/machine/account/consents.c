/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/consents.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/cluster/cluster.h"

#define CODE_DIGITS 64

typedef struct {
    char *hash; /* so that timing a comparison reveals no code */
    GVariant *consent;
    gboolean spent;
    char *key_id;
} Code;

static GMutex lock;
static GSList *codes;

static char *hash_of(const char *code)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, code, -1);
}

static Code *find(const char *code)
{
    g_autofree char *hash = hash_of(code);

    for (GSList *each = codes; each != NULL; each = each->next) {
        if (g_str_equal(((Code *)each->data)->hash, hash))
            return each->data;
    }
    return NULL;
}

static gboolean on_expiry(gpointer data)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    Code *code = data;

    codes = g_slist_remove(codes, code);
    g_variant_unref(code->consent);
    g_free(code->hash);
    g_free(code->key_id);
    g_free(code);
    return G_SOURCE_REMOVE;
}

static const char *owner_of(GVariant *consent)
{
    const char *owner = "";

    g_variant_lookup(consent, "owner", "&s", &owner);
    return owner;
}

char *croft_consent_add(CroftHost *host, GVariant *consent, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    int count = 0;

    for (GSList *each = codes; each != NULL; each = each->next)
        count += g_str_equal(owner_of(((Code *)each->data)->consent), owner_of(consent));
    if (count >= CROFT_CONSENTS_OF_OWNER_MAX || g_slist_length(codes) >= CROFT_CONSENTS_MAX) {
        croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                   _("You have allowed %d programs in %d seconds: wait, and try again"), count,
                   CROFT_OAUTH_CODE_SECONDS);
        return NULL;
    }

    g_autofree char *digits = croft_random_hex(CODE_DIGITS);
    char *text = croft_cluster_is_member(host)
                     ? g_strconcat(digits, ".", croft_cluster_get_name(host), NULL)
                     : g_strdup(digits);
    Code *code = g_new(Code, 1);
    *code = (Code){hash_of(text), g_variant_ref(consent)};
    codes = g_slist_prepend(codes, code);
    g_timeout_add_seconds(CROFT_OAUTH_CODE_SECONDS, on_expiry, code);
    return text;
}

const char *croft_consent_get_host(const char *code)
{
    const char *dot = strchr(code, '.');

    return dot != NULL ? dot + 1 : NULL;
}

GVariant *croft_consent_use(const char *code, gboolean spends, const char *key_id, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    Code *found = find(code);

    if (found == NULL) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("The code is not known, or has expired"));
        return NULL;
    }

    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_variant_builder_add(&fields, "{sv}", "consent", found->consent);
    croft_vardict_add_flag(&fields, "spent", found->spent);
    croft_vardict_add_text(&fields, "key", found->key_id);
    found->spent |= spends;
    if (found->key_id == NULL)
        found->key_id = g_strdup(key_id);
    return g_variant_builder_end(&fields);
}
