/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/idempotency.h"

#include <glib/gi18n.h>

#include "machine/account/digest.h"
#include "machine/base/operation.h"
#include "machine/cluster/pins.h"
#include "machine/records/records.h"
#include "machine/records/sandboxes.h"

#define AGE_MAX_HOURS ((int)(CROFT_IDEMPOTENCY_AGE_MAX / G_TIME_SPAN_HOUR))

void croft_idempotency_free(CroftIdempotency *idempotency)
{
    g_clear_pointer(&idempotency->lock, croft_lock_release);
    g_free(idempotency->earlier);
    g_clear_error(&idempotency->missing);
    g_free(idempotency->realm);
    g_free(idempotency->key);
    g_free(idempotency->digest);
    g_free(idempotency->sandbox);
    g_free(idempotency->sandbox_name);
    g_free(idempotency);
}

static gboolean check_key(const char *key, GError **error)
{
    gsize length = 0;

    while (g_ascii_isprint(key[length]))
        length++;
    return (length > 0 && length <= CROFT_IDEMPOTENCY_KEY_MAX && key[length] == '\0') ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("An idempotency key is 1 to %d printable ASCII characters, such as a UUID"),
                      CROFT_IDEMPOTENCY_KEY_MAX);
}

/*
 * A realm is a namespace of idempotency keys. An owner's API keys share one, since a redeployed
 * client may retry with another. A caller restricted to a sandbox has its own.
 */
static char *get_realm(const CroftOwner *owner)
{
    gboolean is_guest = owner->sandbox[0] != '\0' && croft_actor_get()->guest[0] != '\0';

    return g_strconcat(owner->sandbox, is_guest ? " guest" : "", NULL);
}

gboolean croft_idempotency_reread(CroftIdempotency *idempotency, GError **error)
{
    g_free(idempotency->earlier);
    return croft_records_find_call(idempotency->host, idempotency->owner, idempotency->realm,
                                   idempotency->key, &idempotency->earlier, error);
}

static gboolean is_same(const CroftIdempotency *idempotency, const char *sandbox)
{
    const char *earlier = idempotency->earlier->sandbox;

    if (!g_str_equal(idempotency->digest, idempotency->earlier->digest))
        return FALSE;
    /* A name may have passed to another sandbox since. */
    if (idempotency->sandbox != NULL)
        return g_strcmp0(earlier, idempotency->sandbox) == 0;
    return g_strcmp0(earlier, sandbox) == 0 ||
           g_strcmp0(idempotency->earlier->sandbox_name, sandbox) == 0;
}

CroftIdempotency *croft_idempotency_open(CroftHost *host, const CroftOwner *owner, const char *key,
                                         const char *sandbox, GVariant *request, GError **error)
{
    g_autoptr(CroftIdempotency) idempotency = g_new0(CroftIdempotency, 1);
    g_autoptr(CroftSandbox) found = NULL;

    *idempotency = (CroftIdempotency){
        host, NULL, owner->id, get_realm(owner), g_strdup(key), croft_digest(request)};
    if (!check_key(key, error))
        return NULL;

    g_autofree char *queue =
        g_strdup_printf("%" G_GINT64_FORMAT "/%s/%s", idempotency->owner, idempotency->realm, key);
    if ((idempotency->lock =
             croft_lock_acquire(host->queues, queue, CROFT_PRIORITY_NORMAL, error)) == NULL)
        return NULL;
    if (sandbox != NULL &&
        (found = croft_sandbox_find(host, owner, sandbox, &idempotency->missing)) != NULL) {
        idempotency->sandbox = g_strdup(found->id);
        idempotency->sandbox_name = g_strdup(found->name);
        idempotency->owner_access = found->owner_access;
    }
    if (!croft_idempotency_reread(idempotency, error))
        return NULL;
    if (idempotency->earlier != NULL)
        idempotency->owner_access |= idempotency->earlier->owner_access;
    if (idempotency->earlier == NULL || is_same(idempotency, sandbox))
        return g_steal_pointer(&idempotency);

    g_autofree char *quoted = croft_quote(key);
    croft_fail(error, CROFT_ERROR_IDEMPOTENCY_CONFLICT,
               _("The idempotency key %s was used for another request in the last %d hours: send "
                 "that one again unchanged, or use a new key"),
               quoted, AGE_MAX_HOURS);
    return NULL;
}

gboolean croft_idempotency_check_found(const CroftIdempotency *idempotency, GError **error)
{
    if (idempotency->earlier != NULL || idempotency->missing == NULL)
        return TRUE;
    g_propagate_error(error, g_error_copy(idempotency->missing));
    return FALSE;
}

CroftIdempotency *croft_idempotency_begin(CroftHost *host, const CroftOwner *owner, const char *key,
                                          const char *sandbox, GVariant *request, GError **error)
{
    g_autoptr(CroftIdempotency) idempotency =
        croft_idempotency_open(host, owner, key, sandbox, request, error);

    return idempotency != NULL && croft_idempotency_check_found(idempotency, error)
               ? g_steal_pointer(&idempotency)
               : NULL;
}

static char *name_pin(CroftHost *host, gint64 owner, const char *realm, const char *key,
                      GError **error)
{
    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner, error);

    return record != NULL ? croft_pin_name(record->name, realm, key) : NULL;
}

char *croft_idempotency_name_pin(const CroftIdempotency *idempotency, GError **error)
{
    return name_pin(idempotency->host, idempotency->owner, idempotency->realm, idempotency->key,
                    error);
}

gboolean croft_idempotency_pin_all(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) calls = croft_records_list_making_calls(host, error);
    g_autoptr(GPtrArray) pins = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; calls != NULL && i < calls->len; i++) {
        const CroftIdempotencyRecord *call = calls->pdata[i];
        char *pin = name_pin(host, call->owner, call->realm, call->key, error);

        if (pin == NULL)
            return FALSE;
        g_ptr_array_add(pins, pin);
    }
    return calls != NULL && croft_pins_add(host, pins, error);
}

typedef struct {
    const CroftIdempotency *idempotency;
    const char *made, *claim, *holder;
} Entry;

static gboolean insert(gpointer data, GError **error)
{
    const Entry *entry = data;
    const CroftIdempotency *call = entry->idempotency;
    gint64 bytes = croft_records_measure_calls(call->host, call->owner, error);
    CroftIdempotencyRecord record = {
        .owner = call->owner,
        .realm = call->realm,
        .key = call->key,
        .digest = call->digest,
        .sandbox = call->sandbox,
        .sandbox_name = call->sandbox_name,
        .owner_access = call->owner_access,
        .made = entry->made,
        .claim = entry->claim,
        .holder = entry->holder,
    };

    if (bytes >= CROFT_IDEMPOTENCY_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("Your idempotency keys of the last %d hours take %d GiB, which is the "
                            "most: wait for some to expire, or send no key"),
                          AGE_MAX_HOURS, (int)(CROFT_IDEMPOTENCY_BYTES_MAX / CROFT_GIB));
    return bytes >= 0 && croft_records_add_call(call->host, &record, error);
}

gboolean croft_idempotency_record(const CroftIdempotency *idempotency, const char *made,
                                  GError **error)
{
    Entry entry = {idempotency, made};

    return idempotency == NULL || insert(&entry, error);
}

gboolean croft_idempotency_record_claim(const CroftIdempotency *idempotency, const char *claim,
                                        const char *holder, GError **error)
{
    Entry entry = {idempotency, NULL, claim, holder};

    return croft_records_transact(idempotency->host, CROFT_COMMIT_DURABLE, insert, &entry, error);
}
