/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/nic.h"

#include <glib/gi18n.h>

#include "channel/stream.h"
#include "common/bus-names.h"
#include "common/network.h"
#include "machine/base/peer.h"

#define CA_BYTES_MAX (256 * 1024)
#define SOCKET_TIMEOUT_MS 1000

char *croft_nic_read_ca(const CroftSettings *settings, GError **error)
{
    g_autofree char *text = NULL;
    gsize length = 0;

    if (settings->guest_ca[0] == '\0')
        return g_strdup("");
    if (!g_file_get_contents(settings->guest_ca, &text, &length, error)) {
        g_prefix_error(error, "GuestCA: ");
        return NULL;
    }
    /* Every guest can read it, so a key in it would be everyone's. */
    if (length <= CA_BYTES_MAX && strlen(text) == length &&
        strstr(text, "-----BEGIN CERTIFICATE-----") != NULL &&
        strstr(text, "PRIVATE KEY-----") == NULL)
        return g_steal_pointer(&text);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("GuestCA: %s must hold PEM certificates and no private key, in at most 256 KiB"),
               settings->guest_ca);
    return NULL;
}

gboolean croft_address_is_valid(CroftHost *host, gint64 address_index)
{
    return address_index >= CROFT_INDEX_FIRST &&
           address_index <= croft_network_last_index(&host->settings);
}

gboolean croft_nic_attach(CroftHost *host, const char *machine, GError **error)
{
    return croft_peer_do(host->networkd, "Adopt", g_variant_new("(s)", machine), error);
}

void croft_nic_detach(CroftHost *host, const char *machine)
{
    g_autoptr(GError) error = NULL;

    /* The tap goes with QEMU, and croft-networkd notices that by itself. */
    if (!croft_peer_do(host->networkd, "Release", g_variant_new("(s)", machine), &error))
        g_debug("Machine %s was not released: %s", machine, error->message);
}

/* A connection of its own, with a short timeout, so that other calls do not queue behind these. */
static CroftPeer *get_quick_peer(GError **error)
{
    static GMutex lock;
    static CroftPeer *peer;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    if (peer == NULL)
        peer = croft_peer_new("croft-networkd", CROFT_NETWORK_BUS_NAME, SOCKET_TIMEOUT_MS, error);
    return peer;
}

int croft_nic_open_socket(const char *machine, guint16 port, char **address)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GUnixFDList) fds = NULL;
    CroftPeer *peer = get_quick_peer(&error);
    g_autoptr(GVariant) reply =
        peer != NULL
            ? croft_peer_call_once(peer, "OpenSocket", g_variant_new("(sq)", machine, port), "(hs)",
                                   -1, &fds, &error)
            : NULL;
    int fd = reply != NULL && fds != NULL ? g_unix_fd_list_get(fds, 0, &error) : -1;

    if (fd >= 0)
        g_variant_get_child(reply, 1, "s", address);
    else if (error != NULL)
        g_debug("A hosted connection to machine %s uses the channel: %s", machine, error->message);
    return fd;
}

void croft_nic_add_settings(GByteArray *request, CroftHost *host, gint64 address_index)
{
    g_autofree char *gateway = croft_network_gateway(&host->settings);

    croft_fields_add(request, "gateway", gateway);
    croft_fields_add(request, "ca", host->guest_ca);
    croft_nic_add_address(request, host, address_index);
}

void croft_nic_add_address(GByteArray *request, CroftHost *host, gint64 address_index)
{
    if (!croft_address_is_valid(host, address_index))
        return;

    g_autofree char *address = croft_network_address(&host->settings, address_index);
    g_autofree char *address6 = croft_network_address6(&host->settings, address_index);

    croft_fields_add(request, "address", address);
    if (address6 != NULL)
        croft_fields_add(request, "address6", address6);
}
