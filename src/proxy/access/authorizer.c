/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/access/authorizer.h"

#include <gio/gunixfdlist.h>
#include <glib/gi18n.h>

#include "common/activation.h"
#include "proxy/access/semaphores.h"

#define CACHED_OWNERS_MAX 65536

struct CroftAuthorizer {
    GDBusConnection *bus;
    GCancellable *cancellable;
    CroftSemaphores *by_subject;
    CroftSemaphores *by_owner;
    CroftSemaphores *all;
    GHashTable *owners; /* by subject; a sandbox's owner never changes */
    GMutex owners_lock;
};

CroftAuthorizer *croft_authorizer_new(GDBusConnection *bus)
{
    GTimeSpan timeout = CROFT_AUTHORIZER_CALL_SECONDS * G_TIME_SPAN_SECOND;
    CroftAuthorizer authorizer = {
        g_object_ref(bus),
        g_cancellable_new(),
        croft_semaphores_new(CROFT_AUTHORIZER_SUBJECT_CALLS_MAX, CROFT_AUTHORIZER_WAITING_MAX,
                             timeout),
        croft_semaphores_new(CROFT_AUTHORIZER_OWNER_CALLS_MAX, CROFT_AUTHORIZER_WAITING_MAX,
                             timeout),
        croft_semaphores_new(CROFT_AUTHORIZER_CALLS_MAX, CROFT_AUTHORIZER_WAITING_MAX, timeout),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    CroftAuthorizer *made = g_memdup2(&authorizer, sizeof authorizer);

    g_mutex_init(&made->owners_lock);
    return made;
}

void croft_authorizer_free(CroftAuthorizer *authorizer)
{
    g_object_unref(authorizer->bus);
    g_object_unref(authorizer->cancellable);
    croft_semaphores_free(authorizer->by_subject);
    croft_semaphores_free(authorizer->by_owner);
    croft_semaphores_free(authorizer->all);
    g_hash_table_unref(authorizer->owners);
    g_mutex_clear(&authorizer->owners_lock);
    g_free(authorizer);
}

void croft_authorizer_cancel(CroftAuthorizer *authorizer)
{
    g_cancellable_cancel(authorizer->cancellable);
}

static int get_fd(GUnixFDList *fds, gint32 handle)
{
    return handle >= 0 && handle < g_unix_fd_list_get_length(fds)
               ? g_unix_fd_list_get(fds, handle, NULL)
               : -1;
}

static gboolean take_fds(GVariant *reply, GUnixFDList *fds, CroftAuthorizerFds *taken,
                         GError **error)
{
    g_autoptr(GVariant) fields = NULL;
    gint32 stream, nic = -1;

    g_variant_get(reply, "(h@a{sv})", &stream, &fields);
    g_variant_lookup(fields, "socket", "h", &nic);
    if (fds == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, _("croft-machined sent no stream"));
    taken->stream = get_fd(fds, stream);
    taken->nic = taken->stream >= 0 ? get_fd(fds, nic) : -1;
    return taken->stream >= 0 || croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                                            _("There is no descriptor left for a stream"));
}

static GVariant *call(CroftAuthorizer *authorizer, const char *method, GVariant *parameters,
                      CroftAuthorizerFds *taken, GError **error)
{
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(GVariant) reply = NULL;
    g_autoptr(GError) cause = NULL;
    int attempts = 2;

    /* Nothing has reached the guest yet, so a call that a restart cut off can be made again. */
    do {
        g_clear_error(&cause);
        reply = croft_activating_call(
            authorizer->bus,
            &(CroftActivatingCall){
                CROFT_MACHINED_NAME, CROFT_MANAGER_PATH, CROFT_MACHINED_MANAGER, method, parameters,
                G_VARIANT_TYPE(taken != NULL ? "(ha{sv})" : "(a{sv})"),
                CROFT_AUTHORIZER_CALL_SECONDS * 1000, NULL, &fds, authorizer->cancellable},
            &cause);
    } while (g_error_matches(cause, G_DBUS_ERROR, G_DBUS_ERROR_NO_REPLY) && --attempts > 0);

    if (reply == NULL) {
        /* Only an error from croft-machined itself may count as a refusal. */
        CroftError code = cause->domain == CROFT_ERROR ? cause->code : CROFT_ERROR_UNAVAILABLE;

        croft_error_normalize(cause);
        croft_fail(error, code, "%s", cause->message);
        return NULL;
    }
    if (taken != NULL && !take_fds(reply, fds, taken, error))
        return NULL;
    return g_variant_get_child_value(reply, taken != NULL);
}

char *croft_authorizer_cached_owner(CroftAuthorizer *authorizer, const char *subject)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authorizer->owners_lock);

    return g_strdup(g_hash_table_lookup(authorizer->owners, subject));
}

static void cache_owner(CroftAuthorizer *authorizer, const char *subject, GVariant *decision)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authorizer->owners_lock);
    char *owner;

    if (!g_variant_lookup(decision, "owner", "s", &owner))
        return;
    if (g_hash_table_size(authorizer->owners) >= CACHED_OWNERS_MAX)
        g_hash_table_remove_all(authorizer->owners);
    g_hash_table_insert(authorizer->owners, g_strdup(subject), owner);
}

GVariant *croft_authorizer_call(CroftAuthorizer *authorizer, const char *method,
                                GVariant *parameters, int socket, CroftAuthorizerFds *fds,
                                GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(parameters);
    g_autofree char *subject = NULL;
    GVariant *reply = NULL;
    gsize acquired = 0;

    g_variant_get_child(held, 0, "s", &subject);

    g_autofree char *owner = croft_authorizer_cached_owner(authorizer, subject);
    CroftSemaphores *limits[] = {authorizer->by_subject, authorizer->by_owner, authorizer->all};
    const char *names[] = {subject, owner != NULL ? owner : subject, ""};

    while (acquired < G_N_ELEMENTS(limits) &&
           croft_semaphores_acquire(limits[acquired], names[acquired], socket, error))
        acquired++;
    if (acquired == G_N_ELEMENTS(limits))
        reply = call(authorizer, method, held, fds, error);
    if (reply != NULL)
        cache_owner(authorizer, subject, reply);
    for (gsize i = 0; i < acquired; i++)
        croft_semaphores_release(limits[i], names[i]);
    return reply;
}
