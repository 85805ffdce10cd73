/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/signature.h"

#include <fcntl.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <unistd.h>

#include "common/file.h"
#include "common/names.h"
#include "job/sparse.h"
#include "snapshot/item.h"
#include "snapshot/memory.h"

#define KEY_BYTES 32
#define CONTEXT "croft memory 1"
#define END_OF_FILE (-1)
#define OWN_KEY "signing.key"
#define CLUSTER_KEY "cluster.key"

static GMutex key_lock;

static gboolean load_key(CroftStore *store, const char *name, guint8 *key, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&key_lock);
    g_autofree char *path = g_build_filename(croft_store_directory(store), name, NULL);

    if (access(path, F_OK) == 0) {
        croft_autofd int fd = croft_file_open(path, O_RDONLY, 0, error);

        return fd >= 0 && (read(fd, key, KEY_BYTES) == KEY_BYTES ||
                           croft_fail(error, CROFT_ERROR_INTERNAL,
                                      "%s is cut short: restore it, or remove it", path));
    }

    croft_autofd int scratch = croft_store_scratch(store, error);
    croft_random_bytes(key, KEY_BYTES);
    return scratch >= 0 && croft_fd_write_at(scratch, key, KEY_BYTES, 0, error) &&
           croft_scratch_install(scratch, path, 0400, error);
}

static void add_number(struct hmac_sha256_ctx *mac, gint64 number)
{
    guint64 bytes = GUINT64_TO_BE(number);

    hmac_sha256_update(mac, sizeof bytes, (const guint8 *)&bytes);
}

static void add_text(struct hmac_sha256_ctx *mac, const char *text)
{
    hmac_sha256_update(mac, strlen(text) + 1, (const guint8 *)text);
}

static void add_map(struct hmac_sha256_ctx *mac, GVariant *map)
{
    GVariantIter iter;
    const char *key, *value;

    add_number(mac, (gint64)g_variant_iter_init(&iter, map));
    while (g_variant_iter_next(&iter, "{&s&s}", &key, &value)) {
        add_text(mac, key);
        add_text(mac, value);
    }
}

static gboolean add_extent(gint64 offset, const guint8 *bytes, gsize length, gpointer mac,
                           GError **error)
{
    add_number(mac, offset);
    add_number(mac, (gint64)length);
    hmac_sha256_update(mac, length, bytes);
    return TRUE;
}

static gboolean add_file(struct hmac_sha256_ctx *mac, const CroftItem *memory, const char *name,
                         GError **error)
{
    g_autofree char *path = croft_item_path(memory, name);
    croft_autofd int fd = croft_file_open(path, O_RDONLY, 0, error);

    if (fd < 0)
        return FALSE;

    gint64 size = lseek(fd, 0, SEEK_END);
    add_text(mac, name);
    add_number(mac, size);
    if (!croft_sparse_foreach(fd, size, add_extent, mac, error))
        return FALSE;
    add_number(mac, END_OF_FILE);
    return TRUE;
}

static char *sign(const CroftItem *memory, GVariant *notes, const char *key_name, GError **error)
{
    g_auto(GStrv) names = croft_memory_list(memory, error);
    guint8 key[KEY_BYTES], digest[SHA256_DIGEST_SIZE];
    struct hmac_sha256_ctx mac;

    if (names == NULL || !load_key(memory->store, key_name, key, error))
        return NULL;
    hmac_sha256_set_key(&mac, sizeof key, key);
    add_text(&mac, CONTEXT);
    add_map(&mac, notes);
    add_map(&mac, memory->properties);
    for (guint i = 0; names[i] != NULL; i++) {
        if (!add_file(&mac, memory, names[i], error))
            return NULL;
    }
    hmac_sha256_digest(&mac, sizeof digest, digest);

    GString *text = g_string_new(NULL);
    for (gsize i = 0; i < sizeof digest; i++)
        g_string_append_printf(text, "%02x", digest[i]);
    return g_string_free(text, FALSE);
}

static gboolean has_cluster_key(CroftStore *store)
{
    g_autofree char *path = g_build_filename(croft_store_directory(store), CLUSTER_KEY, NULL);

    return access(path, F_OK) == 0;
}

char *croft_signature_make(const CroftItem *memory, GVariant *notes, GError **error)
{
    return sign(memory, notes, has_cluster_key(memory->store) ? CLUSTER_KEY : OWN_KEY, error);
}

static gboolean compare(const CroftItem *memory, GVariant *notes, const char *key_name,
                        const char *claimed, gboolean *is_good, GError **error)
{
    g_autofree char *ours = sign(memory, notes, key_name, error);

    *is_good = ours != NULL && claimed != NULL && strlen(claimed) == strlen(ours) &&
               memeql_sec(ours, claimed, strlen(ours));
    return ours != NULL;
}

gboolean croft_signature_verify(const CroftItem *memory, GVariant *notes, const char *claimed,
                                gboolean *is_good, GError **error)
{
    *is_good = FALSE;
    return (!has_cluster_key(memory->store) ||
            compare(memory, notes, CLUSTER_KEY, claimed, is_good, error)) &&
           (*is_good || compare(memory, notes, OWN_KEY, claimed, is_good, error));
}

gboolean croft_signature_set_cluster_key(CroftStore *store, const char *secret, GError **error)
{
    g_autofree char *path = g_build_filename(croft_store_directory(store), CLUSTER_KEY, NULL);
    croft_autofd int scratch = croft_store_scratch(store, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&key_lock);
    struct hmac_sha256_ctx mac;
    guint8 key[KEY_BYTES];

    hmac_sha256_set_key(&mac, strlen(secret), (const guint8 *)secret);
    add_text(&mac, CONTEXT);
    hmac_sha256_digest(&mac, sizeof key, key);
    return scratch >= 0 && croft_fd_write_at(scratch, key, KEY_BYTES, 0, error) &&
           croft_scratch_install(scratch, path, 0400, error);
}
