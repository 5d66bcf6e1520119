/*
 * Building the client-side protocol messages that the adapter feeds to core.
 */
#include "postgres.h"

#include "port/pg_bswap.h"

#include "src/session/message.h"

/* Names our statement and portal.  No driver makes up a name with a control character. */
static const char own_name[] = "\001tdext";

int
td_message_begin(StringInfo out, char type)
{
	appendStringInfoChar(out, type);
	appendStringInfoSpaces(out, sizeof(uint32));
	return out->len - (int) sizeof(uint32);
}

void
td_message_end(StringInfo out, int start)
{
	uint32 length = pg_hton32(out->len - start);

	memcpy(out->data + start, &length, sizeof(length));
}

static void
append_zeros(StringInfo out, int count)
{
	while (count-- > 0)
		appendStringInfoChar(out, '\0');
}

static void
append_close(StringInfo out, char kind)
{
	int start = td_message_begin(out, 'C');

	appendStringInfoChar(out, kind);
	appendBinaryStringInfo(out, own_name, sizeof(own_name));
	td_message_end(out, start);
}

void
td_message_append_probe(StringInfo out)
{
	append_close(out, 'P');
}

static void
append_statement(StringInfo out, const char *sql, int length)
{
	int start = td_message_begin(out, 'P');

	appendBinaryStringInfo(out, own_name, sizeof(own_name));
	appendBinaryStringInfo(out, sql, length);
	append_zeros(out, 1 + sizeof(int16)); /* the terminator; no parameter types */
	td_message_end(out, start);

	start = td_message_begin(out, 'B');
	appendBinaryStringInfo(out, own_name, sizeof(own_name));
	appendBinaryStringInfo(out, own_name, sizeof(own_name));
	append_zeros(out, 3 * sizeof(int16)); /* no parameter formats, values or result formats */
	td_message_end(out, start);

	start = td_message_begin(out, 'E');
	appendBinaryStringInfo(out, own_name, sizeof(own_name));
	append_zeros(out, sizeof(int32)); /* no row limit */
	td_message_end(out, start);

	append_close(out, 'P');
	append_close(out, 'S');
}

void
td_message_append_statements(StringInfo out, const char *sql)
{
	while (*sql != '\0')
	{
		int length = (int) strcspn(sql, ";");

		append_statement(out, sql, length);
		sql += length + (sql[length] == ';');
	}
	td_message_end(out, td_message_begin(out, 'S'));
}
