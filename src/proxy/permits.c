/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A token must fail on the very next request after it was rotated. croft-machined sends Revoked
 * before it answers the rotation, so by then the signal waits on our bus socket. GDBus reads its
 * socket in a thread of its own, and cannot say whether that has caught up. So signals come over a
 * second connection, by sd-bus, which whoever passes a permit on reads dry first.
 */
#include "proxy/permits.h"

#include <glib-unix.h>
#include <glib/gi18n.h>
#include <sys/socket.h>
#include <systemd/sd-bus.h>

#define CHECKERS_MAX 4
#define OWNER_CHANGED                                                                              \
    "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',"                       \
    "arg0='" CROFT_MACHINED_NAME "'"

struct CroftPermits {
    CroftMachined *machined;
    GThreadPool *checkers;
    guint watch;

    GMutex lock; /* over the rest, and what changes in each permit */
    sd_bus *bus;
    GHashTable *all;
    guint64 news;
};

/* Counted, since a checker may outlast the connection. */
struct CroftPermit {
    CroftPermits *permits;
    char *id;
    char *sandbox;
    const char *method;
    GVariant *parameters;

    int socket;
    gboolean is_revoked;
    gboolean is_doubtful;
};

static void permit_clear(gpointer data)
{
    CroftPermit *permit = data;

    g_free(permit->id);
    g_free(permit->sandbox);
    g_variant_unref(permit->parameters);
}

static void cut_off(CroftPermit *permit)
{
    g_atomic_int_set(&permit->is_revoked, TRUE);
    if (permit->socket >= 0)
        shutdown(permit->socket, SHUT_RDWR);
}

/* If croft-machined is away the stream goes on, and is checked when it is back. */
static void check(gpointer item, gpointer data)
{
    CroftPermits *permits = data;
    CroftPermit *permit = item;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) verdict = croft_machined_call(permits->machined, permit->method,
                                                      permit->parameters, -1, NULL, &error);
    const char *id = "";

    if (verdict != NULL)
        g_variant_lookup(verdict, "id", "&s", &id);
    if (verdict != NULL
            ? !g_str_equal(id, permit->id)
            : error->code == CROFT_ERROR_UNAUTHORIZED || error->code == CROFT_ERROR_FORBIDDEN ||
                  error->code == CROFT_ERROR_NOT_FOUND) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&permits->lock);

        cut_off(permit);
    }
    g_atomic_rc_box_release_full(permit, permit_clear);
}

static void ask_again(CroftPermit *permit)
{
    if (permit->socket >= 0)
        g_thread_pool_push(permit->permits->checkers, g_atomic_rc_box_acquire(permit), NULL);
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
    CroftPermits *permits = data;
    const char *member = sd_bus_message_get_member(message);
    const char *suspended = "", *name, *old_owner, *new_owner = "";
    g_autoptr(GHashTable) revoked = NULL;
    gboolean owner_changed = g_str_equal(member, "NameOwnerChanged");
    GHashTableIter iter;
    CroftPermit *permit;

    /* Anyone can address a signal to us. The bus checks the sender only of broadcasts. */
    if (sd_bus_message_get_destination(message) != NULL)
        return 0;
    if (owner_changed)
        (void)sd_bus_message_read(message, "sss", &name, &old_owner, &new_owner);
    else if (g_str_equal(member, "Suspended"))
        (void)sd_bus_message_read(message, "s", &suspended);
    else
        revoked = read_ids(message);

    permits->news++;
    g_hash_table_iter_init(&iter, permits->all);
    while (g_hash_table_iter_next(&iter, (gpointer *)&permit, NULL)) {
        permit->is_doubtful |= owner_changed || g_strcmp0(permit->sandbox, suspended) == 0;
        if (revoked != NULL && g_hash_table_contains(revoked, permit->id))
            cut_off(permit);
        if (new_owner[0] != '\0')
            ask_again(permit);
    }
    return 0;
}

