/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/systemd.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/paths.h"
#include "agent/process/spawn.h"
#include "agent/process/worker.h"
#include "agent/system/freezer.h"
#include "agent/transport/port.h"

/* Lists the units that are held, each with a NUL after it. They are held while it exists. */
#define HELD_FILE AGENT_RUN_DIR "/held-units"
#define TEXT_MAX (1024 * 1024)
#define BOOT_RETRY_MS 100

static const char hold_drop_in[] = "[Unit]\nConditionPathExists=!" HELD_FILE "\n";

static bool is_packaged(const char *path)
{
    return text_starts_with(path, "/usr/lib/systemd/") || text_starts_with(path, "/lib/systemd/");
}

/* Not a mask, an alias, a changed copy of a package's unit, or a part of the early boot. */
static bool is_added_service(const char *path, const char *name)
{
    CROFT_AUTO_BUFFER(packaged);
    CROFT_AUTO_BUFFER(contents);
    char real[PATH_MAX];

    return realpath(path, real) != NULL && !is_packaged(real) &&
           strcmp(strrchr(real, '/') + 1, name) == 0 &&
           access(text_join(&packaged, "/lib/systemd/system/", name, NULL), F_OK) < 0 &&
           io_read_file(AT_FDCWD, real, &contents, TEXT_MAX) &&
           strstr(croft_buffer_text(&contents), "\nDefaultDependencies=no") == NULL;
}

static bool hold(const char *name)
{
    CROFT_AUTO_BUFFER(path);

    return io_make_folders(text_join(&path, SYSTEMD_RUN_UNITS "/", name, ".d", NULL)) &&
           io_overwrite(text_join(&path, SYSTEMD_RUN_UNITS "/", name, ".d/croft-hold.conf", NULL),
                        hold_drop_in, strlen(hold_drop_in), 0644);
}

void systemd_hold_units(void)
{
    CROFT_AUTO_BUFFER(held);
    glob_t units;

    if (glob("{/etc,/usr/local/lib}/systemd/system/*.service", GLOB_BRACE, NULL, &units) != 0)
        return;
    for (size_t i = 0; i < units.gl_pathc; i++) {
        const char *name = strrchr(units.gl_pathv[i], '/') + 1;

        if (!is_added_service(units.gl_pathv[i], name) || !hold(name))
            continue;
        /* A template stands for its instances. */
        if (text_ends_with(name, "@.service")) {
            croft_buffer_append(&held, name, strlen(name) - strlen(".service"));
            name = "*.service";
        }
        croft_buffer_append(&held, name, strlen(name) + 1);
    }
    globfree(&units);
    if (held.size > 0)
        io_overwrite(HELD_FILE, held.data, held.size, 0644);
}

/* Only for the agent's children: it waits. @arguments has a NUL after each. */
static void run_systemctl(const CroftBuffer *arguments, CroftBuffer *output)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0) {
        char **argv = croft_allocate((arguments->size + 2) * sizeof *argv);
        size_t count = 0;

        argv[count++] = "systemctl";
        for (size_t at = 0; at < arguments->size; at += strlen(argv[count++]) + 1)
            argv[count] = (char *)arguments->data + at;
        dup2(ends[1], STDOUT_FILENO);
        execvp(argv[0], argv);
        _exit(127);
    }
    close(ends[1]);
    io_read_all(ends[0], output, TEXT_MAX);
    close(ends[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
}

/* A unit whose condition was looked at is one that something wanted started. */
static void start_skipped(const CroftBuffer *held)
{
    static const char show[] = "show\0--property=Id,ConditionTimestampMonotonic\0--";
    static const char start[] = "start\0--no-block\0--";
    CROFT_AUTO_BUFFER(arguments);
    CROFT_AUTO_BUFFER(output);
    const char *id = NULL;

    croft_buffer_append(&arguments, show, sizeof show);
    croft_buffer_append(&arguments, held->data, held->size);
    run_systemctl(&arguments, &output);

    croft_buffer_consume(&arguments, arguments.size);
    croft_buffer_append(&arguments, start, sizeof start);
    char *rest = croft_buffer_text(&output);
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        if (text_starts_with(line, "Id="))
            id = line + strlen("Id=");
        else if (id != NULL && text_starts_with(line, "ConditionTimestampMonotonic=") &&
                 !text_ends_with(line, "=0"))
            croft_buffer_append(&arguments, id, strlen(id) + 1);
    }
    if (arguments.size > sizeof start)
        run_systemctl(&arguments, &output);
}

void systemd_release_units(void)
{
    CROFT_AUTO_BUFFER(held);

    if (!agent_is_in_guest() || !io_read_file(AT_FDCWD, HELD_FILE, &held, TEXT_MAX))
        return;
    unlink(HELD_FILE);
    if (spawn_fork(NULL) == 0) {
        closefrom(STDERR_FILENO + 1);
        start_skipped(&held);
        _exit(0);
    }
}

static bool wait_for_boot(CroftFields request, CroftBuffer *result, Failure *failure)
{
    static const char ask[] = "is-system-running\0--wait";
    CROFT_AUTO_BUFFER(arguments);

    /* An image without systemd has booted when we run. */
    if (access(SYSTEMD_RUN_UNITS "/" AGENT_UNIT, F_OK) < 0) {
        croft_buffer_add_field(result, "state", "running");
        return true;
    }
    croft_buffer_append(&arguments, ask, sizeof ask);
    do {
        CROFT_AUTO_BUFFER(output);

        run_systemctl(&arguments, &output);
        char *state = croft_buffer_text(&output);
        state[strcspn(state, "\n")] = '\0';
        if (strcmp(state, "running") == 0 || strcmp(state, "degraded") == 0) {
            croft_buffer_add_field(result, "state", state);
            return true;
        }
        if (strcmp(state, "maintenance") == 0 || strcmp(state, "stopping") == 0)
            return fail(failure, "unavailable", "The guest did not boot: its systemd says \"%s\"",
                        state);
    } while (!worker_is_abandoned(BOOT_RETRY_MS));
    return false;
}

bool systemd_wait_for_boot(Stream *stream, CroftFields request, Failure *failure)
{
    if (!agent_is_in_guest()) {
        stream_end(stream, NULL);
        return true;
    }
    return worker_start(stream, request, wait_for_boot, WORKER_SYSTEM, failure);
}

bool systemd_power_off(Stream *stream, CroftFields request, Failure *failure)
{
    freezer_thaw();
    stream_end(stream, NULL);
    port_flush();
    if (agent_is_in_guest())
        kill(1, SYSTEMD_SIGNAL_POWER_OFF);
    else
        raise(SIGTERM);
    return true;
}
