/*
 * Revising core's replies so that they describe the client's statement, not its translation.
 */
#ifndef TD_SESSION_REPLY_H
#define TD_SESSION_REPLY_H

/* The next CommandComplete gets this tag, which is copied; NULL leaves it as core sends it. */
extern void td_reply_expect_tag(const char *tag);
extern bool td_reply_expects_tag(void);

/* Should a message of this type be left out? */
extern bool td_reply_is_needless(char type);

/* A palloc'd body to send instead, with its length in *length, or NULL to send this one. */
extern char *td_reply_revise(char type, const char *body, size_t *length);

#endif