/* With the lock held. FALSE if the bus is lost. */
static gboolean catch_up(CroftPermits *permits)
{
    int result;

    do
        result = sd_bus_process(permits->bus, NULL);
    while (result > 0);
    return result == 0;
}

static gboolean on_readable(int fd, GIOCondition condition, gpointer data)
{
    CroftPermits *permits = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&permits->lock);

    if (catch_up(permits))
        return G_SOURCE_CONTINUE;
    /* Deaf to revocations, we must carry nothing. The next request starts us again. */
    g_message("The bus has gone");
    (void)raise(SIGTERM);
    permits->watch = 0;
    return G_SOURCE_REMOVE;
}

static int subscribe(CroftPermits *permits)
{
    static const char *const members[] = {"Revoked", "Suspended"};
    int result = sd_bus_open_system(&permits->bus);

    for (gsize i = 0; result >= 0 && i < G_N_ELEMENTS(members); i++)
        result = sd_bus_match_signal(permits->bus, NULL, CROFT_MACHINED_NAME, CROFT_MACHINED_PATH,
                                     CROFT_MACHINED_MANAGER, members[i], on_signal, permits);
    return result < 0 ? result
                      : sd_bus_add_match(permits->bus, NULL, OWNER_CHANGED, on_signal, permits);
}

CroftPermits *croft_permits_new(CroftMachined *machined, GError **error)
{
    CroftPermits *permits = g_new0(CroftPermits, 1);

    g_mutex_init(&permits->lock);
    permits->machined = machined;
    permits->all = g_hash_table_new(NULL, NULL);
    permits->checkers = g_thread_pool_new(check, permits, CHECKERS_MAX, FALSE, NULL);

    int result = subscribe(permits);
    if (result < 0) {
        croft_permits_free(permits);
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("Cannot listen to the bus: %s"),
                   g_strerror(-result));
        return NULL;
    }
    catch_up(permits);
    permits->watch = g_unix_fd_add(sd_bus_get_fd(permits->bus), G_IO_IN, on_readable, permits);
    return permits;
}

void croft_permits_free(CroftPermits *permits)
{
    g_clear_handle_id(&permits->watch, g_source_remove);
    g_thread_pool_free(permits->checkers, FALSE, TRUE);
    sd_bus_close_unref(permits->bus);
    g_hash_table_unref(permits->all);
    g_mutex_clear(&permits->lock);
    g_free(permits);
}

guint64 croft_permits_mark(CroftPermits *permits)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&permits->lock);

    catch_up(permits);
    return permits->news;
}

CroftPermit *croft_permit_new(CroftPermits *permits, guint64 mark, GVariant *verdict,
                              const char *method, GVariant *parameters, int socket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&permits->lock);
    CroftPermit *permit = g_atomic_rc_box_new0(CroftPermit);

    if (!g_variant_lookup(verdict, "id", "s", &permit->id))
        permit->id = g_strdup("");
    g_variant_lookup(verdict, "sandbox", "s", &permit->sandbox);
    permit->permits = permits;
    permit->method = method;
    permit->parameters = g_variant_ref_sink(parameters);
    permit->socket = socket;
    permit->is_doubtful = mark != permits->news;
    g_hash_table_add(permits->all, permit);
    if (permit->is_doubtful)
        ask_again(permit);
    return permit;
}

void croft_permit_free(CroftPermit *permit)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&permit->permits->lock);

    permit->socket = -1;
    g_hash_table_remove(permit->permits->all, permit);
    g_atomic_rc_box_release_full(permit, permit_clear);
}

gboolean croft_permit_is_revoked(CroftPermit *permit)
{
    return g_atomic_int_get(&permit->is_revoked);
}

gboolean croft_permit_pass(CroftPermit *permit, int socket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&permit->permits->lock);

    permit->socket = -1;
    if ((socket >= 0 && !catch_up(permit->permits)) || permit->is_revoked || permit->is_doubtful)
        return FALSE;
    permit->socket = socket;
    return TRUE;
}
