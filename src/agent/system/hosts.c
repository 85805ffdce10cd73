/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/hosts.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "agent/base/io.h"
#include "agent/base/paths.h"

#define TEXT_MAX (1024 * 1024)
#define OWN_ADDRESS "127.0.1.1"
#define BLANKS " \t\r"
#define OWN_NAME_MODULE "{,/usr}/lib{,64,/x86_64-linux-gnu}/libnss_myhostname.so.2"

static const struct {
    const char *address, *name;
} usual[] = {
    {"127.0.0.1", "localhost"},  {"::1", "localhost"},          {"::1", "ip6-localhost"},
    {"::1", "ip6-loopback"},     {"fe00::0", "ip6-localnet"},   {"ff00::0", "ip6-mcastprefix"},
    {"ff02::1", "ip6-allnodes"}, {"ff02::2", "ip6-allrouters"},
};

static bool has_entry(const char *text, const char *address, const char *name)
{
    CROFT_AUTO_BUFFER(copy);
    char *rest = text_join(&copy, text, NULL);

    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        line[strcspn(line, "#")] = '\0';
        line += strspn(line, BLANKS);
        if (strcmp(strsep(&line, BLANKS), address) != 0)
            continue;
        while (line != NULL) {
            if (strcmp(strsep(&line, BLANKS), name) == 0)
                return true;
        }
    }
    return false;
}

bool hosts_complete(const char *path)
{
    CROFT_AUTO_BUFFER(text);
    CROFT_AUTO_BUFFER(line);

    if (!io_read_file(AT_FDCWD, path, &text, TEXT_MAX) && errno != ENOENT)
        return false;

    size_t old_size = text.size;
    for (size_t i = 0; i < CROFT_COUNT(usual); i++) {
        if (has_entry(croft_buffer_text(&text), usual[i].address, usual[i].name))
            continue;
        text_join(&line, text.size > 0 && text.data[text.size - 1] != '\n' ? "\n" : "",
                  usual[i].address, "\t", usual[i].name, "\n", NULL);
        croft_buffer_append(&text, line.data, line.size);
    }
    return text.size == old_size || io_overwrite(path, text.data, text.size, 0644);
}

/* A container's image may name the module and leave it out. */
static bool has_own_name_module(void)
{
    CROFT_AUTO_BUFFER(text);
    glob_t found;

    io_read_file(AT_FDCWD, agent_path("/etc/nsswitch.conf"), &text, TEXT_MAX);
    if (strstr(croft_buffer_text(&text), " myhostname") == NULL ||
        glob(agent_path(OWN_NAME_MODULE), GLOB_BRACE, NULL, &found) != 0)
        return false;
    globfree(&found);
    return true;
}

void hosts_set_own_name(const char *hostname)
{
    static bool is_known, has_module;
    CROFT_AUTO_BUFFER(old);
    CROFT_AUTO_BUFFER(text);

    if (!is_known)
        has_module = has_own_name_module();
    is_known = true;
    if (has_module || !io_read_file(AT_FDCWD, agent_path(HOSTS_FILE), &old, TEXT_MAX))
        return;
    text_join(&text, OWN_ADDRESS "\t", hostname, "\n", NULL);
    char *rest = croft_buffer_text(&old);
    while (rest != NULL && *rest != '\0') {
        const char *line = strsep(&rest, "\n");

        if (!text_starts_with(line, OWN_ADDRESS "\t")) {
            croft_buffer_append(&text, line, strlen(line));
            croft_buffer_append(&text, "\n", 1);
        }
    }
    io_overwrite(agent_path(HOSTS_FILE), text.data, text.size, 0644);
}
