/*
 * CREATE MAP, DROP MAP, GRANT MAP and REVOKE MAP.
 */
#ifndef TD_DIALECT_DDL_MAP_H
#define TD_DIALECT_DDL_MAP_H

#include "src/dialect/statement.h"

/* The caller has taken the verb.  Each returns NULL if the statement is not about a map. */
extern TdStatement *td_map_parse_create(TdParser *parser);
extern TdStatement *td_map_parse_drop(TdParser *parser);
extern TdStatement *td_map_parse_grant(TdParser *parser, bool revoke);

#endif
