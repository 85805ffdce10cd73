/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/headroom.h"

#include <unistd.h>

#include "common/paths.h"
#include "machine/node/shares.h"

#define NO_LIMIT G_MAXINT64

/* @key begins with a newline, unless it is the first. */
static gint64 number_after(const char *text, const char *key)
{
    const char *line = strstr(text, key);

    return line != NULL ? g_ascii_strtoll(line + strlen(key), NULL, 10) : 0;
}

static char *read_setting(const char *group, const char *name)
{
    g_autofree char *path = croft_path("/sys/fs/cgroup%s/%s", group, name);
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

static gint64 read_limit(const char *group, const char *name)
{
    g_autofree char *text = read_setting(group, name);

    return text != NULL && g_ascii_isdigit(text[0]) ? g_ascii_strtoll(text, NULL, 10) : NO_LIMIT;
}

static void apply_group(const char *group, CroftHeadroom *headroom)
{
    /* Past memory.high nothing is killed, but without swap the guests all but stand still. */
    gint64 most = read_limit(group, "memory.max"), high = read_limit(group, "memory.high");
    gint64 limit = MIN(most, high);

    if (limit == NO_LIMIT)
        return;

    g_autofree char *current = read_setting(group, "memory.current");
    g_autofree char *stat = read_setting(group, "memory.stat");
    if (current == NULL || stat == NULL)
        return;

    /* As in MemAvailable. The line "file" would count shared memory, which cannot be dropped. */
    gint64 reclaimable = number_after(stat, "\ninactive_file ") +
                         number_after(stat, "\nactive_file ") +
                         number_after(stat, "\nslab_reclaimable ");
    gint64 used = CLAMP(g_ascii_strtoll(current, NULL, 10) - reclaimable, 0, limit);
    headroom->total = MIN(headroom->total, limit);
    headroom->available = MIN(headroom->available, limit - used);
}

gboolean croft_headroom_read(CroftHeadroom *headroom, GError **error)
{
    /* The root has a limit only in a container. */
    static const char *const groups[] = {"", "/machine.slice", "/machine.slice/" CROFT_SLICE};
    g_autofree char *meminfo = NULL;

    if (!g_file_get_contents("/proc/meminfo", &meminfo, NULL, error))
        return FALSE;
    headroom->total = number_after(meminfo, "MemTotal:") * 1024;
    headroom->available = number_after(meminfo, "\nMemAvailable:") * 1024;
    for (gsize i = 0; i < G_N_ELEMENTS(groups); i++)
        apply_group(groups[i], headroom);
    return TRUE;
}

gint64 croft_headroom_used_by(CroftMachine *machine)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/statm", machine->pid);
    g_autofree char *text = NULL;

    /* Checked last: if it is still alive, the process id has not been reused. */
    if (!g_file_get_contents(path, &text, NULL, NULL) || !croft_machine_is_alive(machine))
        return 0;

    char *rest = text + strcspn(text, " ");
    gint64 resident = g_ascii_strtoll(rest, &rest, 10);
    gint64 of_files = g_ascii_strtoll(rest, NULL, 10);
    return MAX(resident - of_files, 0) * sysconf(_SC_PAGESIZE);
}
