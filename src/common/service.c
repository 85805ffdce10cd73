/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/service.h"

#include <glib-unix.h>
#include <glib/gi18n.h>
#include <locale.h>
#include <systemd/sd-daemon.h>

#include "common/notice.h"
#include "common/options.h"

#define IDLE_CHECK_SECONDS 1
/* A GVariant, without its data. */
#define VALUE_BYTES 160
#define DRAIN_CHECK_MS 10
#define REQUEST_NAME_DO_NOT_QUEUE 4
#define REQUEST_NAME_PRIMARY_OWNER 1

struct CroftService {
    char *bus_name;
    GDBusConnection *bus;
    GThreadPool *workers;
    GTimeSpan idle_exit;
    gboolean leaving;
    GArray *farewells;

    GHashTable *senders; /* by their unique names; the main loop's alone */
    guint departures;

    GMutex lock; /* over the rest */
    GHashTable *calls_by_user, *bytes_by_user;
    guint calls;
    guint holds;
    gint64 last_release;
};

typedef struct {
    uid_t uid;
    GQueue calls; /* of Work, under the service's lock */
} Sender;

typedef struct {
    GDBusMethodInvocation *invocation;
    Sender *sender;
    CroftCallFunc func;
    gpointer data;
    gssize bytes;
    GCancellable *caller_left;
} Work;

typedef struct {
    GSourceOnceFunc func;
    gpointer data;
} Farewell;

void croft_service_on_leaving(CroftService *service, GSourceOnceFunc func, gpointer data)
{
    g_array_append_vals(service->farewells, &(Farewell){func, data}, 1);
}

void croft_service_hold(CroftService *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);

    service->holds++;
}

void croft_service_release(CroftService *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);

    service->holds--;
    service->last_release = g_get_monotonic_time();
}

static GVariant *call_bus(CroftService *service, const char *method, GVariant *parameters,
                          GError **error)
{
    return g_dbus_connection_call_sync(
        service->bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
        method, parameters, G_VARIANT_TYPE("(u)"), G_DBUS_CALL_FLAGS_NONE, -1, NULL, error);
}

static Sender *find_sender(CroftService *service, const char *name, GError **error)
{
    Sender *sender = g_hash_table_lookup(service->senders, name);
    g_autoptr(GVariant) reply = sender == NULL ? call_bus(service, "GetConnectionUnixUser",
                                                          g_variant_new("(s)", name), error)
                                               : NULL;

    if (reply != NULL) {
        sender = g_atomic_rc_box_new0(Sender);
        g_variant_get(reply, "(u)", &sender->uid);
        g_hash_table_insert(service->senders, g_strdup(name), sender);
    }
    return sender;
}

gboolean croft_service_find_user(CroftService *service, const char *sender, uid_t *uid,
                                 GError **error)
{
    const Sender *found = find_sender(service, sender, error);

    if (found != NULL)
        *uid = found->uid;
    return found != NULL;
}

static gboolean wants_reply(GDBusMethodInvocation *invocation)
{
    return !(g_dbus_message_get_flags(g_dbus_method_invocation_get_message(invocation)) &
             G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED);
}

void croft_service_abandon(CroftService *service, const char *name, CroftCallFilter filter,
                           gconstpointer data)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    const Sender *sender = g_hash_table_lookup(service->senders, name);

    for (GList *each = sender != NULL ? sender->calls.head : NULL; each != NULL;
         each = each->next) {
        const Work *work = each->data;
        GVariant *parameters = g_dbus_method_invocation_get_parameters(work->invocation);

        if (wants_reply(work->invocation) && (filter == NULL || filter(parameters, data)))
            g_cancellable_cancel(work->caller_left);
    }
}

static void on_name_changed(GDBusConnection *bus, const char *from, const char *path,
                            const char *interface, const char *signal, GVariant *parameters,
                            gpointer data)
{
    CroftService *service = data;
    const char *name, *owner;

    g_variant_get(parameters, "(&s&s&s)", &name, NULL, &owner);
    if (owner[0] == '\0') {
        croft_service_abandon(service, name, NULL, NULL);
        g_hash_table_remove(service->senders, name);
    }
}

static gboolean has_room(const CroftService *service, const Sender *sender, guint of_user)
{
    if (sender->calls.length >= CROFT_SERVICE_SENDER_CALLS_MAX)
        return FALSE;
    return sender->uid == 0 || of_user < CROFT_SERVICE_SENDER_CALLS_MAX ||
           (of_user < CROFT_SERVICE_USER_CALLS_MAX && service->calls < CROFT_SERVICE_CALLS_MAX);
}

static gssize memory_of(GVariant *value)
{
    gssize bytes = VALUE_BYTES;

    if (!g_variant_is_container(value) || g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING))
        return bytes + (gssize)g_variant_get_size(value);
    for (gsize i = 0, count = g_variant_n_children(value); i < count; i++) {
        g_autoptr(GVariant) child = g_variant_get_child_value(value, i);

        bytes += memory_of(child);
    }
    return bytes;
}

