/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/paths.h"
#include "channel/assignment.h"

#define LOCAL_FOLDER "/usr/local/share/ca-certificates"
#define LOCAL_FILE LOCAL_FOLDER "/croft.crt"
#define BUNDLE_FOLDER "/etc/ssl/certs"
#define BUNDLE_FILE BUNDLE_FOLDER "/ca-certificates.crt"
#define BUNDLE_MAX (16 * 1024 * 1024)
#define SUDO_FILE "/etc/sudoers.d/croft-ca"

/* Where Fedora, SUSE and Alpine keep theirs. */
static const char *const other_bundles[] = {"/etc/pki/tls/certs/ca-bundle.crt",
                                            "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

static const char sudo_rule[] =
    "Defaults:" CROFT_DEFAULT_USER
    " env_keep += \"NODE_EXTRA_CA_CERTS SSL_CERT_FILE REQUESTS_CA_BUNDLE\"\n";

static void end_line(CroftBuffer *text)
{
    if (text->size > 0 && text->data[text->size - 1] != '\n')
        croft_buffer_append(text, "\n", 1);
}

/* Only one, since the image may have had the same certificate before. */
static void remove_one(CroftBuffer *text, const CroftBuffer *part)
{
    uint8_t *found = part->size > 0 && text->size > 0
                         ? memmem(text->data, text->size, part->data, part->size)
                         : NULL;

    if (found == NULL)
        return;
    text->size -= part->size;
    memmove(found, found + part->size, text->data + text->size - found);
}

static bool replace_in_bundle(const CroftBuffer *old, const CroftBuffer *new)
{
    CROFT_AUTO_BUFFER(bundle);

    if (!io_read_file(AT_FDCWD, agent_path(BUNDLE_FILE), &bundle, BUNDLE_MAX) && errno != ENOENT)
        return false;
    remove_one(&bundle, old);
    for (size_t i = 0; i < CROFT_COUNT(other_bundles) && bundle.size == 0; i++) {
        if (!io_read_file(AT_FDCWD, agent_path(other_bundles[i]), &bundle, BUNDLE_MAX))
            bundle.size = 0;
        /* It may be a link to ours. */
        remove_one(&bundle, old);
    }
    end_line(&bundle);
    croft_buffer_append(&bundle, new->data, new->size);
    return io_make_folders(agent_path(BUNDLE_FOLDER)) &&
           io_replace(agent_path(BUNDLE_FILE), bundle.data, bundle.size, 0644);
}

/* The local file tells what to take out of the bundle later, so the two change together. */
static bool install(const char *pem)
{
    CROFT_AUTO_BUFFER(old);
    CROFT_AUTO_BUFFER(new);

    text_join(&new, pem, NULL);
    end_line(&new);
    io_read_file(AT_FDCWD, agent_path(LOCAL_FILE), &old, 2 * TRUST_PEM_MAX);
    if (strcmp(croft_buffer_text(&old), croft_buffer_text(&new)) == 0)
        return true;
    if (!replace_in_bundle(&old, &new))
        return false;
    if (new.size == 0 ? unlink(agent_path(LOCAL_FILE)) == 0
                      : io_make_folders(agent_path(LOCAL_FOLDER)) &&
                            io_replace(agent_path(LOCAL_FILE), new.data, new.size, 0644))
        return true;
    replace_in_bundle(&new, &old);
    return false;
}

bool trust_apply(CroftFields request, Failure *failure)
{
    static CroftBuffer installed;
    static bool is_known;
    const char *pem = croft_fields_get(request, "ca");

    if (pem == NULL || (is_known && strcmp(croft_buffer_text(&installed), pem) == 0))
        return true;
    if (strlen(pem) > TRUST_PEM_MAX)
        return fail(failure, "too_large", "ca may have %d bytes", TRUST_PEM_MAX);
    is_known = install(pem);
    text_join(&installed, pem, NULL);
    if (pem[0] == '\0' || !io_update(agent_path(SUDO_FILE), sudo_rule, 0440))
        unlink(agent_path(SUDO_FILE));
    return true;
}

const char *const *trust_list_variables(void)
{
    static const char *const all[] = {"SSL_CERT_FILE=" BUNDLE_FILE,
                                      "REQUESTS_CA_BUNDLE=" BUNDLE_FILE,
                                      "NODE_EXTRA_CA_CERTS=" LOCAL_FILE, NULL};
    static const char *const adding[] = {"NODE_EXTRA_CA_CERTS=" LOCAL_FILE, NULL};
    static const char *const none[] = {NULL};
    struct stat local, bundle;

    if (stat(agent_path(LOCAL_FILE), &local) < 0)
        return none;
    /* The first two replace a program's list, so the bundle must have the public ones too. */
    return stat(agent_path(BUNDLE_FILE), &bundle) == 0 && bundle.st_size > local.st_size ? all
                                                                                         : adding;
}
