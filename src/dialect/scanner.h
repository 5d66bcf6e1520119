/*
 * The scanner of Teradata SQL: cuts a request into tokens.  No catalog access.
 */
#ifndef TD_DIALECT_SCANNER_H
#define TD_DIALECT_SCANNER_H

/* The longest request. */
#define TD_MAX_REQUEST_BYTES (32 * 1024 * 1024)
#define TD_MAX_REQUEST_TOKENS 2000000

/* The deepest nesting of parentheses, expressions, queries and blocks. */
#define TD_MAX_NESTING 1000

typedef enum TdTokenKind
{
	TD_TOKEN_END,
	TD_TOKEN_WORD,		  /* keyword or name without quotes */
	TD_TOKEN_QUOTED_NAME, /* "name" */
	TD_TOKEN_STRING,	  /* 'text', '4142'XC, U&'#0041' UESCAPE '#', $$text$$ */
	TD_TOKEN_BYTES,		  /* '4142'XB; the text is the hexadecimal digits */
	TD_TOKEN_INTEGER,	  /* 12, or '0C'XI as decimal digits with an optional sign */
	TD_TOKEN_DECIMAL,	  /* 1.5 */
	TD_TOKEN_FLOAT,		  /* 1E5 */
	TD_TOKEN_PARAMETER,	  /* $n or ?; the text is its number, counted per statement for ? */
	TD_TOKEN_SYMBOL		  /* an operator or punctuation; != and ^= are given as <> */
} TdTokenKind;

typedef struct TdToken
{
	TdTokenKind kind;
	int location;	  /* byte offset in the request */
	int length;		  /* bytes in the request */
	int partner;	  /* "(": the index of its ")", or of the end */
	const char *text; /* as written, but without quotes and escapes */
	const char *word; /* WORD in upper case, or SYMBOL; "" for other kinds */
} TdToken;

/* Returns the tokens of a request, the last being TD_TOKEN_END.  Raises 42601 and 54000. */
extern TdToken *td_scanner_scan(const char *request, int *count);

/* For use in ereport(): points at a byte offset of the request; nothing when it is negative. */
extern int td_scanner_errposition(const char *request, int location);

#endif
