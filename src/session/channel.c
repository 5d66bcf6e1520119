/*
 * The bytes between the client and core's message loop.
 *
 * Core reads the client through a private buffer that it refills from MyProcPort.  To put bytes of
 * our own there, we write them to a socket pair and point the port at its other end.  A feed that
 * fits in core's buffer is pulled in at once and the port is restored.  For a longer one the pair
 * stays "lent" to the port, and a timer tops it up while core reads.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "libpq/libpq.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/sinval.h"
#include "commands/async.h"
#include "utils/memutils.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "src/compat/session.h"
#include "src/session/channel.h"

/* The size of core's receive buffer.  We never read further than this past a message. */
#define CORE_BUFFER_SIZE 8192
#define HEADER_SIZE 5
#define TOP_UP_INTERVAL_MS 1

/* What says where a port reads from.  These fields are only ever switched together. */
typedef struct Transport
{
	pgsocket sock;
	bool ssl_in_use;
	void *gss;
} Transport;

static Transport client;
static Transport pair_reader = {PGINVALID_SOCKET, false, NULL};
static pgsocket pair_writer = PGINVALID_SOCKET;
static bool lent;

/* Read from the client and not yet handled: input[input_start .. input_end). */
static char *input;
static size_t input_size;
static size_t input_start;
static size_t input_end;

/* The part of a long feed that is not yet in the pair.  The timer owns it while it runs. */
static char *backlog;
static volatile size_t backlog_start;
static size_t backlog_end;
static TimeoutId top_up_timer;

static void
use_transport(const Transport *transport)
{
	MyProcPort->sock = transport->sock;
	MyProcPort->ssl_in_use = transport->ssl_in_use;
	MyProcPort->gss = transport->gss;
}

static void
restore_at_exit(int code, Datum arg)
{
	lent = false;
	use_transport(&client);
}

/* Runs in the signal handler. */
static void
top_up(void)
{
	int saved_errno = errno;

	while (backlog_start < backlog_end)
	{
		ssize_t sent = send(pair_writer, backlog + backlog_start, backlog_end - backlog_start, 0);

		if (sent <= 0)
			break;
		backlog_start += sent;
	}
	errno = saved_errno;
}

/*
 * A failure in this file loses our place in the client's stream, so each one ends the session, as
 * it does in core.
 */
static char *
allocate(size_t size)
{
	char *memory =
		MemoryContextAllocExtended(TopMemoryContext, size, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);

	if (memory == NULL)
		ereport(FATAL, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
						errdetail("Failed on a client message of %zu bytes.", size)));
	return memory;
}

static void
open_pair(void)
{
	int ends[2];

	ReserveExternalFD();
	ReserveExternalFD();
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
		ereport(FATAL, (errcode_for_socket_access(),
						errmsg("could not create a socket pair for the Teradata dialect: %m")));
	pair_reader.sock = ends[0];
	pair_writer = ends[1];
	client = (Transport){MyProcPort->sock, MyProcPort->ssl_in_use, MyProcPort->gss};
	top_up_timer = RegisterTimeout(USER_TIMEOUT, top_up);
	before_shmem_exit(restore_at_exit, 0);
}

/* Moves the unread input to the front of a buffer with room for `needed` bytes and a read. */
static void
reserve_input(size_t needed)
{
	size_t unread = input_end - input_start;
	size_t size = Max(needed, CORE_BUFFER_SIZE) + CORE_BUFFER_SIZE;
	char *target = size == input_size ? input : allocate(size);

	if (unread > 0 && (target != input || input_start > 0))
		memmove(target, input + input_start, unread);
	if (target != input && input != NULL)
		pfree(input);
	input = target;
	input_size = size;
	input_start = 0;
	input_end = unread;
}

/* Empties core's buffer, appending its bytes to our input if `keep`. */
static void
drain_core_buffer(bool keep)
{
	pq_startmsgread();
	while (td_compat_receive_buffer_has_data())
	{
		char byte = (char) pq_getbyte();

		if (keep)
			input[input_end++] = byte;
	}
	pq_endmsgread();
}

/* Puts bytes in core's buffer, which is empty and which they fit. */
static void
preload_core_buffer(const char *bytes, size_t length)
{
	if (send(pair_writer, bytes, length, 0) != (ssize_t) length)
		ereport(FATAL, (errcode_for_socket_access(),
						errmsg("could not pass a client message on to the server: %m")));
	use_transport(&pair_reader);
	pq_startmsgread();
	(void) pq_peekbyte();
	pq_endmsgread();
	use_transport(&client);
}

