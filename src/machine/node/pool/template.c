/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/pool/template.h"

#include "common/file.h"
#include "common/vardict.h"
#include "machine/node/console.h"
#include "machine/node/guest.h"
#include "machine/node/hardware.h"
#include "machine/node/identity.h"
#include "machine/node/interpreter.h"
#include "machine/node/nic.h"
#include "machine/node/saved-memory.h"
#include "machine/node/start.h"
#include "machine/records/templates.h"

#define UNUSED_MAX (7 * G_TIME_SPAN_DAY)
#define CONSOLE_FILE "console.log"
/* There if the guest runs the interpreter. It holds the digest of its code. */
#define INTERPRETER_FILE "interpreter"

typedef enum {
    INTERPRETER_NONE,
    INTERPRETER_OLD,
    INTERPRETER_CURRENT
} Interpreter;

void croft_template_clear(CroftTemplate *template)
{
    g_clear_pointer(&template->disk, croft_item_unref);
    g_clear_pointer(&template->memory, croft_item_unref);
}

static gboolean boot_and_freeze(CroftMachine *machine, gboolean *has_interpreter, GError **error)
{
    g_autoptr(GByteArray) warm = croft_request_new("identity");

    /* What a first command needs is then in the memory that all clones share. */
    croft_identity_add_entropy(warm);
    croft_nic_add_settings(warm, machine->host, 0);
    croft_fields_add_flag(warm, "warm", TRUE);
    if (!croft_machine_run(machine, error) || !croft_guest_await_boot(machine, error)) {
        croft_console_explain(machine->id, error);
        return FALSE;
    }
    if (!croft_guest_call(machine, warm, error))
        return FALSE;
    *has_interpreter = croft_interpreter_preload(machine);
    return croft_guest_freeze(machine, TRUE, error) && croft_machine_pause(machine, error);
}

static gboolean note_interpreter(CroftStoreItem *memory, GError **error)
{
    g_autofree char *path = g_build_filename(memory->directory, INTERPRETER_FILE, NULL);

    return g_file_set_contents_full(path, croft_interpreter_get_digest(), -1,
                                    G_FILE_SET_CONTENTS_NONE, 0600, error);
}

static Interpreter find_interpreter(const CroftStoreItem *memory)
{
    g_autofree char *path = g_build_filename(memory->directory, INTERPRETER_FILE, NULL);
    g_autofree char *digest = NULL;

    if (!g_file_get_contents(path, &digest, NULL, NULL))
        return INTERPRETER_NONE;
    return g_str_equal(digest, croft_interpreter_get_digest()) ? INTERPRETER_CURRENT
                                                               : INTERPRETER_OLD;
}

static gboolean keep_console(CroftMachine *machine, CroftStoreItem *memory, GError **error)
{
    g_autofree char *path = g_build_filename(memory->directory, CONSOLE_FILE, NULL);
    g_autoptr(GBytes) text = croft_console_read(NULL, machine->id);

    return g_file_set_contents_full(path, g_bytes_get_data(text, NULL),
                                    (gssize)g_bytes_get_size(text), G_FILE_SET_CONTENTS_NONE, 0600,
                                    error);
}

static gboolean build(CroftHost *host, CroftStoreItem *source, CroftTemplate *template,
                      GError **error)
{
    g_autoptr(CroftStoreItem) disk =
        croft_store_create_disk(host->store, source->id, template->size.disk, error);
    g_autoptr(CroftPendingMachine) machine =
        disk != NULL ? croft_machine_start_boot(host, &template->size, disk, error) : NULL;
    gboolean preloaded;

    /* The disk is a copy, since the booted QEMU had the original open for writing. */
    return machine != NULL && boot_and_freeze(machine, &preloaded, error) &&
           (template->memory = croft_memory_prepare(machine, error)) != NULL &&
           croft_memory_save(machine, template->memory, error) &&
           keep_console(machine, template->memory, error) &&
           (!preloaded || note_interpreter(template->memory, error)) &&
           croft_memory_make_durable(&template->memory, &template->size, error) &&
           (template->disk = croft_store_create_disk(host->store, source->id, template->size.disk,
                                                     error)) != NULL &&
           croft_item_copy_disk(disk, template->disk, error) &&
           croft_item_seal(&template->disk, NULL, error);
}

static gboolean load(CroftHost *host, CroftStoreItem *source, const char *initrd,
                     CroftTemplate *template)
{
    CroftTemplateRecord wanted = {source->id, template->size, initrd};
    g_autofree CroftTemplateRecord *stored = croft_records_find_template(host, &wanted);

    if (stored == NULL)
        return FALSE;
    template->disk = croft_store_get(host->store, stored->disk_item, NULL);
    template->memory = croft_store_get(host->store, stored->memory_item, NULL);
    if (template->disk != NULL && template->memory != NULL &&
        croft_layout_of(template->memory->properties) == CROFT_LAYOUT_CURRENT &&
        croft_memory_fits_host(template->memory) &&
        find_interpreter(template->memory) != INTERPRETER_OLD)
        return TRUE;
    croft_template_clear(template);
    return FALSE;
}

