/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/vm/guest.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/file.h"
#include "machine/access/services.h"
#include "machine/capacity.h"
#include "machine/systemd.h"
#include "machine/vm/footprint.h"

#define LINK_TIMEOUT (20 * G_TIME_SPAN_SECOND)
#define LINK_POLL (2 * G_TIME_SPAN_MILLISECOND)
/* Long enough to write out a large guest's dirty pages on a busy, emulating host. */
#define AGENT_TIMEOUT (120 * G_TIME_SPAN_SECOND)
#define BOOT_TIMEOUT (600 * G_TIME_SPAN_SECOND)
#define SHUTDOWN_TIMEOUT (100 * G_TIME_SPAN_SECOND)

static gint64 after(GTimeSpan span)
{
    return g_get_monotonic_time() + span;
}

gboolean croft_guest_start_link(CroftMachine *machine, GError **error)
{
    g_autofree char *unit = g_strdup_printf("croft-link@%s.service", machine->id);

    return croft_unit_start(machine->host, unit, error);
}

void croft_guest_stop_link(CroftMachine *machine)
{
    static const char *const kinds[] = {"socket", "service"};

    for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *unit = g_strdup_printf("croft-link@%s.%s", machine->id, kinds[i]);
        g_autoptr(GError) error = NULL;

        if (!croft_unit_stop(machine->host, unit, &error))
            g_debug("%s was not stopped: %s", unit, error->message);
    }
}

static int connect_channel(CroftMachine *machine, GError **error)
{
    g_autofree char *path = croft_footprint_channel(machine->id);
    struct sockaddr_un address = {AF_UNIX};
    croft_autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return g_steal_fd(&fd);
    if (croft_machine_is_alive(machine))
        croft_fail_errno(error, "Cannot connect to %s", path);
    else
        croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The virtual machine has ended"));
    return -1;
}

static gboolean attach(CroftMachine *machine, gboolean is_new, GError **error)
{
    g_autofree char *link = croft_footprint_link(machine->id);
    g_autoptr(GByteArray) request = croft_request_new("link.attach");
    croft_autofd int channel = connect_channel(machine, error);
    gint64 deadline = after(LINK_TIMEOUT);

    /* systemd may not have made the link's socket yet. */
    while (channel >= 0) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(CroftRecord) end = croft_stream_call(link, request, channel, deadline, &failure);

        if (end != NULL)
            return TRUE;
        /* No link starts while croft-sandboxes.service stops, and that stop waits for us. */
        if (is_new && !croft_capacity_check_no_shutdown(machine->host, error))
            return FALSE;
        if (g_get_monotonic_time() >= deadline)
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE, "croft-link@%s does not answer: %s",
                              machine->id, failure->message);
        g_usleep(LINK_POLL);
    }
    return FALSE;
}

gboolean croft_guest_attach(CroftMachine *machine, GError **error)
{
    return attach(machine, TRUE, error);
}

static gboolean mend_link(CroftMachine *machine, GError **error)
{
    if (!croft_guest_start_link(machine, error) || !attach(machine, FALSE, error))
        return FALSE;
    croft_services_restore(machine);
    return TRUE;
}

int croft_guest_open(CroftMachine *machine, const GByteArray *request, GError **error)
{
    g_autofree char *link = croft_footprint_link(machine->id);
    g_autoptr(GError) failure = NULL;
    int stream = croft_stream_open(link, request, -1, after(LINK_TIMEOUT), &failure);

    if (stream >= 0)
        return stream;
    if (failure->domain == CROFT_ERROR && failure->code != CROFT_ERROR_UNAVAILABLE &&
        failure->code != CROFT_ERROR_INTERRUPTED) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return -1;
    }
    if (!mend_link(machine, error))
        return -1;
    return croft_stream_open(link, request, -1, after(LINK_TIMEOUT), error);
}

static gboolean await_input(GCancellable *cancellable, int stream, gint64 deadline, GError **error)
{
    struct pollfd fds[] = {{stream, POLLIN}, {g_cancellable_get_fd(cancellable), POLLIN}};
    int ready = 0;

    while (ready <= 0 && g_get_monotonic_time() < deadline) {
        gint64 left = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND + 1;
        ready = poll(fds, G_N_ELEMENTS(fds), (int)CLAMP(left, 0, G_MAXINT));
    }
    if (fds[1].fd >= 0)
        g_cancellable_release_fd(cancellable);
    if (fds[0].revents != 0)
        return TRUE;
    return !g_cancellable_set_error_if_cancelled(cancellable, error) &&
           croft_fail(error, CROFT_ERROR_INTERNAL,
                      _("The guest does not answer: \"croft logs\" shows its console, and \"croft "
                        "reboot\" starts it afresh"));
}

CroftRecord *croft_guest_receive(CroftHost *host, int stream, gint64 deadline, GError **error)
{
    if (!await_input(host->leaving, stream, deadline, error))
        return NULL;
    return croft_record_receive(stream, after(LINK_TIMEOUT), error);
}

static CroftRecord *read_end(GCancellable *cancellable, int stream, gint64 deadline, GError **error)
{
    while (await_input(cancellable, stream, deadline, error)) {
        g_autoptr(CroftRecord) record = croft_record_receive(stream, deadline, error);

        if (record == NULL || !croft_record_check_end(record, error))
            break;
        if (record->type == CROFT_RECORD_END)
            return g_steal_pointer(&record);
    }
    return NULL;
}