void
td_channel_claim(void)
{
	if (pair_writer == PGINVALID_SOCKET)
		open_pair();
	reserve_input(0);
	drain_core_buffer(true);
}

bool
td_channel_can_release(void)
{
	return input_end - input_start <= CORE_BUFFER_SIZE;
}

void
td_channel_release(void)
{
	td_channel_withdraw();
	if (!td_channel_can_release())
		ereport(FATAL,
				(errcode(ERRCODE_PROTOCOL_VIOLATION),
				 errmsg("terminating connection because protocol synchronization was lost")));
	if (input_end > input_start)
		preload_core_buffer(input + input_start, input_end - input_start);
	input_start = input_end = 0;
}

/* The size, header included, of the message at the front of the input, or 0 if it is invalid. */
static size_t
next_message_size(void)
{
	const char *header = input + input_start;
	bool may_be_large = header[0] != '\0' && strchr("QPBFd", header[0]) != NULL;
	uint32 length;

	if (input_end - input_start < HEADER_SIZE)
		return HEADER_SIZE;
	memcpy(&length, header + 1, sizeof(length));
	length = pg_ntoh32(length);
	if (length < sizeof(length) ||
		length > (may_be_large ? PQ_LARGE_MESSAGE_LIMIT : PQ_SMALL_MESSAGE_LIMIT))
		return 0;
	return 1 + (size_t) length;
}

/* Sleeps until the client has sent something or the latch is set; true for the latch. */
static bool
wait_for_client(void)
{
	WaitEvent event;

	ModifyWaitEvent(FeBeWaitSet, FeBeWaitSetSocketPos, WL_SOCKET_READABLE, NULL);
	WaitEventSetWait(FeBeWaitSet, -1, &event, 1, WAIT_EVENT_CLIENT_READ);
	if (event.events & WL_POSTMASTER_DEATH)
		ereport(FATAL, (errcode(ERRCODE_ADMIN_SHUTDOWN),
						errmsg("terminating connection due to unexpected postmaster exit")));
	if (!(event.events & WL_LATCH_SET))
		return false;
	ResetLatch(MyLatch);
	return true;
}

TdReadResult
td_channel_read(TdMessage *message)
{
	size_t size;

	for (;;)
	{
		if (InterruptPending || catchupInterruptPending)
			return TD_READ_INTERRUPTED;
		size = input_end > input_start ? next_message_size() : HEADER_SIZE;
		if (size == 0)
			return TD_READ_FOR_CORE;
		if (input_end - input_start >= size)
			break;

		reserve_input(size);
		MyProcPort->noblock = true;
		errno = 0;
		ssize_t received =
			secure_read(MyProcPort, input + input_end, size - input_end + CORE_BUFFER_SIZE - 1);
		MyProcPort->noblock = false;

		if (received > 0)
			input_end += received;
		else if (received == 0 || (errno != EAGAIN && errno != EINTR))
			return TD_READ_FOR_CORE;
		/* Inside a transaction a notification stays pending, so it counts only when signalled. */
		else if (wait_for_client() && notifyInterruptPending)
			return TD_READ_INTERRUPTED;
	}
	message->type = input[input_start];
	message->body = input + input_start + HEADER_SIZE;
	message->length = (int) (size - HEADER_SIZE);
	input_start += size;
	return TD_READ_MESSAGE;
}

void
td_channel_feed(const StringInfo bytes, bool as_idle)
{
	if (bytes->len <= CORE_BUFFER_SIZE && !as_idle)
	{
		preload_core_buffer(bytes->data, bytes->len);
		return;
	}
	backlog = memcpy(allocate(bytes->len), bytes->data, bytes->len);
	backlog_start = 0;
	backlog_end = bytes->len;
	top_up();
	if (backlog_start < backlog_end)
		enable_timeout_every(top_up_timer, GetCurrentTimestamp(), TOP_UP_INTERVAL_MS);
	lent = true;
	use_transport(&pair_reader);
}

void
td_channel_withdraw(void)
{
	if (lent)
	{
		char discarded[CORE_BUFFER_SIZE];

		lent = false;
		use_transport(&client);
		disable_timeout(top_up_timer, false);
		backlog_end = 0;
		pfree(backlog);
		while (recv(pair_reader.sock, discarded, sizeof(discarded), 0) > 0)
			;
	}
	drain_core_buffer(false);
}

void
td_channel_begin_output(void)
{
	if (lent)
		use_transport(&client);
}

void
td_channel_end_output(void)
{
	if (lent)
		use_transport(&pair_reader);
}
