/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/code.h"

#include <glib/gi18n.h>

#include "machine/account/history.h"
#include "machine/sandbox/streams.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

typedef struct {
    CroftHost *host;
    const char *id;
    const char *cell; /* its context or language, until it is in the history; or NULL */
} Guest;

static int open_on_sandbox(gpointer data, const GByteArray *request, GError **error)
{
    Guest *guest = data;
    int stream = croft_sandbox_open_stream(guest->host, guest->id, request, error);

    if (stream >= 0 && guest->cell != NULL)
        croft_history_add(guest->host, guest->id, "code", g_steal_pointer(&guest->cell));
    return stream;
}

static gboolean is_name(const char *name)
{
    return name == NULL || (g_ascii_isalnum(name[0]) && strlen(name) <= CROFT_CODE_NAME_MAX &&
                            name[strspn(name, NAME_CHARACTERS)] == '\0');
}

static gboolean prepare(CroftCodeRequest *request, Guest *guest, GError **error)
{
    if (!is_name(request->context))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A context's name has up to %d letters, digits, dots, dashes and "
                            "underscores, and starts with a letter or a digit"),
                          CROFT_CODE_NAME_MAX);
    if (!is_name(request->language))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"language\" is python, javascript, typescript, bash, or the name of "
                            "a Jupyter kernel"));
    if (request->cwd != NULL && strlen(request->cwd) >= PATH_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"cwd\" is longer than a path"));
    if (request->code != NULL && strlen(request->code) > CROFT_CODE_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("The code is longer than %s: put its data in a file"),
                          CROFT_CODE_BYTES_MAX_TEXT);

    if (request->code != NULL)
        guest->cell = request->context != NULL    ? request->context
                      : request->language != NULL ? request->language
                                                  : "python";
    request->open = open_on_sandbox;
    request->guest = guest;
    return TRUE;
}

int croft_sandbox_open_code(const char *id, CroftCodeRequest request, GError **error)
{
    Guest guest = {request.host, id};

    return prepare(&request, &guest, error) ? croft_interpreter_open(&request, error) : -1;
}

GVariant *croft_sandbox_call_code(const char *id, CroftCodeRequest request, GError **error)
{
    Guest guest = {request.host, id};

    return prepare(&request, &guest, error) ? croft_interpreter_call(&request, error) : NULL;
}