static gboolean finish(CroftMachine *machine, int stream, const GByteArray *request,
                       GCancellable *cancellable, gint64 deadline, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftRecord) end = read_end(cancellable, stream, deadline, &failure);

    if (end != NULL)
        return TRUE;
    if (!g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_INTERRUPTED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }

    croft_autofd int again = croft_guest_open(machine, request, error);
    return again >= 0 && (end = read_end(cancellable, again, deadline, error)) != NULL;
}

gboolean croft_guest_finish(CroftMachine *machine, int stream, const GByteArray *request,
                            GError **error)
{
    return stream >= 0 && finish(machine, stream, request, NULL, after(AGENT_TIMEOUT), error);
}

gboolean croft_guest_call(CroftMachine *machine, const GByteArray *request, GError **error)
{
    croft_autofd int stream = croft_guest_open(machine, request, error);

    return croft_guest_finish(machine, stream, request, error);
}

int croft_guest_run_with(CroftMachine *machine, const GByteArray *request, GError **error)
{
    croft_autofd int stream = croft_guest_open(machine, request, error);

    return stream >= 0 && croft_machine_run(machine, error) ? g_steal_fd(&stream) : -1;
}

gboolean croft_guest_await_boot(CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("boot.wait");
    croft_autofd int stream = croft_guest_open(machine, request, error);

    return stream >= 0 &&
           finish(machine, stream, request, machine->host->leaving, after(BOOT_TIMEOUT), error);
}

gboolean croft_guest_freeze(CroftMachine *machine, gboolean sync, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("freeze");

    croft_fields_add_flag(request, "sync", sync);
    return croft_guest_call(machine, request, error);
}

gboolean croft_guest_carry_on(CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("identity");

    croft_identity_add_time(request);
    croft_autofd int stream = croft_guest_open(machine, request, NULL);
    /* It runs again even if its link is beyond mending. */
    if (!croft_machine_run(machine, error))
        return FALSE;
    return stream >= 0 ? croft_guest_finish(machine, stream, request, error)
                       : croft_guest_call(machine, request, error);
}

typedef struct {
    CroftMachine *machine;
    int stream;
} Told;

static gboolean watch(gpointer data, GError **error)
{
    g_autofree Told *told = data;
    g_autoptr(CroftMachine) machine = told->machine;
    croft_autofd int stream = told->stream;
    g_autoptr(CroftRecord) end =
        read_end(machine->host->leaving, stream, after(AGENT_TIMEOUT), NULL);

    /* Asking again from here, without the turn, could undo a later freeze. */
    if (end == NULL)
        g_atomic_int_set(&machine->unsettled, TRUE);
    return TRUE;
}

static gboolean watch_behind(CroftMachine *machine, int stream, GError **error)
{
    Told told = {croft_machine_ref(machine), stream};

    return croft_host_run_for(machine->host, 0, watch, g_memdup2(&told, sizeof told), error);
}

gboolean croft_guest_tell(CroftMachine *machine, const GByteArray *request, GError **error)
{
    int stream = croft_guest_open(machine, request, error);

    return stream >= 0 && watch_behind(machine, stream, error);
}

gboolean croft_guest_carry_on_behind(CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("identity");

    croft_identity_add_time(request);
    int stream = croft_guest_run_with(machine, request, NULL);
    return stream >= 0 ? watch_behind(machine, stream, error)
                       : croft_guest_carry_on(machine, error);
}

gboolean croft_guest_tell_link(CroftMachine *machine, const GByteArray *request, GError **error)
{
    g_autofree char *link = croft_footprint_link(machine->id);
    croft_autofd int stream = croft_stream_open(link, request, -1, after(LINK_TIMEOUT), error);

    return stream >= 0;
}

static CroftRecord *ask_link(CroftMachine *machine, const char *operation, GError **error)
{
    g_autofree char *link = croft_footprint_link(machine->id);
    g_autoptr(GByteArray) request = croft_request_new(operation);

    return croft_stream_call(link, request, -1, after(LINK_TIMEOUT), error);
}

void croft_guest_cut(CroftMachine *machine)
{
    /* A link that does not answer has no streams. */
    CroftRecord *end = ask_link(machine, "link.cut", NULL);

    if (end != NULL)
        croft_record_free(end);
}

void croft_guest_shut_down(CroftMachine *machine)
{
    g_autoptr(GByteArray) request = croft_request_new("shutdown");
    g_autoptr(GError) error = NULL;

    /* Synced first, so that nothing is lost even if the guest has to be ended. */
    if (croft_guest_freeze(machine, TRUE, &error) && croft_guest_carry_on(machine, &error)) {
        croft_autofd int stream = croft_guest_open(machine, request, NULL);
        if (stream >= 0 && croft_machine_await_exit(machine, SHUTDOWN_TIMEOUT))
            return;
    }
    if (croft_machine_is_alive(machine))
        g_message("Machine %s did not shut down, so it is ended: %s", machine->id,
                  error != NULL ? error->message : "it took too long");
    if (!croft_machine_pause(machine, NULL))
        croft_machine_kill(machine);
}

gboolean croft_guest_get_activity(CroftMachine *machine, CroftGuestActivity *activity,
                                  GError **error)
{
    g_autoptr(CroftRecord) status = ask_link(machine, "link.status", NULL);

    if (status == NULL || !croft_fields_get_flag(status->fields, "attached")) {
        /* A new link has yet to hear of the guest's jobs, so its start counts as activity. */
        *activity = (CroftGuestActivity){0};
        return mend_link(machine, error);
    }
    activity->streams = croft_fields_get_number(status->fields, "streams", 0);
    activity->jobs = croft_fields_get_number(status->fields, "jobs", 0);
    activity->idle = croft_fields_get_number(status->fields, "idleMs", 0) * G_TIME_SPAN_MILLISECOND;
    return TRUE;
}
