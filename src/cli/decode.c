/*
 * Cutting a record into the values of its fields.
 */
#include <string.h>

#include "src/cli/decode.h"
#include "src/cli/failure.h"

static int
stored_fields(const TdLayout *layout)
{
	int count = 0;

	for (int i = 0; i < layout->count; i++)
		count += layout->fields[i].expression == NULL;
	return count;
}

size_t
td_decode_indicator_bytes(const TdLayout *layout, const TdRecordFormat *format)
{
	if (!format->indicators || format->kind == TD_RECORD_VARTEXT)
		return 0;
	return (stored_fields(layout) + 7) / 8;
}

TdDecoder
td_decode_begin(const TdLayout *layout, const TdRecordFormat *format)
{
	if (stored_fields(layout) == 0)
		td_fail("no field is defined");
	if (format->kind == TD_RECORD_VARTEXT && format->indicators)
		td_fail("VARTEXT records have no indicators");
	for (int i = 0; i < layout->count; i++)
	{
		const TdField *field = &layout->fields[i];

		if (field->expression == NULL && format->kind == TD_RECORD_VARTEXT &&
			!td_field_is_text(&field->type))
			td_fail("field %s is %s, but VARTEXT fields are VARCHAR", field->name, field->type.sql);
	}
	return (TdDecoder){layout, *format, td_pool_alloc((layout->count + 1) * sizeof(TdValue))};
}

static inline const char *
find_delimiter(const TdRecordFormat *format, const char *at, const char *limit)
{
	const char *found = format->delimiter[1] == '\0'
							? memchr(at, format->delimiter[0], limit - at)
							: memmem(at, limit - at, format->delimiter, strlen(format->delimiter));

	return found ? found : limit;
}

/* The quote that closes a field whose contents start at `at`, or NULL. */
static const char *
find_closing_quote(char quote, const char *at, const char *limit)
{
	while ((at = memchr(at, quote, limit - at)) != NULL && at + 1 < limit && at[1] == quote)
		at += 2;
	return at;
}

static const char *
skip_blanks(const char *at, const char *limit)
{
	while (at < limit && *at == ' ')
		at++;
	return at;
}

const char *
td_decode_quoted_line_end(const TdRecordFormat *format, const char *start, const char *limit)
{
	const char *end = memchr(start, '\n', limit - start);

	if (end == NULL || memchr(start, format->quote, end - start) == NULL)
		return end;
	for (const char *at = start; at < end; at += strlen(format->delimiter))
	{
		if (format->trim_leading)
			at = skip_blanks(at, end);
		if (*at == format->quote)
		{
			if ((at = find_closing_quote(format->quote, at + 1, limit)) == NULL)
				return NULL;
			if (at > end && (end = memchr(at, '\n', limit - at)) == NULL)
				return NULL;
		}
		if ((at = find_delimiter(format, at, end)) == end)
			break;
	}
	return end;
}

static TdValue
trimmed(TdValue value, const char *leading, const char *trailing)
{
	for (; leading && value.length > 0 && *value.text == *leading; value.length--)
		value.text++;
	while (trailing && value.length > 0 && value.text[value.length - 1] == *trailing)
		value.length--;
	return value;
}

/* Reads the quoted field at *at, and moves to its delimiter; false if it does not end there. */
static bool
unquote(const TdRecordFormat *format, const char **at, const char *limit, char **room,
		TdValue *value)
{
	const char *closing = find_closing_quote(format->quote, *at + 1, limit);

	if (closing == NULL)
		return false;
	value->text = *room;
	for (const char *in = *at + 1; in < closing; in += *in == format->quote ? 2 : 1)
		*(*room)++ = *in;
	value->length = *room - value->text;
	*at = format->trim_trailing ? skip_blanks(closing + 1, limit) : closing + 1;
	return find_delimiter(format, *at, limit) == *at;
}

int
td_decode_split(const TdRecordFormat *format, const TdRecord *record, char *room, TdValue *values,
				int most)
{
	const char *limit = record->bytes + record->length;
	const char *at = record->bytes;
	size_t delimiter_length = strlen(format->delimiter);

	for (int count = 0;; at += delimiter_length)
	{
		TdValue value;

		if (format->trim_leading)
			at = skip_blanks(at, limit);
		if (format->quote != '\0' && at < limit && *at == format->quote)
		{
			if (!unquote(format, &at, limit, &room, &value))
				return -1;
		}
		else
		{
			const char *end = find_delimiter(format, at, limit);

			value = trimmed((TdValue){at, end - at}, NULL, format->trim_trailing ? " " : NULL);
			if (value.length == 0)
				value.text = NULL;
			else if (format->quote_required)
				return -1;
			at = end;
		}
		if (count < most)
			values[count] = value;
		count++;
		if (at == limit)
			return count;
	}
}

