/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/tunnels.h"

#include "channel/stream.h"
#include "common/file.h"
#include "machine/account/history.h"
#include "machine/base/operation.h"
#include "machine/node/guest.h"
#include "machine/node/nic.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/streams.h"

/* A forward opens a tunnel for each connection, and those of one minute make one entry. */
#define REPEATS_WITHIN G_TIME_SPAN_MINUTE
#define REPEATS_REMEMBERED_MAX 4096

static gboolean is_repeat(const char *id, const char *detail)
{
    static GMutex lock;
    static GHashTable *seen;
    static gint64 seen_since;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    gint64 now = g_get_monotonic_time();

    if (seen == NULL)
        seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (now - seen_since > REPEATS_WITHIN || g_hash_table_size(seen) >= REPEATS_REMEMBERED_MAX) {
        g_hash_table_remove_all(seen);
        seen_since = now;
    }
    return !g_hash_table_add(seen, g_strjoin(" ", id, croft_actor_get()->key, detail, NULL));
}

static int open_noted(CroftHost *host, const char *id, const GByteArray *request,
                      const char *detail, GError **error)
{
    int stream = croft_sandbox_open_stream(host, id, request, error);

    if (stream >= 0 && !is_repeat(id, detail))
        croft_history_add(host, id, "tunnel", detail);
    return stream;
}

static GByteArray *make_dial(gint64 port, gboolean localhost)
{
    GByteArray *request = croft_request_new("dial");

    croft_fields_add_number(request, "port", port);
    croft_fields_add_flag(request, "localhost", localhost);
    return request;
}

int croft_tunnel_dial(CroftHost *host, const char *id, gint64 port, GError **error)
{
    g_autoptr(GByteArray) request = make_dial(port, TRUE);
    g_autofree char *detail = g_strdup_printf("to port %" G_GINT64_FORMAT, port);

    return open_noted(host, id, request, detail, error);
}

int croft_tunnel_listen(CroftHost *host, const char *id, gint64 port, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("listen");
    g_autofree char *detail = g_strdup_printf("from port %" G_GINT64_FORMAT, port);

    croft_fields_add_number(request, "port", port);
    return open_noted(host, id, request, detail, error);
}

int croft_tunnel_accept(CroftHost *host, const char *id, gint64 connection, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("accept");

    croft_fields_add_number(request, "connection", connection);
    return croft_sandbox_open_stream(host, id, request, error);
}

int croft_tunnel_ssh(CroftHost *host, const char *id, const char *public_key, gboolean image_user,
                     GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("ssh");

    croft_fields_add(request, "authorizedKey", public_key);
    croft_fields_add_flag(request, "imageUser", image_user);
    return open_noted(host, id, request, "ssh", error);
}

/* With @machine, the dial is deferred, and that is set to the machine which the stream leads to. */
static int dial_hosted(CroftHost *host, const char *id, gint64 port, gboolean localhost,
                       char **machine, GError **error)
{
    g_autoptr(GByteArray) request = make_dial(port, localhost);
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, id, error);

    if (sandbox == NULL || !croft_sandbox_use(sandbox, error))
        return -1;
    croft_fields_add_flag(request, "deferred", machine != NULL);
    if (machine != NULL)
        *machine = g_strdup(sandbox->machine);

    g_autoptr(CroftMachine) running = croft_machines_find(host, sandbox->machine);
    return croft_guest_open_stream(running, request, error);
}

GVariant *croft_port_open(CroftHost *host, const CroftPortAccess *access, GUnixFDList **fds,
                          GError **error)
{
    g_autoptr(GVariant) first = croft_port_check_access(host, access, error);
    g_autofree char *machine = NULL, *address = NULL;
    gboolean localhost = FALSE;

    if (first == NULL)
        return NULL;
    g_variant_lookup(first, "localhost", "b", &localhost);

    /* Only the agent can try the loopback first. */
    croft_autofd int stream = dial_hosted(host, access->subdomain, access->port, localhost,
                                          access->use_nic && !localhost ? &machine : NULL, error);
    if (stream < 0)
        return NULL;

    croft_autofd int socket =
        machine != NULL ? croft_nic_open_socket(machine, access->port, &address) : -1;
    /* Waking can take long enough for a token to be rotated. */
    g_autoptr(GVariant) verdict = croft_port_check_access(host, access, error);
    if (verdict == NULL)
        return NULL;

    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(verdict);
    int both[] = {g_steal_fd(&stream), g_steal_fd(&socket)};
    if (address != NULL) {
        g_variant_dict_insert(&fields, "socket", "h", 1);
        g_variant_dict_insert(&fields, "address", "s", address);
    }
    *fds = g_unix_fd_list_new_from_array(both, address != NULL ? 2 : 1);
    return g_variant_ref_sink(g_variant_dict_end(&fields));
}
