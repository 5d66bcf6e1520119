/*
 * Revising core's replies so that they describe the client's statement, not its translation.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "port/pg_bswap.h"
#include "tcop/pquery.h"

#include "src/session/reply.h"
#include "src/types/strings.h"

/* In RowDescription a column's name is followed by its table and number, then type and the rest. */
#define COLUMN_ORIGIN_SIZE (sizeof(Oid) + sizeof(int16))
#define COLUMN_TYPE_SIZE (sizeof(Oid) + sizeof(int16) + sizeof(int32) + sizeof(int16))

static char expected_tag[COMPLETION_TAG_BUFSIZE];

void
td_reply_expect_tag(const char *tag)
{
	strlcpy(expected_tag, tag ? tag : "", sizeof(expected_tag));
}

bool
td_reply_expects_tag(void)
{
	return expected_tag[0] != '\0';
}

/* A conditional ABORT runs as a SELECT without columns or rows. */
bool
td_reply_is_needless(char type)
{
	return type == 'T' && strcmp(expected_tag, "ABORT") == 0;
}

static char *
retag(const char *core_tag, size_t *length)
{
	CommandTag known = GetCommandTagEnum(expected_tag);
	const char *count = strrchr(core_tag, ' ');
	char *tag;

	if (!command_tag_display_rowcount(known))
		tag = pstrdup(expected_tag);
	else
		tag = psprintf("%s%s%s", expected_tag, known == CMDTAG_INSERT ? " 0" : "",
					   count && isdigit((unsigned char) count[1]) ? count : " 0");
	expected_tag[0] = '\0';
	*length = strlen(tag) + 1;
	return tag;
}

/* Drivers know nothing of our string types, whose values are those of varchar and char. */
static void
relabel(char *field)
{
	Oid type;

	memcpy(&type, field, sizeof(type));
	type = pg_ntoh32(type);
	if (type < FirstNormalObjectId)
		return;
	type = pg_hton32(td_string_core_type(type));
	memcpy(field, &type, sizeof(type));
}

static char *
relabel_description(bool of_columns, const char *body, size_t length)
{
	char *copy = memcpy(palloc(length), body, length);
	char *at = copy + sizeof(int16);

	while (at < copy + length)
	{
		if (of_columns)
			at += strlen(at) + 1 + COLUMN_ORIGIN_SIZE;
		relabel(at);
		at += of_columns ? COLUMN_TYPE_SIZE : sizeof(Oid);
	}
	return copy;
}

char *
td_reply_revise(char type, const char *body, size_t *length)
{
	/* A macro or procedure completes result sets of its own while its portal still runs. */
	if (type == 'C' && td_reply_expects_tag() && ActivePortal == NULL)
		return retag(body, length);
	if ((type == 'T' || type == 't') && IsTransactionState())
		return relabel_description(type == 'T', body, *length);
	return NULL;
}
