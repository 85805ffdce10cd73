/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/identity.h"

#include <unistd.h>

#include "channel/stream.h"
#include "common/names.h"
#include "common/paths.h"

#define ENTROPY_BYTES 64
#define GUEST_ID_DIGITS 32
#define MAC_LOCAL_UNICAST 0x02

static gboolean make_host_key(CroftIdentity *identity, const char *machine, GError **error)
{
    /* A folder in memory that only root can enter. */
    g_autofree char *path = croft_path(CROFT_RUN_DIR "/channels/%s.key", machine);
    g_autofree char *public_path = g_strconcat(path, ".pub", NULL);
    const char *argv[] = {
        "/usr/bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path, NULL};
    int status;
    /* Our descriptors all close on exec, and with this flag GLib need not fork. */
    gboolean made = g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL,
                                 NULL, NULL, NULL, &status, error) &&
                    g_spawn_check_wait_status(status, error) &&
                    g_file_get_contents(path, &identity->host_key, NULL, error) &&
                    g_file_get_contents(public_path, &identity->host_key_public, NULL, error);

    unlink(path);
    unlink(public_path);
    if (!made)
        g_prefix_error(error, "ssh-keygen: ");
    return made;
}

CroftIdentity *croft_identity_new(const char *machine, GError **error)
{
    g_autoptr(CroftIdentity) identity = g_new0(CroftIdentity, 1);
    guint8 mac[5];

    croft_random_bytes(mac, sizeof mac);
    identity->mac = g_strdup_printf("%02x:%02x:%02x:%02x:%02x:%02x", MAC_LOCAL_UNICAST, mac[0],
                                    mac[1], mac[2], mac[3], mac[4]);
    identity->guest_id = croft_random_hex(GUEST_ID_DIGITS);
    return make_host_key(identity, machine, error) ? g_steal_pointer(&identity) : NULL;
}

void croft_identity_free(CroftIdentity *identity)
{
    g_free(identity->guest_id);
    g_free(identity->host_key);
    g_free(identity->host_key_public);
    g_free(identity->mac);
    g_free(identity);
}

void croft_identity_add(GByteArray *request, const CroftIdentity *identity)
{
    croft_fields_add(request, "machineId", identity->guest_id);
    croft_fields_add(request, "hostKey", identity->host_key);
    croft_fields_add(request, "hostKeyPublic", identity->host_key_public);
    croft_fields_add(request, "mac", identity->mac);
}

void croft_identity_add_entropy(GByteArray *request)
{
    guint8 entropy[ENTROPY_BYTES];

    croft_random_bytes(entropy, sizeof entropy);
    croft_fields_add_bytes(request, "entropy", entropy, sizeof entropy);
}

void croft_identity_add_time(GByteArray *request)
{
    croft_fields_add_number(request, "timeUs", g_get_real_time());
}
