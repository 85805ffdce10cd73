/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/session.h"

#include <errno.h>

#include "channel/buffer.h"
#include "channel/volume.h"
#include "volume/fuse.h"
#include "volume/inode.h"
#include "volume/locks.h"
#include "volume/replies.h"
#include "volume/sync.h"

struct CroftFuseSession {
    CroftFsClient *client;
    GHashTable *described, *opened;
    CroftBuffer input;
};

typedef struct {
    CroftFuseCall call;
    const CroftFuseOperation *operation;
    gsize body; /* where the reply's starts in the output */
} Request;

CroftFuseSession *croft_fuse_session_new(CroftFs *fs, const char *sandbox, gboolean read_only)
{
    CroftFuseSession *session = g_new(CroftFuseSession, 1);

    *session = (CroftFuseSession){croft_fs_client_new(fs, read_only), g_hash_table_new(NULL, NULL),
                                  g_hash_table_new(NULL, NULL)};
    g_strlcpy(session->client->sandbox, sandbox, sizeof session->client->sandbox);
    return session;
}

void croft_fuse_session_free(CroftFuseSession *session)
{
    croft_fs_client_free(session->client);
    g_hash_table_unref(session->described);
    g_hash_table_unref(session->opened);
    croft_buffer_free(&session->input);
    g_free(session);
}

void croft_fuse_session_feed(CroftFuseSession *session, const void *data, gsize size)
{
    croft_buffer_append(&session->input, data, size);
}

static gboolean put_stored_reply(CroftFs *fs, CroftFuseCall *call)
{
    gsize size;
    g_autofree guint8 *body = croft_fs_find_reply(fs, call->session, call->header.unique, &size);

    if (body == NULL)
        return FALSE;
    g_byte_array_append(call->output, body, size);
    call->inode_to_hold = croft_fuse_get_created(body, size);
    call->inode_to_sync = call->header.nodeid;
    return TRUE;
}

static int run_and_store(CroftFs *fs, gpointer data)
{
    Request *request = data;
    CroftFuseCall *call = &request->call;
    int result = request->operation->run(call);

    if (result != 0 || !(request->operation->flags & CROFT_FUSE_ONCE))
        return result;
    return croft_fs_store_reply(fs, (CroftFsReply){call->session, call->header.unique,
                                                   call->output->data + request->body,
                                                   call->output->len - request->body});
}

static int run_locked(CroftFs *fs, Request *request, gboolean is_repeat)
{
    CroftFuseCall *call = &request->call;
    CroftFuseFlags flags = request->operation->flags;
    int result = 0;
    CROFT_FS_LOCK(fs);

    if (!(is_repeat && (flags & CROFT_FUSE_CHANGES) && put_stored_reply(fs, call)))
        result = flags & CROFT_FUSE_ROWS ? croft_fs_transact(fs, run_and_store, request)
                                         : request->operation->run(call);
    if (result == 0 && call->inode_to_hold != 0)
        result = croft_fs_hold(call->client, call->inode_to_hold, 1);
    return result;
}

static int run(Request *request, gboolean is_repeat)
{
    CroftFuseCall *call = &request->call;
    CroftFs *fs = call->client->fs;

    if (request->operation == NULL)
        return ENOSYS;
    if ((request->operation->flags & CROFT_FUSE_CHANGES) && call->client->read_only)
        return EROFS;
    if ((request->operation->flags & CROFT_FUSE_LOCKS) && fs->recovered_at != 0)
        g_usleep(MAX(fs->recovered_at + CROFT_FS_LOCK_GRACE - g_get_monotonic_time(), 0));

    int result = request->operation->flags & CROFT_FUSE_UNLOCKED
                     ? request->operation->run(call)
                     : run_locked(fs, request, is_repeat);
    if (result == 0 && call->inode_to_sync != 0)
        return croft_fs_sync_file(fs, call->inode_to_sync);
    return result == 0 && call->syncs_names ? croft_fs_sync_names(fs) : result;
}

static void add_notice(GByteArray *notices, int code, const void *body, gsize size)
{
    struct fuse_out_header header = {sizeof header + size, code};

    g_byte_array_append(notices, (const guint8 *)&header, sizeof header);
    g_byte_array_append(notices, body, size);
}

