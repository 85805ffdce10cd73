/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A token must fail on the very next request after it was rotated. croft-machined emits Revoked
 * before it replies to the rotation, so by then the signal is queued on our bus socket. GDBus reads
 * its socket in a thread of its own, and cannot say whether that has caught up. So signals come
 * over a second connection, by sd-bus, which is drained before an authorization is reused.
 */
#include "proxy/access/authorization.h"

#include <glib-unix.h>
#include <glib/gi18n.h>
#include <sys/socket.h>
#include <systemd/sd-bus.h>

#define CHECKERS_MAX 4
/* For those of other hosts, whose signals can be lost. */
#define REMOTE_RECHECK_SECONDS 30
#define OWNER_CHANGED                                                                              \
    "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',"                       \
    "arg0='" CROFT_MACHINED_NAME "'"

struct CroftAuthorizations {
    CroftAuthorizer *authorizer;
    GThreadPool *checkers;
    guint watch;

    GMutex lock; /* guards the rest, and the mutable fields of each authorization */
    sd_bus *bus;
    GHashTable *all;
    guint64 generation;
    guint timer; /* while there are remote authorizations */
};

/* Reference-counted, since a recheck may outlast the connection. */
struct CroftAuthorization {
    CroftAuthorizations *authorizations;
    char *id;
    char *sandbox;
    const char *method;
    GVariant *parameters;
    gboolean is_remote;

    int socket;
    gboolean is_revoked;
    gboolean needs_recheck;
};

static void authorization_clear(gpointer data)
{
    CroftAuthorization *authorization = data;

    g_free(authorization->id);
    g_free(authorization->sandbox);
    g_variant_unref(authorization->parameters);
}

static void revoke_and_shut_down(CroftAuthorization *authorization)
{
    g_atomic_int_set(&authorization->is_revoked, TRUE);
    if (authorization->socket >= 0)
        shutdown(authorization->socket, SHUT_RDWR);
}

/* While croft-machined is down the stream goes on. It is checked when the service is back. */
static void check(gpointer item, gpointer data)
{
    CroftAuthorizations *authorizations = data;
    CroftAuthorization *authorization = item;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) decision =
        croft_authorizer_call(authorizations->authorizer, authorization->method,
                              authorization->parameters, -1, NULL, &error);
    const char *id = "";

    if (decision != NULL)
        g_variant_lookup(decision, "id", "&s", &id);
    if (decision != NULL
            ? !g_str_equal(id, authorization->id)
            : error->code == CROFT_ERROR_UNAUTHORIZED || error->code == CROFT_ERROR_FORBIDDEN ||
                  error->code == CROFT_ERROR_NOT_FOUND) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authorizations->lock);

        revoke_and_shut_down(authorization);
    }
    g_atomic_rc_box_release_full(authorization, authorization_clear);
}

static void recheck_later(CroftAuthorization *authorization)
{
    if (authorization->socket >= 0)
        g_thread_pool_push(authorization->authorizations->checkers,
                           g_atomic_rc_box_acquire(authorization), NULL);
}

static gboolean recheck_remote(gpointer data)
{
    CroftAuthorizations *authorizations = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authorizations->lock);
    gboolean is_behind = g_thread_pool_unprocessed(authorizations->checkers) > 0, has_any = FALSE;
    CroftAuthorization *authorization;
    GHashTableIter iter;

    g_hash_table_iter_init(&iter, authorizations->all);
    while (g_hash_table_iter_next(&iter, (gpointer *)&authorization, NULL)) {
        has_any |= authorization->is_remote;
        if (authorization->is_remote && !is_behind)
            recheck_later(authorization);
    }
    if (!has_any)
        authorizations->timer = 0;
    return has_any;
}

static GHashTable *read_ids(sd_bus_message *message)
{
    GHashTable *ids = g_hash_table_new(g_str_hash, g_str_equal);
    const char *id;

    if (sd_bus_message_enter_container(message, SD_BUS_TYPE_ARRAY, "s") > 0) {
        while (sd_bus_message_read(message, "s", &id) > 0)
            g_hash_table_add(ids, (char *)id);
    }
    return ids;
}

static int on_signal(sd_bus_message *message, void *data, sd_bus_error *unused)
{
    CroftAuthorizations *authorizations = data;
    const char *member = sd_bus_message_get_member(message);
    const char *suspended = "", *name, *old_owner, *new_owner = "";
    g_autoptr(GHashTable) revoked = NULL;
    gboolean owner_changed = g_str_equal(member, "NameOwnerChanged");
    GHashTableIter iter;
    CroftAuthorization *authorization;

    /* Anyone can address a signal to us. The bus checks the sender only of broadcasts. */
    if (sd_bus_message_get_destination(message) != NULL)
        return 0;
    if (owner_changed)
        (void)sd_bus_message_read(message, "sss", &name, &old_owner, &new_owner);
    else if (g_str_equal(member, "Suspended"))
        (void)sd_bus_message_read(message, "s", &suspended);
    else
        revoked = read_ids(message);

    authorizations->generation++;
    g_hash_table_iter_init(&iter, authorizations->all);
    while (g_hash_table_iter_next(&iter, (gpointer *)&authorization, NULL)) {
        authorization->needs_recheck |=
            owner_changed || g_strcmp0(authorization->sandbox, suspended) == 0;
        if (revoked != NULL && g_hash_table_contains(revoked, authorization->id))
            revoke_and_shut_down(authorization);
        if (new_owner[0] != '\0')
            recheck_later(authorization);
    }
    return 0;
}

