/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/identity.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/random.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/priority.h"
#include "agent/net/listener.h"
#include "agent/net/network.h"
#include "agent/process/environment.h"
#include "agent/system/freezer.h"
#include "agent/system/hosts.h"
#include "agent/system/systemd.h"
#include "agent/system/trust.h"
#include "agent/system/warm.h"
#include "agent/transport/request.h"
#include "agent/volumes/volumes.h"

#define ENTROPY_MAX 512
/* The host's time is itself this old when it arrives, and setting the clock wakes systemd. */
#define CLOCK_TOLERANCE_US 200000
#define MACHINE_ID_LENGTH 32
#define TEXT_MAX (1024 * 1024)
#define WARM_UP_FILE AGENT_RUN_DIR "/warm-up"

static bool reseed(CroftFields request, Failure *failure)
{
    static int device = -1;
    struct {
        int bits, size;
        char bytes[ENTROPY_MAX];
    } pool;
    CroftField field;

    if (!croft_fields_next_named(&request, "entropy", &field) || !agent_is_in_guest())
        return true;
    pool.size = CROFT_MIN(field.size, ENTROPY_MAX);
    pool.bits = 8 * pool.size;
    memcpy(pool.bytes, field.value, pool.size);
    if (device < 0)
        device = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    /* Without the second, the kernel goes on with its old key for up to a minute. */
    return (ioctl(device, RNDADDENTROPY, &pool) == 0 && ioctl(device, RNDRESEEDCRNG) == 0) ||
           fail_errno(failure, "reseed", "/dev/urandom");
}

static bool set_clock(CroftFields request, Failure *failure)
{
    int64_t time = -1;
    struct timespec now;

    if (!request_get_number(request, "timeUs", 0, INT64_MAX, &time, failure))
        return false;
    clock_gettime(CLOCK_REALTIME, &now);
    return time < 0 || !agent_is_in_guest() ||
           llabs(time - now.tv_sec * 1000000 - now.tv_nsec / 1000) < CLOCK_TOLERANCE_US ||
           clock_settime(CLOCK_REALTIME,
                         &(struct timespec){time / 1000000, time % 1000000 * 1000}) == 0 ||
           fail_errno(failure, "set", "the clock");
}

static bool update_file(const char *path, const char *text, mode_t mode)
{
    return io_update(agent_path(path), text, mode);
}

/* Errors from the files are ignored: a guest whose disk is full or read-only must still resume. */
static bool write_hostname(const char *hostname)
{
    CROFT_AUTO_BUFFER(line);

    if (agent_is_in_guest() && sethostname(hostname, strlen(hostname)) < 0)
        return false;
    text_join(&line, hostname, "\n", NULL);
    io_overwrite(agent_path("/etc/hostname"), line.data, line.size, 0644);
    hosts_set_own_name(hostname);
    return true;
}

static bool set_hostname(CroftFields request, Failure *failure)
{
    const char *hostname = croft_fields_get(request, "hostname");
    char current[HOST_NAME_MAX + 1] = "";

    if (hostname == NULL)
        return true;
    gethostname(current, sizeof current);
    return strcmp(current, hostname) == 0 || write_hostname(hostname) ||
           fail_errno(failure, "set the hostname", hostname);
}

/* journald goes on writing under the id that it started with, and journalctl reads the new one. */
static void keep_journal_readable(const char *old_id, const char *id)
{
    AUTO_FD journals = open(agent_path("/var/log/journal"), O_PATH | O_CLOEXEC);
    char first_id[MACHINE_ID_LENGTH + 1] = "";

    if (journals < 0)
        return;
    bool is_link = readlinkat(journals, old_id, first_id, MACHINE_ID_LENGTH) > 0;
    if (symlinkat(is_link ? first_id : old_id, journals, id) == 0 && is_link)
        unlinkat(journals, old_id, 0);
}