/* Refuses a change that would pass a limit. */
static gboolean count_call(CroftService *service, Work *work, int change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    Sender *sender = work->sender;
    gssize bytes = work->bytes;
    gpointer user = GUINT_TO_POINTER(sender->uid);
    guint of_user = GPOINTER_TO_UINT(g_hash_table_lookup(service->calls_by_user, user));
    gsize held = GPOINTER_TO_SIZE(g_hash_table_lookup(service->bytes_by_user, user)) +
                 (bytes > CROFT_SERVICE_SMALL_CALL_BYTES ? change * bytes : 0);

    if (change > 0 && (!has_room(service, sender, of_user) || held > CROFT_SERVICE_USER_BYTES_MAX))
        return FALSE;
    g_hash_table_insert(service->bytes_by_user, user, GSIZE_TO_POINTER(held));
    if (change > 0)
        g_queue_push_tail(&sender->calls, work);
    else
        g_queue_remove(&sender->calls, work);
    service->calls += change;
    g_hash_table_insert(service->calls_by_user, user, GUINT_TO_POINTER(of_user + change));
    return TRUE;
}

static void work_free(Work *work)
{
    g_atomic_rc_box_release(work->sender);
    g_object_unref(work->caller_left);
    g_free(work);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Work, work_free)

static void answer(gpointer item, gpointer data)
{
    CroftService *service = data;
    g_autoptr(Work) work = item;
    g_autoptr(GError) error = NULL;
    CroftCall call = {work->invocation, g_dbus_method_invocation_get_parameters(work->invocation),
                      work->sender->uid, work->caller_left};
    g_autoptr(GVariant) reply = work->func(&call, work->data, &error);

    count_call(service, work, -1);
    if (reply != NULL && g_variant_get_size(reply) > CROFT_SERVICE_REPLY_BYTES_MAX) {
        g_variant_unref(g_variant_take_ref(g_steal_pointer(&reply)));
        croft_fail(&error, CROFT_ERROR_TOO_LARGE,
                   _("The answer is larger than %d MiB: ask for less of it, with \"limit\""),
                   CROFT_SERVICE_REPLY_BYTES_MAX >> 20);
    }
    if (reply != NULL) {
        g_dbus_method_invocation_return_value_with_unix_fd_list(
            call.invocation, g_variant_take_ref(reply), call.reply_fds);
    } else {
        croft_error_normalize(error);
        if (error->code == CROFT_ERROR_INTERNAL)
            croft_notice(CROFT_NOTICE_INTERNAL_ERROR, "%s failed: %s",
                         g_dbus_method_invocation_get_method_name(call.invocation), error->message);
        g_dbus_method_invocation_return_gerror(call.invocation, error);
    }
    g_clear_object(&call.reply_fds);
    croft_options_release();
    croft_service_release(service);
}

void croft_service_dispatch(CroftService *service, GDBusMethodInvocation *invocation,
                            CroftCallFunc func, gpointer data)
{
    GError *error = NULL;
    Sender *sender = find_sender(service, g_dbus_method_invocation_get_sender(invocation), &error);

    if (sender == NULL) {
        croft_error_normalize(error);
        g_dbus_method_invocation_take_error(invocation, error);
        return;
    }

    GVariant *parameters = g_dbus_method_invocation_get_parameters(invocation);
    g_autoptr(Work) work = g_new(Work, 1);

    *work = (Work){
        .invocation = invocation,
        .sender = g_atomic_rc_box_acquire(sender),
        .func = func,
        .data = data,
        .bytes = memory_of(parameters),
        .caller_left = g_cancellable_new(),
    };
    if (!count_call(service, work, 1)) {
        g_dbus_method_invocation_return_error_literal(
            invocation, CROFT_ERROR, CROFT_ERROR_RATE_LIMITED,
            _("Too many calls are under way: try again when some have finished"));
        return;
    }
    croft_service_hold(service);
    g_thread_pool_push(service->workers, g_steal_pointer(&work), NULL);
}

int croft_call_get_fd(CroftCall *call, gint32 handle, GError **error)
{
    GDBusMessage *message = g_dbus_method_invocation_get_message(call->invocation);
    GUnixFDList *fds = g_dbus_message_get_unix_fd_list(message);

    if (fds == NULL || handle < 0 || handle >= g_unix_fd_list_get_length(fds)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The call came without its descriptor"));
        return -1;
    }
    return g_unix_fd_list_get(fds, handle, error);
}

GVariant *croft_call_reply_fd(CroftCall *call, int fd)
{
    call->reply_fds = g_unix_fd_list_new_from_array(&fd, 1);
    return g_variant_new("(h)", 0);
}