/* With the lock held. FALSE if the bus is lost. */
static gboolean process_signals(CroftAuthorizations *authorizations)
{
    int result;

    do
        result = sd_bus_process(authorizations->bus, NULL);
    while (result > 0);
    return result == 0;
}

static gboolean on_readable(int fd, GIOCondition condition, gpointer data)
{
    CroftAuthorizations *authorizations = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authorizations->lock);

    if (process_signals(authorizations))
        return G_SOURCE_CONTINUE;
    /* Without revocations we must not serve. The next request starts the service again. */
    g_message("The bus has gone");
    (void)raise(SIGTERM);
    authorizations->watch = 0;
    return G_SOURCE_REMOVE;
}

static int subscribe(CroftAuthorizations *authorizations)
{
    static const char *const members[] = {"Revoked", "Suspended"};
    int result = sd_bus_open_system(&authorizations->bus);

    for (gsize i = 0; result >= 0 && i < G_N_ELEMENTS(members); i++)
        result =
            sd_bus_match_signal(authorizations->bus, NULL, CROFT_MACHINED_NAME, CROFT_MANAGER_PATH,
                                CROFT_MACHINED_MANAGER, members[i], on_signal, authorizations);
    return result < 0 ? result
                      : sd_bus_add_match(authorizations->bus, NULL, OWNER_CHANGED, on_signal,
                                         authorizations);
}

CroftAuthorizations *croft_authorizations_new(CroftAuthorizer *authorizer, GError **error)
{
    CroftAuthorizations *authorizations = g_new0(CroftAuthorizations, 1);

    g_mutex_init(&authorizations->lock);
    authorizations->authorizer = authorizer;
    authorizations->all = g_hash_table_new(NULL, NULL);
    authorizations->checkers = g_thread_pool_new(check, authorizations, CHECKERS_MAX, FALSE, NULL);

    int result = subscribe(authorizations);
    if (result < 0) {
        croft_authorizations_free(authorizations);
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("Cannot listen to the bus: %s"),
                   g_strerror(-result));
        return NULL;
    }
    process_signals(authorizations);
    authorizations->watch =
        g_unix_fd_add(sd_bus_get_fd(authorizations->bus), G_IO_IN, on_readable, authorizations);
    return authorizations;
}

void croft_authorizations_free(CroftAuthorizations *authorizations)
{
    g_clear_handle_id(&authorizations->watch, g_source_remove);
    g_clear_handle_id(&authorizations->timer, g_source_remove);
    g_thread_pool_free(authorizations->checkers, FALSE, TRUE);
    sd_bus_close_unref(authorizations->bus);
    g_hash_table_unref(authorizations->all);
    g_mutex_clear(&authorizations->lock);
    g_free(authorizations);
}

guint64 croft_authorizations_generation(CroftAuthorizations *authorizations)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authorizations->lock);

    process_signals(authorizations);
    return authorizations->generation;
}

CroftAuthorization *croft_authorization_new(CroftAuthorizations *authorizations, guint64 generation,
                                            GVariant *decision, const char *method,
                                            GVariant *parameters, int socket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authorizations->lock);
    CroftAuthorization *authorization = g_atomic_rc_box_new0(CroftAuthorization);

    if (!g_variant_lookup(decision, "id", "s", &authorization->id))
        authorization->id = g_strdup("");
    g_variant_lookup(decision, "sandbox", "s", &authorization->sandbox);
    g_variant_lookup(decision, "remote", "b", &authorization->is_remote);
    if (authorization->is_remote && authorizations->timer == 0)
        authorizations->timer =
            g_timeout_add_seconds(REMOTE_RECHECK_SECONDS, recheck_remote, authorizations);
    authorization->authorizations = authorizations;
    authorization->method = method;
    authorization->parameters = g_variant_ref_sink(parameters);
    authorization->socket = socket;
    authorization->needs_recheck = generation != authorizations->generation;
    g_hash_table_add(authorizations->all, authorization);
    if (authorization->needs_recheck)
        recheck_later(authorization);
    return authorization;
}

void croft_authorization_free(CroftAuthorization *authorization)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authorization->authorizations->lock);

    authorization->socket = -1;
    g_hash_table_remove(authorization->authorizations->all, authorization);
    g_atomic_rc_box_release_full(authorization, authorization_clear);
}

gboolean croft_authorization_is_revoked(CroftAuthorization *authorization)
{
    return g_atomic_int_get(&authorization->is_revoked);
}

gboolean croft_authorization_transfer(CroftAuthorization *authorization, int socket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authorization->authorizations->lock);

    authorization->socket = -1;
    if ((socket >= 0 && !process_signals(authorization->authorizations)) ||
        authorization->is_revoked || authorization->needs_recheck)
        return FALSE;
    authorization->socket = socket;
    return TRUE;
}
