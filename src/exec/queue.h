/*
 * Queues of chunks of bytes, in query memory while the budget lasts and then in a temporary file.
 *
 * Any process of the server that holds a reference to the pool may append and take, and appending
 * never waits for a reader.
 */
#ifndef TD_EXEC_QUEUE_H
#define TD_EXEC_QUEUE_H

#include "lib/stringinfo.h"

#include "src/exec/pool.h"

/* A chunk should be about this long: it then fills its blocks, and is worth a call. */
#define TD_CHUNK_BYTES (4 * (int) TD_MEMORY_BLOCK - 24 * 1024)

typedef struct TdQueue TdQueue;
typedef struct TdChunk TdChunk;

/* The queue lasts as long as the pool, and keeps its chunks in the account with that number. */
extern TdQueue *td_queue_create(TdPool *pool, int account);

/* Senders are numbered from 0 to 127.  One that has ended may do neither again. */
extern void td_queue_append(TdQueue *queue, int sender, const char *data, int size);
extern void td_queue_end(TdQueue *queue, int sender);

/* How many senders have ended. */
extern int td_queue_ended(TdQueue *queue);

/*
 * Says that the reader waits until that many senders have ended, and wants nothing before.  The
 * second tells whether a reader has any reason to look at the queue.
 */
extern void td_queue_expect(TdQueue *queue, int senders);
extern bool td_queue_is_ready(TdQueue *queue);

/*
 * Removes the oldest chunk, puts its bytes in place of the buffer's, and returns its sender; -1 if
 * there is none now.
 */
extern int td_queue_take(TdQueue *queue, StringInfo buffer);

/*
 * Instead of taking: refuses further chunks, and lists them by sender and then by age.  The list
 * and the chunks last until the account is emptied.
 */
extern TdChunk **td_queue_seal(TdQueue *queue, int64 *count);

/* A chunk as a read-only message, which is valid until the buffer is used again. */
extern StringInfoData td_queue_read(TdQueue *queue, const TdChunk *chunk, StringInfo buffer);

#endif
