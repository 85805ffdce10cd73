/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/oauth/codes.h"

#include <glib/gi18n.h>

#include "common/names.h"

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

char *croft_oauth_code_issue(GVariant *consent, GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(consent);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    int count = 0;

    for (GSList *each = codes; each != NULL; each = each->next)
        count += g_str_equal(owner_of(((Code *)each->data)->consent), owner_of(held));
    if (count >= CROFT_OAUTH_OWNER_CODES_MAX) {
        croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                   _("You have allowed %d programs in %d seconds: wait, and try again"), count,
                   CROFT_OAUTH_CODE_SECONDS);
        return NULL;
    }

    char *text = croft_random_hex(CODE_DIGITS);
    Code *code = g_new(Code, 1);
    *code = (Code){hash_of(text), g_steal_pointer(&held)};
    codes = g_slist_prepend(codes, code);
    g_timeout_add_seconds(CROFT_OAUTH_CODE_SECONDS, on_expiry, code);
    return text;
}

GVariant *croft_oauth_code_find(const char *code)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const Code *found = find(code);

    return found != NULL ? g_variant_ref(found->consent) : NULL;
}

gboolean croft_oauth_code_spend(const char *code, char **key_id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    Code *found = find(code);

    *key_id = found != NULL ? g_steal_pointer(&found->key_id) : NULL;
    if (found == NULL || found->spent)
        return FALSE;
    found->spent = TRUE;
    return TRUE;
}

void croft_oauth_code_note_key(const char *code, const char *key_id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    Code *found = find(code);

    if (found != NULL)
        found->key_id = g_strdup(key_id);
}
