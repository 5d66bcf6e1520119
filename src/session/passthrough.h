/*
 * Telling apart the PostgreSQL that tools and drivers send in a Teradata-dialect session.
 */
#ifndef TD_SESSION_PASSTHROUGH_H
#define TD_SESSION_PASSTHROUGH_H

/* Does the request use PostgreSQL's catalogs, as psql's \d and drivers do, or tdext.history()? */
extern bool td_passthrough_uses_catalogs(const char *request);

/* Is it the statement with which PostgreSQL's client programs, and their dumps, open a session? */
extern bool td_passthrough_opens_tool_session(const char *request);

#endif
