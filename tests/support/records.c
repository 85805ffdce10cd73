/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/records.h"

#include "common/file.h"
#include "common/vardict.h"
#include "machine/base/queue.h"
#include "machine/records/row.h"
#include "machine/records/schema.h"

CroftHost test_host;
const CroftOwner test_ann = {1}, test_ben = {2};

static char *folder;
static guint generation;

static void open_records(const char *const *migrations)
{
    g_autofree char *path = g_strdup_printf("%s/%u.db", folder, generation);
    g_autoptr(GError) error = NULL;

    g_clear_pointer(&test_host.records, croft_database_close);
    test_host.records = croft_database_open(path, CROFT_RECORDS_FIRST_VERSION, migrations, &error);
    croft_assert_ok(test_host.records, error);
}

void records_make_version(guint version)
{
    guint count = version + 1 - CROFT_RECORDS_FIRST_VERSION;
    g_autofree const char **migrations = g_new0(const char *, count + 1);

    memcpy(migrations, croft_records_migrations, count * sizeof *migrations);
    generation++;
    open_records(migrations);
    records_write("INSERT INTO owners VALUES (1, 1000, 'ann'), (2, NULL, 'ben')");
}

void records_upgrade(void)
{
    open_records(croft_records_migrations);
}

void records_up(void)
{
    folder = g_dir_make_tmp("croft-records-XXXXXX", NULL);
    ck_assert_ptr_nonnull(folder);
    croft_settings_init(&test_host.settings);
    test_host.queues = croft_queues_new();
    records_make_version(CROFT_RECORDS_FIRST_VERSION - 1 +
                         g_strv_length((char **)croft_records_migrations));
}

void records_down(void)
{
    g_clear_pointer(&test_host.records, croft_database_close);
    g_clear_pointer(&test_host.queues, croft_queues_free);
    ck_assert(croft_file_remove_tree(folder, NULL));
    g_clear_pointer(&folder, g_free);
}

void records_write(const char *format, ...)
{
    g_autoptr(GError) error = NULL;
    va_list args;

    va_start(args, format);
    g_autofree char *sql = g_strdup_vprintf(format, args);
    va_end(args);
    croft_assert_ok(croft_database_write(test_host.records, CROFT_COMMIT_LAZY, &error, sql, ""),
                    error);
}

double records_read(const char *format, ...)
{
    g_autoptr(GError) error = NULL;
    va_list args;

    va_start(args, format);
    g_autofree char *inner = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *sql = g_strdup_printf("SELECT (%s) AS value", inner);
    g_autoptr(GVariant) row = croft_database_get(test_host.records, &error, sql, "");
    croft_assert_ok(row, error);
    return croft_row_real(row, "value");
}

void records_add_sandbox(const CroftOwner *owner, int number, const char *state)
{
    records_write("INSERT INTO sandboxes (id, owner, name, state, image, cpus, memory, disk,"
                  " isolated, no_env, created_at, last_activity)"
                  " VALUES ('%020d', %d, 's%d', '%s', 'base', 1, 1 << 30, 10 << 30, 0, 0, %d, 1)",
                  number, (int)owner->id, number, state, number / 3 + 1);
}

void records_set_state(int number, const char *state)
{
    records_write("UPDATE sandboxes SET state = '%s' WHERE id = '%020d'", state, number);
}
