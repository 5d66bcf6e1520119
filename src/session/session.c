/*
 * The adapter's state machine.  It runs inside core's output callbacks, at the points where core
 * is about to read the next client message.  README.md has the states and why they suffice.
 */
#include "postgres.h"

#include "libpq/auth.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "replication/walsender.h"
#include "utils/memutils.h"
#include "utils/timeout.h"

#include "src/base/settings.h"
#include "src/dialect/ddl/query_log.h"
#include "src/dialect/dialect.h"
#include "src/session/channel.h"
#include "src/session/message.h"
#include "src/session/reply.h"
#include "src/session/request.h"
#include "src/session/session.h"
#include "src/session/transaction.h"
#include "src/session/wrapper.h"

typedef enum AdapterState
{
	DETACHED,	/* core reads the client itself */
	SERVING,	/* core works on a message that we fed it */
	WAKING,		/* core serves the interrupts of an idle session */
	PREPARING,	/* core runs our statements ahead of the client's message */
	RECOVERING, /* core runs our statements after the client's failed */
} AdapterState;

/* A timeout that core armed for the idle session, and would cancel on seeing our probe. */
typedef struct IdleTimer
{
	TimeoutId id;
	TimestampTz deadline; /* 0 if not armed */
} IdleTimer;

static AdapterState state = DETACHED;
static bool ready_for_query;	 /* core's next flush ends a request */
static bool client_close_served; /* the next CloseComplete is the client's, not the probe's */
static StringInfoData for_core;	 /* the client's message as core will get it */
static const char *recovery_sql; /* what RECOVERING runs */
static IdleTimer idle_timers[] = {{IDLE_SESSION_TIMEOUT}, {IDLE_IN_TRANSACTION_SESSION_TIMEOUT}};

static MemoryContext message_context;
static const PQcommMethods *core_methods;
static ClientAuthentication_hook_type next_authentication_hook;

static bool
speaks_teradata(void)
{
	return td_settings_dialect == TD_DIALECT_TERADATA;
}

static void
number_errors(void *argument)
{
	if (speaks_teradata())
		td_dialect_number_errors(argument);
}

static void
feed_probe(bool as_idle)
{
	StringInfoData bytes;

	initStringInfo(&bytes);
	td_message_append_probe(&bytes);
	td_channel_feed(&bytes, as_idle);
	pfree(bytes.data);
}

/* Nothing but the end of the session can stop these statements: see adapter_reset(). */
static void
feed_own_statements(const char *sql, AdapterState next_state)
{
	StringInfoData bytes;

	initStringInfo(&bytes);
	td_message_append_statements(&bytes, sql);
	td_channel_feed(&bytes, false);
	pfree(bytes.data);
	HOLD_CANCEL_INTERRUPTS();
	state = next_state;
}

static void
feed_client_message(void)
{
	/* Between messages core has no error callback, and it drops ours after an error. */
	static ErrorContextCallback numbering = {.callback = number_errors};

	error_context_stack = &numbering;
	td_channel_feed(&for_core, false);
	state = SERVING;
}

static void
detach(void)
{
	state = DETACHED;
	td_channel_release();
	td_wrapper_begin_message(NULL);
}

static void
wake_core(void)
{
	for (int i = 0; i < lengthof(idle_timers); i++)
	{
		IdleTimer *timer = &idle_timers[i];

		timer->deadline = get_timeout_active(timer->id) ? get_timeout_finish_time(timer->id) : 0;
	}
	feed_probe(true);
	state = WAKING;
}

static void
rearm_idle_timers(void)
{
	for (int i = 0; i < lengthof(idle_timers); i++)
		if (idle_timers[i].deadline != 0)
			enable_timeout_at(idle_timers[i].id, idle_timers[i].deadline);
}

static void
cancel_idle_timers(void)
{
	for (int i = 0; i < lengthof(idle_timers); i++)
		if (get_timeout_active(idle_timers[i].id))
			disable_timeout(idle_timers[i].id, false);
}

static void
serve(const TdMessage *message)
{
	MemoryContextReset(message_context);
	MemoryContext caller_context = MemoryContextSwitchTo(message_context);

	initStringInfo(&for_core);
	bool translated = td_request_rewrite(message, &for_core);
	const char *preparation = td_transaction_before(message->type, translated);

	/* Query, FunctionCall and Sync end in ReadyForQuery; the others give us no such signal. */
	if (message->type != 'Q' && message->type != 'F' && message->type != 'S')
		td_message_append_probe(&for_core);
	client_close_served = message->type == 'C';

	if (preparation != NULL)
		feed_own_statements(preparation, PREPARING);
	else
		feed_client_message();
	MemoryContextSwitchTo(caller_context);
}

/* Returns once core has something to read.  The channel is claimed and holds no feed. */
static void
await_client(void)
{
	TdMessage message;

	for (;;)
	{
		if (!speaks_teradata() && td_channel_can_release())
		{
			detach();
			return;
		}
		switch (td_channel_read(&message))
		{
			case TD_READ_INTERRUPTED:
				wake_core();
				return;
			case TD_READ_FOR_CORE:
				detach();
				return;
			case TD_READ_MESSAGE:
				break;
		}
		cancel_idle_timers();
		if (message.type == 'H' && message.length == 0)
			core_methods->flush();
		/* What a client sends after its COPY failed is dropped, as core drops it. */
		else if (message.type != 'd' && message.type != 'c' && message.type != 'f')
			break;
	}
	serve(&message);
}