/* They go before the reply, which starts at @start, so that they hold when its caller goes on. */
static void insert_notices(const CroftFuseCall *call, gsize start)
{
    g_autoptr(GByteArray) notices = g_byte_array_new(), locks = g_byte_array_new();
    /* With an offset below 0 the guest's kernel drops the attributes alone, which never blocks. */
    struct fuse_notify_inval_inode_out stale = {call->stale_inode, -1};

    if (stale.ino != 0)
        add_notice(notices, FUSE_NOTIFY_INVAL_INODE, &stale, sizeof stale);
    if (call->has_changed_locks) {
        CROFT_FS_LOCK(call->client->fs);

        g_byte_array_append(locks, (const guint8 *)&call->header.nodeid,
                            sizeof call->header.nodeid);
        croft_fs_list_locks(call->client, call->header.nodeid, locks);
        add_notice(notices, CROFT_FUSE_NOTIFY_LOCKS, locks->data, locks->len);
    }
    if (notices->len == 0)
        return;
    g_byte_array_append(notices, call->output->data + start, call->output->len - start);
    g_byte_array_append(g_byte_array_set_size(call->output, start), notices->data, notices->len);
}

static gboolean answer(CroftFuseSession *session, const CroftVolumeHeader *message,
                       const guint8 *payload, GByteArray *output)
{
    struct fuse_in_header in;
    gsize start = output->len;

    if (message->size < sizeof in)
        return FALSE;
    memcpy(&in, payload, sizeof in);

    Request request = {
        {session->client, session->described, session->opened, message->session, in,
         payload + sizeof in, message->size - sizeof in, output},
        croft_fuse_find_operation(in.opcode),
        start + sizeof(struct fuse_out_header),
    };
    g_byte_array_set_size(output, request.body);

    int result = run(&request, message->kind == CROFT_VOLUME_REPEAT);
    if (result != 0)
        g_byte_array_set_size(output, request.body);

    struct fuse_out_header out = {output->len - start, -result, in.unique};
    memcpy(output->data + start, &out, sizeof out);
    insert_notices(&request.call, start);
    return TRUE;
}

/* One that has been freed meanwhile gives ESTALE when it is next used. */
static gboolean hold_open_files(CroftFuseSession *session, const guint8 *payload, gsize size)
{
    CroftVolumeOpenFile file;

    for (gsize at = 0; at + sizeof file <= size; at += sizeof file) {
        CROFT_FS_LOCK(session->client->fs);

        memcpy(&file, payload + at, sizeof file);
        croft_fs_hold(session->client, file.inode, file.count);
    }
    return size % sizeof file == 0;
}

/* Even where another has one now, as a fork's source does: its own processes still rely on it. */
static gboolean restore_locks(CroftFsClient *client, const guint8 *payload, gsize size)
{
    CroftVolumeLock lock;
    guint64 inode;
    CROFT_FS_LOCK(client->fs);

    if (size % sizeof lock != sizeof inode)
        return FALSE;
    memcpy(&inode, payload, sizeof inode);
    for (gsize at = sizeof inode; !client->read_only && croft_fs_holds(client, inode) && at < size;
         at += sizeof lock) {
        memcpy(&lock, payload + at, sizeof lock);
        if (croft_fs_set_lock(client, inode, &lock) != 0)
            break;
    }
    return TRUE;
}

CroftFuseStep croft_fuse_session_step(CroftFuseSession *session, GByteArray *output)
{
    CroftVolumeHeader message;
    gboolean is_valid = FALSE;

    if (session->input.size < sizeof message)
        return CROFT_FUSE_NEEDS_INPUT;
    memcpy(&message, session->input.data, sizeof message);
    if (message.size > CROFT_FUSE_MESSAGE_MAX)
        return CROFT_FUSE_MALFORMED;
    if (session->input.size < sizeof message + message.size)
        return CROFT_FUSE_NEEDS_INPUT;

    const guint8 *payload = session->input.data + sizeof message;
    if (message.kind == CROFT_VOLUME_OPEN_FILES)
        is_valid = hold_open_files(session, payload, message.size);
    else if (message.kind == CROFT_VOLUME_LOCKS)
        is_valid = restore_locks(session->client, payload, message.size);
    else if (message.kind == CROFT_VOLUME_REQUEST || message.kind == CROFT_VOLUME_REPEAT)
        is_valid = answer(session, &message, payload, output);
    if (!is_valid)
        return CROFT_FUSE_MALFORMED;
    croft_buffer_consume(&session->input, sizeof message + message.size);
    return CROFT_FUSE_ANSWERED;
}