GVariant *croft_call_reply_nothing(void)
{
    return g_variant_new("()");
}

CroftService *croft_service_new(const char *bus_name, GError **error)
{
    g_autoptr(GDBusConnection) bus = g_bus_get_sync(G_BUS_TYPE_SYSTEM, NULL, error);

    return bus != NULL ? croft_service_new_on(bus, bus_name) : NULL;
}

CroftService *croft_service_new_on(GDBusConnection *bus, const char *bus_name)
{
    setlocale(LC_ALL, "");
    bindtextdomain(GETTEXT_PACKAGE, LOCALEDIR);
    bind_textdomain_codeset(GETTEXT_PACKAGE, "UTF-8");
    textdomain(GETTEXT_PACKAGE);
    signal(SIGPIPE, SIG_IGN);
    croft_error_register();

    CroftService *service = g_new0(CroftService, 1);
    service->bus_name = g_strdup(bus_name);
    service->bus = g_object_ref(bus);
    service->farewells = g_array_new(FALSE, FALSE, sizeof(Farewell));
    service->senders =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_atomic_rc_box_release);
    service->departures = g_dbus_connection_signal_subscribe(
        bus, "org.freedesktop.DBus", "org.freedesktop.DBus", "NameOwnerChanged", NULL, NULL,
        G_DBUS_SIGNAL_FLAGS_NONE, on_name_changed, service, NULL);
    service->calls_by_user = g_hash_table_new(NULL, NULL);
    service->bytes_by_user = g_hash_table_new(NULL, NULL);
    service->workers = g_thread_pool_new(answer, service, -1, FALSE, NULL);
    service->last_release = g_get_monotonic_time();
    g_mutex_init(&service->lock);
    return service;
}

void croft_service_free(CroftService *service)
{
    g_thread_pool_free(service->workers, FALSE, TRUE);
    g_dbus_connection_signal_unsubscribe(service->bus, service->departures);
    g_hash_table_unref(service->senders);
    g_hash_table_unref(service->calls_by_user);
    g_hash_table_unref(service->bytes_by_user);
    g_array_unref(service->farewells);
    g_mutex_clear(&service->lock);
    g_object_unref(service->bus);
    g_free(service->bus_name);
    g_free(service);
}

GDBusConnection *croft_service_bus(CroftService *service)
{
    return service->bus;
}

static gboolean has_been_idle(CroftService *service, GTimeSpan span)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);

    return service->holds == 0 && g_get_monotonic_time() - service->last_release >= span;
}

static gboolean on_signal(gpointer data)
{
    ((CroftService *)data)->leaving = TRUE;
    return G_SOURCE_CONTINUE;
}

static gboolean on_idle_check(gpointer data)
{
    CroftService *service = data;

    if (has_been_idle(service, service->idle_exit)) {
        /* Before the name goes, so that a call that comes too late starts a new instance. */
        sd_notify(FALSE, "STOPPING=1");
        service->leaving = TRUE;
    }
    return G_SOURCE_CONTINUE;
}

static void leave(CroftService *service)
{
    g_autoptr(GVariant) released =
        call_bus(service, "ReleaseName", g_variant_new("(s)", service->bus_name), NULL);

    for (guint i = 0; i < service->farewells->len; i++) {
        const Farewell *farewell = &g_array_index(service->farewells, Farewell, i);

        farewell->func(farewell->data);
    }
    while (g_main_context_pending(NULL) || !has_been_idle(service, 0)) {
        if (!g_main_context_iteration(NULL, FALSE))
            g_usleep(DRAIN_CHECK_MS * G_TIME_SPAN_MILLISECOND);
    }
    g_dbus_connection_flush_sync(service->bus, NULL, NULL);
}

gboolean croft_service_run(CroftService *service, GTimeSpan idle_exit, GError **error)
{
    guint terminate = g_unix_signal_add(SIGTERM, on_signal, service);
    g_autoptr(GVariant) reply =
        call_bus(service, "RequestName",
                 g_variant_new("(su)", service->bus_name, REQUEST_NAME_DO_NOT_QUEUE), error);
    guint32 outcome = 0;

    if (reply != NULL)
        g_variant_get(reply, "(u)", &outcome);
    if (outcome == REQUEST_NAME_PRIMARY_OWNER) {
        service->idle_exit = idle_exit;
        guint idle =
            idle_exit > 0 ? g_timeout_add_seconds(IDLE_CHECK_SECONDS, on_idle_check, service) : 0;
        while (!service->leaving)
            g_main_context_iteration(NULL, TRUE);
        g_clear_handle_id(&idle, g_source_remove);
        leave(service);
    } else if (reply != NULL) {
        croft_fail(error, CROFT_ERROR_INTERNAL, "%s is already on the bus", service->bus_name);
    }
    g_source_remove(terminate);
    return outcome == REQUEST_NAME_PRIMARY_OWNER;
}
