/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The files of templates, as croft-machined keeps them. The test speaks as the gateway would. */
#include <gio/gunixfdlist.h>
#include <sys/socket.h>

#include "channel/stream.h"
#include "common/file.h"
#include "common/vardict.h"
#include "support/machined.h"

#define PIECE_BYTES (256 << 10)

static GVariant *sign(char digit)
{
    g_autofree char *hash = g_strnfill(64, digit);
    g_autofree char *parameters = g_strdup_printf("('%s', @a{sv} {})", hash);
    g_autoptr(GError) error = NULL;
    GVariant *link = machined_call(MANAGER, "SignUpload", parameters, &error);

    croft_assert_ok(link, error);
    return link;
}

static gboolean is_present(char digit)
{
    g_autoptr(GVariant) link = sign(digit);
    gboolean present = FALSE;

    ck_assert(g_variant_lookup(link, "present", "b", &present));
    return present;
}

static gboolean upload(char digit, int pieces, gboolean whole, GError **error)
{
    static const char piece[PIECE_BYTES];
    g_autoptr(GVariant) link = sign(digit);
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(GVariant) reply = g_dbus_connection_call_with_unix_fd_list_sync(
        croft_test_bus.connection, MACHINED, MANAGER, MACHINED ".Manager", "OpenUpload",
        g_variant_new("(sa{sv})", croft_vardict_text(link, "token"), NULL), NULL,
        G_DBUS_CALL_FLAGS_NONE, -1, NULL, &fds, NULL, error);

    croft_assert_ok(reply, *error);

    croft_autofd int stream = g_unix_fd_list_get(fds, 0, NULL);
    while (pieces > 0 && croft_record_send(stream, CROFT_RECORD_DATA, piece, sizeof piece, -1,
                                           CROFT_NO_DEADLINE, NULL))
        pieces--;
    if (!whole ||
        !croft_record_send(stream, CROFT_RECORD_EOF, NULL, 0, -1, CROFT_NO_DEADLINE, NULL))
        shutdown(stream, SHUT_WR);

    g_autoptr(CroftRecord) end = croft_record_receive(stream, CROFT_NO_DEADLINE, error);
    return end != NULL && croft_record_check_end(end, error);
}

START_TEST(an_upload_is_kept_only_if_it_is_whole_and_fits)
{
    g_autoptr(GError) error = NULL;

    machined_start("BuildCache=3M\n");
    ck_assert(!upload('a', 1, FALSE, &error));
    croft_assert_error(error, CROFT_ERROR_INTERRUPTED, "cut");
    ck_assert(!upload('a', 40, TRUE, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "larger than 3");
    ck_assert(!is_present('a'));

    croft_assert_ok(upload('a', 8, TRUE, &error), error);
    ck_assert(is_present('a'));
    croft_assert_ok(upload('b', 8, TRUE, &error), error);
    ck_assert(is_present('b') && !is_present('a'));
}
END_TEST

START_TEST(a_token_with_any_change_is_refused)
{
    machined_start("");

    g_autoptr(GVariant) link = sign('a');
    const char *token = croft_vardict_text(link, "token");
    for (gsize i = 0; token[i] != '\0'; i++) {
        g_autofree char *parameters = g_strdup_printf("('%.*s%c%s', @a{sv} {})", (int)i, token,
                                                      token[i] == '1' ? '2' : '1', token + i + 1);

        machined_assert_refused(MANAGER, i % 2 == 0 ? "OpenUpload" : "DescribeUpload", parameters,
                                CROFT_ERROR_FORBIDDEN, "not made by this host");
    }
    machined_assert_refused(MANAGER, "SignUpload", "('a.b', @a{sv} {})",
                            CROFT_ERROR_INVALID_REQUEST, "hexadecimal");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(machined_up, machined_down,
                             an_upload_is_kept_only_if_it_is_whole_and_fits,
                             a_token_with_any_change_is_refused)