static TdProblem
decode_vartext(TdDecoder *decoder, const TdRecord *record)
{
	const TdLayout *layout = decoder->layout;
	TdValue *values = decoder->values;
	int wanted = stored_fields(layout);
	int count =
		td_decode_split(&decoder->format, record, td_text_reserve(&decoder->room, record->length),
						values, wanted + 1);

	if (count < 0)
		return (TdProblem){TD_ERROR_RECORD_LENGTH, NULL, "a field is not quoted properly"};
	/* A delimiter may follow the last field. */
	if (count > wanted + 1 || (count > wanted && values[wanted].text != NULL))
		return (TdProblem){TD_ERROR_RECORD_LENGTH, NULL, "the record has too many fields"};

	/* Spread the values over the stored fields, from the last so that none is overwritten. */
	const TdField *missing = NULL;
	const TdField *too_long = NULL;

	for (int i = layout->count - 1; i >= 0; i--)
	{
		const TdField *field = &layout->fields[i];

		if (field->expression != NULL)
			continue;
		if (--wanted >= count)
			missing = field;
		else if ((values[i] = values[wanted]).length > (size_t) field->type.size)
			too_long = field;
	}
	if (missing != NULL)
		return (TdProblem){TD_ERROR_RECORD_LENGTH, missing->name, "the record has too few fields"};
	if (too_long != NULL)
		return (TdProblem){TD_ERROR_RECORD_LENGTH, too_long->name,
						   "the value is longer than its field"};
	return (TdProblem){0};
}

/* Moves *offset past a field and returns the size of its value; the offset may pass the end. */
static size_t
locate(const TdField *field, size_t indicators, const char *bytes, size_t available, size_t *offset)
{
	uint16_t length = (uint16_t) field->type.size;

	if (field->position > 0)
		*offset = indicators + field->position - 1;
	if (td_field_is_varying(&field->type))
	{
		length = 0;
		if (*offset + sizeof(length) <= available)
			memcpy(&length, bytes + *offset, sizeof(length));
		*offset += sizeof(length);
	}
	*offset += length;
	return length;
}

size_t
td_decode_record_size(const TdLayout *layout, const TdRecordFormat *format, const char *bytes,
					  size_t available)
{
	size_t indicators = td_decode_indicator_bytes(layout, format);
	size_t offset = indicators;
	size_t size = 0;

	for (int i = 0; i < layout->count; i++)
	{
		if (layout->fields[i].expression == NULL)
			locate(&layout->fields[i], indicators, bytes, available, &offset);
		size = offset > size ? offset : size;
	}
	return size;
}

static TdProblem
decode_fixed(TdDecoder *decoder, const TdRecord *record)
{
	const TdLayout *layout = decoder->layout;
	size_t indicators = td_decode_indicator_bytes(layout, &decoder->format);
	size_t size = td_decode_record_size(layout, &decoder->format, record->bytes, record->length);
	bool is_text = decoder->format.kind == TD_RECORD_TEXT;
	size_t needed = size;

	/* Editors drop the blanks at the end of a line. */
	if (record->length < (is_text ? indicators : size))
		return (TdProblem){TD_ERROR_RECORD_LENGTH, NULL, "the record is shorter than its layout"};
	if (record->length > size &&
		(!is_text || trimmed((TdValue){record->bytes, record->length}, NULL, " ").length > size))
		return (TdProblem){TD_ERROR_RECORD_LENGTH, NULL, "the record is longer than its layout"};

	for (int i = 0; i < layout->count; i++)
		needed += TD_FIELD_TEXT_SIZE(&layout->fields[i].type);

	char *bytes = memset(td_text_reserve(&decoder->room, needed), ' ', size);
	char *room = bytes + size;
	size_t offset = indicators;

	memcpy(bytes, record->bytes, record->length < size ? record->length : size);
	for (int i = 0, bit = 0; i < layout->count; i++)
	{
		const TdField *field = &layout->fields[i];

		if (field->expression != NULL)
			continue;

		size_t length = locate(field, indicators, record->bytes, record->length, &offset);
		bool is_null = indicators > 0 && (bytes[bit / 8] & (0x80 >> bit % 8)) != 0;

		bit++;
		if (offset > record->length && !(is_text && field->type.kind == TD_FIELD_CHAR))
			return (TdProblem){TD_ERROR_RECORD_LENGTH, field->name, "the record ends in the field"};
		if (length > (size_t) field->type.size)
			return (TdProblem){TD_ERROR_RECORD_LENGTH, field->name,
							   "the value is longer than its field"};
		if (is_null)
			decoder->values[i] = (TdValue){0};
		else if (!td_field_decode(&field->type, bytes + offset - length, length, room,
								  &decoder->values[i]))
			return (TdProblem){TD_ERROR_BAD_DATE, field->name, "invalid date"};
		room += TD_FIELD_TEXT_SIZE(&field->type);
	}
	return (TdProblem){0};
}

TdProblem
td_decode_record(TdDecoder *decoder, const TdRecord *record)
{
	bool is_vartext = decoder->format.kind == TD_RECORD_VARTEXT;
	TdProblem problem =
		is_vartext ? decode_vartext(decoder, record) : decode_fixed(decoder, record);
	bool has_zero = memchr(record->bytes, '\0', record->length) != NULL;

	for (int i = 0; problem.number == 0 && i < decoder->layout->count; i++)
	{
		const TdField *field = &decoder->layout->fields[i];
		TdValue *value = &decoder->values[i];

		if (field->expression != NULL)
			*value = (TdValue){0};
		if (field->drop_leading != NULL || field->drop_trailing != NULL)
			*value = trimmed(*value, field->drop_leading, field->drop_trailing);
		if (has_zero && value->text != NULL && memchr(value->text, '\0', value->length) != NULL)
			problem = (TdProblem){TD_ERROR_BAD_CHARACTER, field->name, "the text has a NUL byte"};
	}
	return problem;
}
