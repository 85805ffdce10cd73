/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/pressure.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "agent/base/io.h"
#include "agent/base/loop.h"

/* An alarm for each second in which nothing ran for a fifth of the time, for lack of memory. */
#define TRIGGER "full 200000 1000000"
#define ALARMS_MAX 3
#define ALARM_GAP_MAX_MS 3000
/* With more than this, a stall is only heavy use of the disk or of swap. */
#define EXHAUSTED_KIB (16 * 1024)
#define TEXT_MAX (64 * 1024)

static Watch alarms;

void pressure_watch(void)
{
    int fd = open("/proc/pressure/memory", O_RDWR | O_CLOEXEC);

    if (fd >= 0 && io_write_all(fd, TRIGGER, sizeof TRIGGER))
        watch_open(&alarms, fd, EPOLLPRI);
    else
        io_close(&fd);
}

static long long read_kib(const char *text, const char *label)
{
    const char *line = strstr(text, label);

    return line != NULL ? strtoll(line + strlen(label), NULL, 10) : EXHAUSTED_KIB;
}

static bool is_exhausted(void)
{
    CROFT_AUTO_BUFFER(contents);

    io_read_file(AT_FDCWD, "/proc/meminfo", &contents, TEXT_MAX);
    const char *text = croft_buffer_text(&contents);
    return read_kib(text, "MemAvailable:") + read_kib(text, "SwapFree:") < EXHAUSTED_KIB;
}

void pressure_pump(void)
{
    static int64_t last_alarm;
    static int in_a_row;

    if (!alarms.readable)
        return;
    alarms.readable = false;
    if (loop_now() - last_alarm > ALARM_GAP_MAX_MS)
        in_a_row = 0;
    last_alarm = loop_now();
    in_a_row = is_exhausted() ? in_a_row + 1 : 0;
    if (in_a_row == ALARMS_MAX) {
        in_a_row = 0;
        io_write_setting(AT_FDCWD, "/proc/sysrq-trigger", "f");
    }
}