static gboolean record(CroftHost *host, CroftStoreItem *source, const char *initrd,
                       const CroftTemplate *template, GError **error)
{
    CroftTemplateRecord made = {source->id,
                                template->size,
                                initrd,
                                template->disk->id,
                                template->memory->id,
                                template->disk->disk_used + template->memory->disk_used};

    return croft_records_put_template(host, &made, error);
}

gboolean croft_template_obtain(CroftHost *host, CroftStoreItem *source, CroftTemplate *template,
                               GError **error)
{
    const CroftSize *size = &template->size;
    g_autofree char *kernel = NULL, *initrd = NULL;

    /* The initrd's path changes with the agent in it. */
    if (!croft_store_get_boot_files(host->store, source->id, &kernel, &initrd, error))
        return FALSE;
    if ((template->was_stored = load(host, source, initrd, template)))
        return TRUE;

    gint64 began = g_get_monotonic_time();
    if (!build(host, source, template, error) || !record(host, source, initrd, template, error)) {
        croft_template_clear(template);
        return FALSE;
    }
    g_message("Made a %s template of %s in %.1f s", croft_size_name(size), source->id,
              (double)(g_get_monotonic_time() - began) / G_TIME_SPAN_SECOND);
    croft_store_note_release(host->store);
    return TRUE;
}

void croft_template_forget(CroftHost *host, const char *source_id)
{
    g_autoptr(GError) error = NULL;

    if (!croft_records_delete_templates(host, source_id, &error))
        g_message("A template is left for the next collection: %s", error->message);
    croft_store_note_release(host->store);
}

void croft_template_note_use(CroftHost *host, const CroftTemplate *template)
{
    g_autoptr(GError) error = NULL;

    if (!croft_records_touch_template(host, template->memory->id, &error))
        g_debug("%s", error->message);
}

gboolean croft_template_collect(CroftHost *host, GError **error)
{
    g_autoptr(GVariant) images = croft_store_list_images(host->store, error);
    g_autoptr(GString) ids = g_string_new(NULL);

    if (images == NULL)
        return FALSE;
    for (gsize i = 0; i < g_variant_n_children(images); i++) {
        g_autoptr(GVariant) image = g_variant_get_child_value(images, i);
        g_string_append_printf(ids, "%s ", croft_vardict_text(image, "id"));
    }
    croft_store_note_release(host->store);
    return croft_records_prune_templates(host, g_get_real_time() - UNUSED_MAX, ids->str, error);
}

static CroftPendingMachine *start(CroftHost *host, const CroftTemplate *template, GBytes *console,
                                  GError **error)
{
    g_autoptr(CroftStoreItem) base = NULL, disk = NULL;

    if ((template->memory != NULL &&
         (base = croft_memory_get_base(template->memory, &template->size, error)) == NULL) ||
        (disk = croft_store_create_disk(host->store, template->disk->id, template->size.disk,
                                        error)) == NULL)
        return NULL;
    return croft_machine_start_blank(host, &template->size, disk, base, console, error);
}

CroftPendingMachine *croft_template_start_blank(CroftHost *host, const CroftTemplate *template,
                                                GError **error)
{
    return start(host, template, NULL, error);
}

CroftPendingMachine *croft_template_clone(CroftHost *host, const CroftTemplate *template,
                                          GError **error)
{
    g_autofree char *path = g_build_filename(template->memory->directory, CONSOLE_FILE, NULL);
    g_autoptr(GBytes) console = croft_console_read_file(path);
    g_autoptr(CroftPendingMachine) machine = start(host, template, console, error);

    if (machine == NULL || !croft_memory_load(template->memory, machine, error))
        return NULL;
    return g_steal_pointer(&machine);
}

gboolean croft_template_warm(const CroftTemplate *template, CroftMachine *clone, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("identity");

    croft_identity_add_entropy(request);
    croft_identity_add_time(request);
    croft_identity_add(request, clone->fresh);
    croft_nic_add_settings(request, clone->host, clone->fresh_address);
    croft_fields_add_flag(request, "warm", TRUE);
    croft_fields_add_flag(request, "stayFrozen", template->has_processes);

    croft_autofd int stream = croft_guest_run_with(clone, request, error);
    clone->has_fresh = croft_guest_await_end(clone, stream, request, error);
    if (clone->has_fresh && !template->has_processes &&
        find_interpreter(template->memory) != INTERPRETER_NONE)
        croft_interpreter_rehearse(clone);
    return clone->has_fresh && croft_machine_pause(clone, error);
}