static bool set_machine_id(CroftFields request, Failure *failure)
{
    const char *id = croft_fields_get(request, "machineId");
    CROFT_AUTO_BUFFER(old);
    CROFT_AUTO_BUFFER(line);
    struct stat status;

    if (id == NULL)
        return true;
    if (strlen(id) != MACHINE_ID_LENGTH || strspn(id, "0123456789abcdef") != MACHINE_ID_LENGTH)
        return fail(failure, "invalid_request", "machineId must be 32 hexadecimal digits");
    io_read_file(AT_FDCWD, agent_path("/etc/machine-id"), &old, TEXT_MAX);
    if (text_starts_with(croft_buffer_text(&old), id))
        return true;

    if (!update_file("/etc/machine-id", text_join(&line, id, "\n", NULL), 0444))
        return fail_errno(failure, "write", "/etc/machine-id");
    if (lstat(agent_path("/var/lib/dbus/machine-id"), &status) == 0 && S_ISREG(status.st_mode))
        update_file("/var/lib/dbus/machine-id", croft_buffer_text(&line), 0444);
    if (old.size == MACHINE_ID_LENGTH + 1) {
        old.size = MACHINE_ID_LENGTH;
        keep_journal_readable(croft_buffer_text(&old), id);
    }
    return true;
}

static bool set_host_key(CroftFields request, Failure *failure)
{
    const char *key = croft_fields_get(request, "hostKey");
    const char *public_key = croft_fields_get(request, "hostKeyPublic");

    if (key != NULL && access(agent_path("/etc/ssh"), F_OK) < 0)
        mkdir(agent_path("/etc/ssh"), 0755);
    return ((key == NULL || update_file(AGENT_HOST_KEY, key, 0600)) &&
            (public_key == NULL || update_file(AGENT_HOST_KEY ".pub", public_key, 0644))) ||
           fail_errno(failure, "write", AGENT_HOST_KEY);
}

/* Runs the code that gives a pooled machine to a sandbox, and changes nothing. */
static void warm_up_create(void)
{
    char hostname[HOST_NAME_MAX + 1] = "";
    CROFT_AUTO_BUFFER(request);
    Failure ignored;

    if (agent_is_in_guest() && gethostname(hostname, sizeof hostname) == 0)
        write_hostname(hostname);
    croft_buffer_add_field(&request, "env", "NAME=value");
    for (int i = 0; i < 2; i++)
        environment_save(WARM_UP_FILE, croft_buffer_fields(&request), trust_list_variables(), false,
                         &ignored);
    unlink(agent_path(WARM_UP_FILE));
    if (symlink(AGENT_PROGRAM, agent_path(WARM_UP_FILE)) == 0)
        unlink(agent_path(WARM_UP_FILE));
    listener_warm_up();
}

bool identity_apply(Stream *stream, CroftFields request, Failure *failure)
{
    static bool units_pending;
    bool set_env = croft_fields_get_flag(request, "setEnv");

    priority_lower_systemd();
    if (!reseed(request, failure) || !set_clock(request, failure) ||
        !set_hostname(request, failure) || !set_machine_id(request, failure) ||
        !set_host_key(request, failure) || !network_apply(request, failure) ||
        !trust_apply(request, failure) ||
        (set_env && !environment_save(ENVIRONMENT_FILE, request, trust_list_variables(),
                                      freezer_is_frozen(), failure)))
        return false;

    if (croft_fields_get_flag(request, "noVolumes"))
        volumes_clear();
    volumes_renew_sessions();
    units_pending |= set_env;
    if (!croft_fields_get_flag(request, "stayFrozen")) {
        freezer_thaw();
        if (units_pending)
            systemd_release_units();
        units_pending = false;
    }
    if (croft_fields_get_flag(request, "warm")) {
        network_prepare();
        warm_up_create();
        warm_start(stream);
    } else {
        stream_end(stream, NULL);
    }
    return true;
}