static void
take_control(void)
{
	if (state == DETACHED)
		td_channel_claim();
	else
		td_channel_withdraw();
}

/* ReadyForQuery has been flushed, or swallowed; core reads next. */
static void
on_ready_for_query(void)
{
	AdapterState finished = state;

	if (state == DETACHED && !speaks_teradata() && recovery_sql == NULL)
		return;
	take_control();
	if (finished == PREPARING || finished == RECOVERING)
		RESUME_CANCEL_INTERRUPTS();

	if (finished == PREPARING)
		feed_client_message();
	else if (recovery_sql != NULL)
	{
		feed_own_statements(recovery_sql, RECOVERING);
		recovery_sql = NULL;
	}
	else
		await_client();
}

/* Acts on a message of core's that only the adapter should see; false for any other. */
static bool
swallow(char type, const char *body)
{
	if (type == 'Z')
	{
		ready_for_query = true;
		if (state == PREPARING)
			return true;
		recovery_sql = td_transaction_after(body[0]);
		return recovery_sql != NULL;
	}
	if (state == PREPARING || state == RECOVERING)
		return type == '1' || type == '2' || type == '3' || type == 'C';
	if (type != '3' || state == DETACHED)
		return false;
	if (client_close_served)
	{
		client_close_served = false;
		return false;
	}
	if (state == WAKING)
		rearm_idle_timers();
	td_channel_withdraw();
	await_client();
	return true;
}

static int
adapter_putmessage(char type, const char *body, size_t length)
{
	if (swallow(type, body) || td_reply_is_needless(type))
		return 0;
	if (type == 'E')
		td_transaction_note_error(geterrcode());
	td_query_log_reply(type, body);

	char *revised = td_reply_revise(type, body, &length);

	td_channel_begin_output();
	int result = core_methods->putmessage(type, revised ? revised : body, length);
	td_channel_end_output();
	if (revised != NULL)
		pfree(revised);

	if (type == 'G' && state != DETACHED)
		detach(); /* CopyInResponse: COPY reads the client itself */
	else if ((type == 'C' || type == 's') && state == DETACHED && speaks_teradata())
	{
		/* A statement ended, and in a pipeline a Parse may follow without ReadyForQuery. */
		td_channel_claim();
		feed_probe(false);
		client_close_served = false;
		state = SERVING;
	}
	return result;
}

static int
adapter_flush(void)
{
	td_channel_begin_output();
	int result = core_methods->flush();
	td_channel_end_output();

	if (ready_for_query)
	{
		ready_for_query = false;
		on_ready_for_query();
	}
	return result;
}

/*
 * Core calls this first when an error reaches its main loop.  It then skips the client's messages
 * up to Sync if it has to, which needs no translation, and sends ReadyForQuery.
 */
static void
adapter_reset(void)
{
	core_methods->comm_reset();
	td_wrapper_begin_message(NULL);
	ready_for_query = false;
	if (state == PREPARING || state == RECOVERING)
		ereport(FATAL, (errcode(ERRCODE_INVALID_TRANSACTION_STATE),
						errmsg("could not apply Teradata's transaction rules to the session")));
	if (state != DETACHED && !pq_is_reading_msg())
		detach();
}

static int
adapter_flush_if_writable(void)
{
	td_channel_begin_output();
	int result = core_methods->flush_if_writable();
	td_channel_end_output();
	return result;
}

static bool
adapter_is_send_pending(void)
{
	return core_methods->is_send_pending();
}

/* This only buffers, and comes back through pq_putmessage(). */
static void
adapter_putmessage_noblock(char type, const char *body, size_t length)
{
	core_methods->putmessage_noblock(type, body, length);
}

static const PQcommMethods adapter_methods = {
	.comm_reset = adapter_reset,
	.flush = adapter_flush,
	.flush_if_writable = adapter_flush_if_writable,
	.is_send_pending = adapter_is_send_pending,
	.putmessage = adapter_putmessage,
	.putmessage_noblock = adapter_putmessage_noblock,
};

static void
install(void)
{
	if (core_methods != NULL || MyProcPort == NULL || MyBackendType != B_BACKEND || am_walsender)
		return;
	message_context =
		AllocSetContextCreate(TopMemoryContext, "tdext session adapter", ALLOCSET_DEFAULT_SIZES);
	td_wrapper_install();
	td_transaction_install();
	core_methods = PqCommMethods;
	PqCommMethods = &adapter_methods;
}

/* A dialect set in postgresql.conf is inherited, without a call of its assign hook. */
static void
after_authentication(Port *port, int status)
{
	if (next_authentication_hook)
		next_authentication_hook(port, status);
	if (status == STATUS_OK && speaks_teradata())
		install();
}

void
td_session_init(void)
{
	td_settings_teradata_dialect_hook = install;
	next_authentication_hook = ClientAuthentication_hook;
	ClientAuthentication_hook = after_authentication;
}
