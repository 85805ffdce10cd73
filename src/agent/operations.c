/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/operations.h"

#include <string.h>

#include "agent/commands/exec.h"
#include "agent/commands/idempotent.h"
#include "agent/commands/job.h"
#include "agent/files/file.h"
#include "agent/files/folder.h"
#include "agent/files/polled-watcher.h"
#include "agent/files/watcher.h"
#include "agent/net/dial.h"
#include "agent/net/hosted.h"
#include "agent/net/interpreter.h"
#include "agent/net/listener.h"
#include "agent/net/ssh.h"
#include "agent/process/environment.h"
#include "agent/system/freezer.h"
#include "agent/system/identity.h"
#include "agent/system/systemd.h"
#include "agent/volumes/volumes.h"

static bool reload_image(Stream *stream, CroftFields request, Failure *failure)
{
    environment_reload_image();
    stream_end(stream, NULL);
    return true;
}

static const struct {
    const char *name;
    Operation start;
} operations[] = {
    {"exec", exec_start},
    {"process.list", job_list},
    {"process.status", job_status},
    {"process.attach", job_attach},
    {"process.kill", job_kill},
    {"process.input", job_input},
    {"process.resize", job_resize},
    {"process.rejoin", idempotent_rejoin},
    {"file.stat", file_stat},
    {"file.read", file_read},
    {"file.write", file_write},
    {"file.remove", file_remove},
    {"file.list", file_list},
    {"file.mkdir", file_mkdir},
    {"file.move", file_move},
    {"file.watch", file_watch},
    {"watcher.create", polled_watcher_create},
    {"watcher.read", polled_watcher_read},
    {"watcher.remove", polled_watcher_remove},
    {"archive.read", archive_read},
    {"archive.write", archive_write},
    {"dial", dial_start},
    {"visits", hosted_connections_track},
    {"listen", listener_listen},
    {"service", listener_serve},
    {"accept", listener_accept},
    {"ssh", ssh_start},
    {"interpreter", interpreter_connect},
    {"identity", identity_apply},
    {"volumes", volumes_set},
    {"volume.serve", volumes_serve},
    {"image.reload", reload_image},
    {"freeze", freezer_freeze},
    {"boot.wait", systemd_wait_for_boot},
    {"shutdown", systemd_power_off},
};

/* A value that a NUL would cut short must not pass for another, or for an absent one. */
static bool check_text(CroftFields request, Failure *failure)
{
    CroftField field;

    while (croft_fields_next(&request, &field)) {
        if (strlen(field.value) != field.size && strcmp(field.name, "entropy") != 0)
            return fail(failure, "invalid_request", "%s holds a NUL byte", field.name);
    }
    return true;
}

bool operation_start(Stream *stream, CroftFields request, Failure *failure)
{
    const char *name = croft_fields_get(request, "op");

    if (!check_text(request, failure))
        return false;
    for (size_t i = 0; name != NULL && i < CROFT_COUNT(operations); i++) {
        if (strcmp(operations[i].name, name) == 0)
            return operations[i].start(stream, request, failure);
    }
    return fail(failure, "invalid_request",
                "This sandbox's agent does not know \"%.64s\": reboot the sandbox for a newer one",
                name != NULL ? name : "");
}
