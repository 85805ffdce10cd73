/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/freezer.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/paths.h"
#include "agent/base/priority.h"
#include "agent/process/cgroup.h"
#include "agent/process/worker.h"
#include "agent/system/disk.h"
#include "agent/volumes/volumes.h"

#define GROUPS_MAX 256
#define TEXT_MAX 4096

/*
 * The kernel announces a frozen group up to 10 ms late, so we poll instead. A process that stays
 * in the kernel for longer than all the steps still freezes before it runs any code of its own.
 */
#define FIRST_STEP_US 100
#define LAST_STEP_US (512 * 1024)

static int frozen[GROUPS_MAX];
static size_t n_frozen;

static bool is_exempt(const char *name)
{
    return strcmp(name, "init.scope") == 0 || strcmp(name, AGENT_UNIT) == 0 ||
           strcmp(name, CGROUP_INTERNAL) == 0 || text_ends_with(name, ".mount");
}

static void open_groups(bool freezes)
{
    AUTO_DIR root = opendir(CGROUP_ROOT);

    for (struct dirent *entry; root != NULL && (entry = io_next_entry(root)) != NULL;) {
        if (entry->d_type != DT_DIR || is_exempt(entry->d_name) || n_frozen == GROUPS_MAX)
            continue;
        int group = openat(dirfd(root), entry->d_name, O_PATH | O_CLOEXEC);
        if (!freezes || io_write_setting(group, "cgroup.freeze", "1"))
            frozen[n_frozen++] = group;
        else
            io_close(&group);
    }
}

static bool is_still_freezing(int group)
{
    CROFT_AUTO_BUFFER(events);

    return io_read_file(group, "cgroup.events", &events, TEXT_MAX) &&
           strstr(croft_buffer_text(&events), "frozen 0") != NULL;
}

static void wait_until_frozen(void)
{
    useconds_t step = FIRST_STEP_US;

    for (size_t i = 0; i < n_frozen; i++) {
        for (; step <= LAST_STEP_US && is_still_freezing(frozen[i]); step *= 2)
            usleep(step);
    }
}

bool freezer_is_frozen(void)
{
    return n_frozen > 0;
}

void freezer_thaw(void)
{
    for (; n_frozen > 0; n_frozen--) {
        io_write_setting(frozen[n_frozen - 1], "cgroup.freeze", "0");
        close(frozen[n_frozen - 1]);
    }
}

static int64_t count_written(void)
{
    DiskTraffic traffic;

    return disk_read_traffic(&traffic) ? traffic.written : -1;
}

/*
 * Freezing ext4 checkpoints its journal, so that the disk can be read without a replay. Only the
 * root is synced: another filesystem may need a process that is frozen.
 */
static bool sync_disk(Failure *failure)
{
    static int64_t written_when_clean = -1;
    AUTO_FD root = open("/", O_RDONLY | O_CLOEXEC);

    /* Its errors are of earlier writes, which are no reason to refuse a stop. */
    syncfs(root);
    if (written_when_clean >= 0 && count_written() == written_when_clean)
        return true;
    if (ioctl(root, FIFREEZE, 0) < 0)
        return true;
    if (ioctl(root, FITHAW, 0) < 0)
        return fail_errno(failure, "thaw", "/");
    written_when_clean = count_written();
    return true;
}

static bool settle(CroftFields request, Failure *failure)
{
    wait_until_frozen();
    return !croft_fields_get_flag(request, "sync") || sync_disk(failure);
}

/* It must not freeze anything: its caller may have left, and a thaw come since. */
static bool settle_in_worker(CroftFields request, CroftBuffer *result, Failure *failure)
{
    n_frozen = 0;
    open_groups(false);
    return settle(request, failure);
}

bool freezer_freeze(Stream *stream, CroftFields request, Failure *failure)
{
    if (agent_is_in_guest()) {
        priority_lower_systemd();
        if (n_frozen == 0)
            open_groups(true);
        /* A process that waits for a volume neither freezes nor lets go of the disk until we
         * answer. */
        if (volumes_exist())
            return worker_start(stream, request, settle_in_worker, WORKER_SYSTEM, failure);
        if (!settle(request, failure))
            return false;
    }
    stream_end(stream, NULL);
    return true;
}
