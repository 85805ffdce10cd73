/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/machined.h"

#include <gio/gunixfdlist.h>
#include <glib/gi18n.h>

#include "common/activation.h"
#include "proxy/turns.h"

#define OWNERS_REMEMBERED_MAX 65536

struct CroftMachined {
    GDBusConnection *bus;
    GCancellable *cancellable;
    CroftTurns *by_subject;
    CroftTurns *by_owner;
    CroftTurns *all;
    GHashTable *owners; /* by subject; a sandbox never changes hands */
    GMutex owners_lock;
};

CroftMachined *croft_machined_new(GDBusConnection *bus)
{
    GTimeSpan patience = CROFT_MACHINED_CALL_SECONDS * G_TIME_SPAN_SECOND;
    CroftMachined machined = {
        g_object_ref(bus),
        g_cancellable_new(),
        croft_turns_new(CROFT_MACHINED_SUBJECT_CALLS_MAX, CROFT_MACHINED_WAITING_MAX, patience),
        croft_turns_new(CROFT_MACHINED_OWNER_CALLS_MAX, CROFT_MACHINED_WAITING_MAX, patience),
        croft_turns_new(CROFT_MACHINED_CALLS_MAX, CROFT_MACHINED_WAITING_MAX, patience),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    CroftMachined *made = g_memdup2(&machined, sizeof machined);

    g_mutex_init(&made->owners_lock);
    return made;
}

void croft_machined_free(CroftMachined *machined)
{
    g_object_unref(machined->bus);
    g_object_unref(machined->cancellable);
    croft_turns_free(machined->by_subject);
    croft_turns_free(machined->by_owner);
    croft_turns_free(machined->all);
    g_hash_table_unref(machined->owners);
    g_mutex_clear(&machined->owners_lock);
    g_free(machined);
}

void croft_machined_cancel(CroftMachined *machined)
{
    g_cancellable_cancel(machined->cancellable);
}

static int get_fd(GUnixFDList *fds, gint32 handle)
{
    return handle >= 0 && handle < g_unix_fd_list_get_length(fds)
               ? g_unix_fd_list_get(fds, handle, NULL)
               : -1;
}

static gboolean take_fds(GVariant *reply, GUnixFDList *fds, CroftMachinedFds *taken, GError **error)
{
    g_autoptr(GVariant) fields = NULL;
    gint32 stream, card = -1;

    g_variant_get(reply, "(h@a{sv})", &stream, &fields);
    g_variant_lookup(fields, "socket", "h", &card);
    if (fds == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, _("croft-machined sent no stream"));
    taken->stream = get_fd(fds, stream);
    taken->card = taken->stream >= 0 ? get_fd(fds, card) : -1;
    return taken->stream >= 0 || croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                                            _("There is no descriptor left for a stream"));
}

static GVariant *call(CroftMachined *machined, const char *method, GVariant *parameters,
                      CroftMachinedFds *taken, GError **error)
{
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(GVariant) reply = NULL;
    g_autoptr(GError) cause = NULL;
    int attempts = 2;

    /* Nothing has reached the guest yet, so a call that a restart cut off can be made again. */
    do {
        g_clear_error(&cause);
        reply = croft_activating_call(
            machined->bus,
            &(CroftActivatingCall){
                CROFT_MACHINED_NAME, CROFT_MACHINED_PATH, CROFT_MACHINED_MANAGER, method,
                parameters, G_VARIANT_TYPE(taken != NULL ? "(ha{sv})" : "(a{sv})"),
                CROFT_MACHINED_CALL_SECONDS * 1000, NULL, &fds, machined->cancellable},
            &cause);
    } while (g_error_matches(cause, G_DBUS_ERROR, G_DBUS_ERROR_NO_REPLY) && --attempts > 0);

    if (reply == NULL) {
        /* Only croft-machined's own words may count as a verdict. */
        CroftError code = cause->domain == CROFT_ERROR ? cause->code : CROFT_ERROR_UNAVAILABLE;

        croft_error_normalize(cause);
        croft_fail(error, code, "%s", cause->message);
        return NULL;
    }
    if (taken != NULL && !take_fds(reply, fds, taken, error))
        return NULL;
    return g_variant_get_child_value(reply, taken != NULL);
}

char *croft_machined_recall_owner(CroftMachined *machined, const char *subject)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machined->owners_lock);

    return g_strdup(g_hash_table_lookup(machined->owners, subject));
}

static void remember_owner(CroftMachined *machined, const char *subject, GVariant *verdict)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machined->owners_lock);
    char *owner;

    if (!g_variant_lookup(verdict, "owner", "s", &owner))
        return;
    if (g_hash_table_size(machined->owners) >= OWNERS_REMEMBERED_MAX)
        g_hash_table_remove_all(machined->owners);
    g_hash_table_insert(machined->owners, g_strdup(subject), owner);
}

GVariant *croft_machined_call(CroftMachined *machined, const char *method, GVariant *parameters,
                              int socket, CroftMachinedFds *fds, GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(parameters);
    g_autofree char *subject = NULL;
    GVariant *reply = NULL;
    gsize begun = 0;

    g_variant_get_child(held, 0, "s", &subject);

    g_autofree char *owner = croft_machined_recall_owner(machined, subject);
    CroftTurns *lines[] = {machined->by_subject, machined->by_owner, machined->all};
    const char *names[] = {subject, owner != NULL ? owner : subject, ""};

    while (begun < G_N_ELEMENTS(lines) &&
           croft_turns_begin(lines[begun], names[begun], socket, error))
        begun++;
    if (begun == G_N_ELEMENTS(lines))
        reply = call(machined, method, held, fds, error);
    if (reply != NULL)
        remember_owner(machined, subject, reply);
    for (gsize i = 0; i < begun; i++)
        croft_turns_end(lines[i], names[i]);
    return reply;
}
